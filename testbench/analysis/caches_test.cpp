// The miss counts against calculations that share nothing with them, and the scheduler's line.
#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "model/scheduler/ready_line.h"
#include "model/sim/random.h"
#include "model/testing/catch.h"
#include "testbench/analysis/cache_watch.h"
#include "testbench/analysis/nic_parts.h"

namespace rnicsim::analysis {
namespace {

using Kind = LineEvent::Kind;
using Log = std::vector<LineEvent>;

Log random_log(sim::Random& random, std::uint32_t events, std::uint32_t lines) {
  Log log;
  while (log.size() < events) {
    const std::uint32_t roll = random.below(10);
    const Kind rare = roll == 0 ? Kind::kForget : Kind::kPlace;
    log.emplace_back(random.below(1 + random.below(lines)), roll < 2 ? rare : Kind::kMiss);
  }
  return log;
}

/// Runs a real LRU cache, and marks each use that counts as a hit or a miss.
std::uint64_t run_lru(Log& log, std::size_t entries) {
  std::vector<std::uint32_t> held;
  std::uint64_t misses = 0;
  for (LineEvent& event : log) {
    const std::uint32_t line = event.line;
    const bool hit = std::erase(held, line) != 0;
    if (event.kind == Kind::kForget) continue;
    if (held.size() == entries) held.erase(held.begin());
    held.push_back(line);
    if (!event.counts()) continue;
    event.kind = hit ? Kind::kHit : Kind::kMiss;
    misses += hit ? 0 : 1;
  }
  return misses;
}

/// Tries every victim at every eviction. A state is the set of lines held, a bit each.
std::uint64_t fewest_misses(const Log& log, int entries) {
  std::map<unsigned, std::uint64_t> best{{0, 0}};
  for (const LineEvent event : log) {
    const unsigned bit = 1U << event.line;
    std::map<unsigned, std::uint64_t> next;
    const auto reach = [&next](unsigned state, std::uint64_t cost) {
      std::uint64_t& known = next.try_emplace(state, cost).first->second;
      known = std::min(known, cost);
    };
    for (const auto& [held, misses] : best) {
      const std::uint64_t after = misses + (event.counts() && (held & bit) == 0 ? 1 : 0);
      if (event.kind == Kind::kForget) {
        reach(held & ~bit, after);
      } else if (__builtin_popcount(held | bit) <= entries) {
        reach(held | bit, after);
      } else {
        for (unsigned left = held; left != 0; left &= left - 1) {
          reach((held & ~(left & -left)) | bit, after);
        }
      }
    }
    best = next;
  }
  return std::ranges::min_element(best, {}, [](const auto& one) { return one.second; })->second;
}

TEST_CASE("the LRU curve is that of a real LRU cache of each size, invalidations included") {
  sim::Random random(1);
  for (int round = 0; round < 20; ++round) {
    Log log = random_log(random, 400, 24);
    const MissCurves curves = miss_curves(log, 24, 4);
    for (std::size_t entries = 1; entries <= 25; ++entries) {
      REQUIRE(curves.lru_at(entries) == run_lru(log, entries));
    }
  }
}

TEST_CASE("the optimum is the best of all choices of victim") {
  sim::Random random(2);
  for (int round = 0; round < 60; ++round) {
    const Log log = random_log(random, 50, 8);
    const MissCurves curves = miss_curves(log, 8, 3 + round % 3);
    for (const auto& [entries, misses] : curves.optimum) {
      REQUIRE(misses == fewest_misses(log, static_cast<int>(entries)));
    }
  }
}

TEST_CASE("misses are cold, capacity or conflict") {
  // Two lines, direct-mapped: 0 and 2 share a set.
  const Log log{{0, Kind::kMiss}, {2, Kind::kMiss}, {0, Kind::kMiss}, {1, Kind::kMiss},
                {2, Kind::kMiss}, {0, Kind::kMiss}, {1, Kind::kHit}};
  const MissCurves curves = miss_curves(log, 3, 2);
  CHECK(curves.cold == 3);
  CHECK(curves.conflict == 1);
  CHECK(curves.capacity == 2);
  CHECK(curves.lru_at(2) == 6);
}

/// Uses of a line at a stack distance above `entries`, found by looking back from each.
std::uint64_t far_uses(const std::vector<CacheAccess>& dump, std::size_t entries) {
  std::uint64_t count = 0;
  for (std::size_t at = 0; at < dump.size(); ++at) {
    std::set<std::uint32_t> between;
    std::size_t back = at;
    while (back != 0 && between.size() < entries && dump[back - 1].key != dump[at].key) {
      between.insert(dump[--back].key.index);
    }
    if (back == 0 || between.size() == entries) ++count;
  }
  return count;
}

TEST_CASE("a simulated, fully associative LRU cache misses as its stack distances say") {
  const std::uint32_t entries = GENERATE(3U, 24U);
  const unsigned host = GENERATE(0U, 1U);
  testbench::Settings settings;
  settings.set("nic.qp_cache.entries", std::to_string(entries)).set("nic.qp_cache.ways", "0");
  settings.set("host.cores", "4").set("sim.check", "false");
  testbench::System system(settings);
  system.add_flow({.sizes = {64}, .iterations = 12, .qps = 48, .tx_depth = 2});
  ContextCache& cache = *find_parts(system)[host].caches.front();
  CacheWatch whole{CacheWatch::Limits()};
  CacheWatch small({.events = 100});
  for (CacheWatch* watch : {&whole, &small}) {
    watch->watch(cache);
    watch->set_measuring(true);
  }
  std::vector<CacheAccess> dump;
  std::uint64_t merged_with_victim = 0;
  cache.on_access().listen([&](const CacheAccess& access) {
    const bool lookup = access.kind == CacheAccess::Kind::kLookup;
    if (lookup || access.outcome == CacheAccess::Outcome::kMiss) dump.push_back(access);
    if (lookup && access.outcome == CacheAccess::Outcome::kMerged && !access.in_set) {
      ++merged_with_victim;
    }
  });
  system.run();

  const std::uint64_t expected = far_uses(dump, entries);
  const std::uint64_t rescued = count_of(cache, "victim_hits") + merged_with_victim;
  CHECK(expected > 200);
  CHECK(count_of(cache, "misses") + count_of(cache, "prefetches") + rescued == expected);
  const CacheStudy study = whole.studies().at(0);
  CHECK(study.curves.misses() == expected);
  CHECK(study.curves.conflict == 0);
  CHECK(study.rescued == rescued);
  for (const std::size_t size : {1U, 3U, 24U, 40U}) {
    CHECK(study.curves.lru_at(size) == far_uses(dump, size));
  }
  CHECK_FALSE(study.truncated);
  CHECK(small.studies().at(0).truncated);
}

TEST_CASE("the cache-aware line looks only into its window, and starves nobody") {
  const SchedulerParams params{.window = 3, .skips = 2};
  const auto order = [&](const std::vector<std::uint32_t>& qps) {
    ReadyLine line;
    for (const std::uint32_t qp : qps) line.push(qp);
    std::vector<std::uint32_t> served;
    while (!line.empty()) {
      line.promote(params, [](std::uint32_t qp) { return qp >= 10; });
      served.push_back(line.pop());
    }
    return served;
  };
  using Qps = std::vector<std::uint32_t>;
  CHECK(order({1, 2, 3, 10}) == Qps{1, 10, 2, 3});
  CHECK(order({1, 2, 10, 11, 12, 13, 14}) == Qps{10, 11, 1, 12, 13, 2, 14});
}

}  // namespace
}  // namespace rnicsim::analysis
