#include "model/cache/context_cache.h"

#include <array>

#include "model/testing/bench.h"
#include "model/testing/catch.h"
#include "model/testing/fake_dma.h"

using namespace rnicsim;
using testing::FakeDma;

namespace {

using Policy = CacheParams::Policy;
constexpr std::uint64_t kTable = 0x10000;

/// One set, as the textbooks describe each policy: every decision looks at every way.
class NaiveSet {
 public:
  NaiveSet(Policy policy, std::size_t ways) : policy_(policy), capacity_(ways) {}

  bool hits(std::uint32_t index) {
    std::size_t at = 0;
    while (at < ways_.size() && ways_[at].index != index) ++at;
    const bool hit = at < ways_.size();
    if (!hit && ways_.size() < capacity_) {
      ways_.emplace_back();
    } else if (!hit) {
      at = victim();
    }
    if (!hit || policy_ != Policy::kFifo) ways_[at] = {index, ++time_, hit ? 0U : 2U};
    return hit;
  }

 private:
  struct Way {
    std::uint32_t index = 0;
    std::uint64_t stamp = 0;
    unsigned distance = 0;
  };

  [[nodiscard]] std::uint64_t newest(std::size_t from, std::size_t to) const {
    std::uint64_t stamp = 0;
    for (; from < to; ++from) stamp = std::max(stamp, ways_[from].stamp);
    return stamp;
  }
  std::size_t victim() {
    if (policy_ == Policy::kPlru) {  // halve the set, leaving the half that was used last
      std::size_t from = 0;
      for (std::size_t to = capacity_; to - from > 1;) {
        const std::size_t middle = (from + to) / 2;
        (newest(from, middle) > newest(middle, to) ? from : to) = middle;
      }
      return from;
    }
    for (;;) {
      std::size_t oldest = capacity_;
      for (std::size_t at = 0; at < capacity_; ++at) {
        if (policy_ == Policy::kRrip && ways_[at].distance != 3) continue;
        if (oldest == capacity_ || ways_[at].stamp < ways_[oldest].stamp) oldest = at;
      }
      if (oldest != capacity_) return oldest;
      for (Way& way : ways_) ++way.distance;
    }
  }

  Policy policy_;
  std::size_t capacity_;
  std::vector<Way> ways_;
  std::uint64_t time_ = 0;
};

struct Rig : testing::Bench {
  explicit Rig(const CacheParams& params) : cache("cache", clock, params, 64, dma) {
    cache.set_table(kTable, 1000);
  }

  /// Runs until the handle is ready, and returns how many cycles that took.
  sim::Cycle wait(LineHandle& handle) {
    const sim::Cycle start = user.now();
    user.on_step = [&] {
      if (handle.ready().done(user)) wheel.stop();
    };
    if (!handle.ready().done(user)) run();
    user.on_step = nullptr;
    return user.now() - start;
  }
  sim::Cycle use(std::uint32_t index) {
    LineHandle handle;
    cache.acquire(handle, 0, index);
    return wait(handle);
  }
  std::uint64_t counter(const std::string& name) {
    return sim::read_counters(wheel).at("cache." + name);
  }

  testing::PlainMemory memory;
  FakeDma dma{"dma", clock, memory};
  ContextCache cache;
  testing::Script user{"user", clock, sim::Phase::kReceive};
};

}  // namespace

TEST_CASE("a hit takes hit_cycles, and a miss a real read besides") {
  Rig rig({.hit_cycles = 3});
  rig.memory.store<std::uint64_t>(kTable + std::uint64_t{7} * 64, 0xABCD);
  LineHandle handle;
  rig.cache.acquire(handle, 0, 7);
  // The tag check, the queue, a cycle into the DMA channel, the read, the fill, and a hit.
  CHECK(rig.wait(handle) == 3 + 1 + 1 + FakeDma::kReadCycles + 1 + 3);
  CHECK(handle.read<std::uint64_t>() == 0xABCD);
  CHECK(rig.use(7) == 3);
}

TEST_CASE("misses on one line merge, and hits go on under them") {
  Rig rig({});
  rig.use(1);
  std::array<LineHandle, 3> handles;
  rig.cache.acquire(handles[0], 0, 2);
  rig.cache.acquire(handles[1], 0, 2);
  rig.cache.acquire(handles[2], 0, 1);
  CHECK(rig.wait(handles[2]) == 2 + 2);  // behind two others at the one port
  rig.wait(handles[0]);
  CHECK(rig.wait(handles[1]) == 1);
  CHECK(rig.dma.log.size() == 2);
  CHECK(rig.counter("merged_misses") == 1);
}

TEST_CASE("no more misses are in flight than set") {
  Rig rig({.misses = 2});
  for (std::uint32_t index = 0; index < 3; ++index) rig.cache.prefetch(0, index);
  rig.run();
  REQUIRE(rig.dma.log.size() == 3);
  CHECK(rig.dma.log[1].submitted - rig.dma.log[0].submitted == 1);
  CHECK(rig.dma.log[2].submitted - rig.dma.log[0].submitted == 1 + FakeDma::kReadCycles + 1 + 2);
}

TEST_CASE("functions never share a line") {
  Rig rig({});
  rig.use(1);
  LineHandle handle;
  rig.cache.acquire(handle, 1, 1);
  rig.wait(handle);
  CHECK(rig.counter("misses") == 2);
}

TEST_CASE("every lookup hits or misses as in a naive cache of the same policy") {
  const auto policy = GENERATE(Policy::kLru, Policy::kFifo, Policy::kPlru, Policy::kRrip);
  const std::uint32_t ways = GENERATE(1U, 3U, 4U, 0U);
  const std::uint32_t per_line = GENERATE(1U, 4U);
  Rig rig({.entries = 12, .ways = ways, .policy = policy, .per_line = per_line});
  std::vector sets(ways == 0 ? 1 : 12 / ways, NaiveSet(policy, ways == 0 ? 12 : ways));
  std::vector<CacheAccess> seen;
  const auto watch = [&](const CacheAccess& access) { seen.push_back(access); };
  std::uint64_t misses = 0;
  sim::Random random(5);
  for (std::size_t i = 0; i < 1000; ++i) {
    const std::uint32_t index = random.below(1 + random.below(40 * per_line));
    const std::uint32_t line = index / per_line;
    const bool hit = sets[line % sets.size()].hits(line);
    misses += hit ? 0 : 1;
    REQUIRE(rig.cache.contains(0, index) == hit);
    if (i == 500) rig.cache.on_access().listen(watch);
    rig.use(index);
    if (i < 500) continue;
    REQUIRE(seen.size() == i - 499);
    REQUIRE(seen.back().key.index == line);
    REQUIRE((seen.back().outcome == CacheAccess::Outcome::kHit) == hit);
  }
  CHECK(rig.counter("misses") == misses);
}

TEST_CASE("random replacement evicts every way about as often") {
  Replacement replacement({.entries = 4, .policy = Policy::kRandom}, sim::Random(1));
  std::array<int, 4> taken{};
  for (int i = 0; i < 4000; ++i) ++taken.at(replacement.take(0));
  for (const int count : taken) CHECK(std::abs(count - 1000) < 100);
}

TEST_CASE("an invalidated line leaves an empty way, and is seen by the probe") {
  Rig rig({.entries = 2, .policy = GENERATE(Policy::kLru, Policy::kPlru, Policy::kRrip)});
  rig.use(1);
  rig.use(2);
  CacheAccess last;
  rig.cache.on_access().listen([&](const CacheAccess& access) { last = access; });
  rig.cache.invalidate({0, 2});
  CHECK((last.kind == CacheAccess::Kind::kInvalidate && last.in_set && last.key.index == 2));
  rig.use(3);
  CHECK((rig.cache.contains(0, 1) && !rig.cache.contains(0, 2)));
}

TEST_CASE("a blocking cache holds a hit until the miss before it is served") {
  Rig rig({.blocking = true});
  rig.use(1);
  std::array<LineHandle, 2> handles;
  rig.cache.acquire(handles[0], 0, 2);
  rig.cache.acquire(handles[1], 0, 1);
  CHECK(rig.wait(handles[0]) > FakeDma::kReadCycles);
  CHECK(rig.wait(handles[1]) == 1);
}

TEST_CASE("prefetches are dropped rather than fill the queue of transfers") {
  Rig rig({});
  for (std::uint32_t index = 0; index < 40; ++index) rig.cache.prefetch(0, index);
  rig.run();
  CHECK(rig.dma.log.size() == 32);
  CHECK(rig.counter("prefetches_dropped") == 8);
}

TEST_CASE("the last line of a table is not written back over what follows it") {
  Rig rig({.entries = 1, .per_line = 16});
  LineHandle handle;
  rig.cache.acquire(handle, 0, 999);
  rig.wait(handle);
  handle.modify<std::uint64_t>() = 5;
  handle.release();
  rig.memory.store<std::uint64_t>(kTable + 64000, 6);
  rig.use(0);
  CHECK(rig.memory.load<std::uint64_t>(kTable + 64000 - 64) == 5);
  CHECK(rig.memory.load<std::uint64_t>(kTable + 64000) == 6);
}

TEST_CASE("no change is lost, however lines are held, evicted and written back") {
  const auto policy = GENERATE(Policy::kLru, Policy::kRandom, Policy::kRrip);
  const std::uint32_t per_line = GENERATE(1U, 2U);
  const bool blocking = GENERATE(false, true);
  Rig rig({.entries = 2,
           .ways = 2,
           .policy = policy,
           .misses = 2,
           .per_line = per_line,
           .blocking = blocking,
           .checks_in = GENERATE(false, true)});
  rig.dma.interval = 40;
  std::array<std::uint64_t, 9> expected{};
  std::array<LineHandle, 4> handles;
  sim::Random random(9);
  for (int i = 0; i < 2000; ++i) {
    LineHandle& handle = handles[random.below(4)];
    const std::uint32_t index = random.below(9);
    rig.cache.prefetch(0, random.below(9));
    rig.cache.acquire(handle, 0, index);
    rig.wait(handle);
    REQUIRE(handle.read<std::uint64_t>() == expected[index]);
    if (random.below(2) == 0) expected[index] = ++handle.modify<std::uint64_t>();
  }
  for (LineHandle& handle : handles) handle.release();
  rig.run();
  CHECK(rig.counter("writebacks") > 100);
  CHECK(rig.counter("victim_hits") > 100);
  CHECK(sim::inspect(rig.wheel).text().empty());
}

TEST_CASE("SRAM bits are those of the data, tag and replacement arrays") {
  // 128 sets and two contexts a line give away 8 of a key's 40 bits.
  const SramBits lru = sram_bits({.entries = 1024, .ways = 8, .per_line = 2}, 320);
  CHECK(lru.data == 1024 * 640 * 8);
  CHECK(lru.tags == 1024 * (32 + 2));
  CHECK(lru.replacement == 1024 * 3);
  CHECK(sram_bits({.entries = 64, .ways = 0, .policy = Policy::kPlru}, 8).total() ==
        64 * (64 + 42) + 63);
}

TEST_CASE("a read that the host refuses is a failure, and is not kept") {
  Rig rig({});
  LineHandle handle;
  for (int i = 0; i < 2; ++i) {
    rig.cache.acquire(handle, {0, 1}, testing::PlainMemory::kRefused, 64);
    rig.wait(handle);
    CHECK(handle.ready().take_failure());
  }
  CHECK(rig.counter("misses") == 2);
}
