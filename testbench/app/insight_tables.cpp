#include "testbench/app/insight_tables.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <set>

namespace rnicsim::app {
namespace {

using analysis::Breakdown;
using analysis::Period;

constexpr double kLeastStall = 0.005;

double ratio(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

std::string percent(double share) { return fmt::format("{:5.1f}%", 100 * share); }

std::string flow_and_size(const Breakdown& sums) {
  return sums.bytes == 0 ? sums.flow : fmt::format("{}, {} bytes", sums.flow, sums.bytes);
}

}  // namespace

std::string title_of(const Period& period) {
  std::set<std::string> flows;
  for (const Breakdown& sums : period.latency) flows.insert(flow_and_size(sums));
  return fmt::format("Analysis of {}, from {:.1f} to {:.1f} us",
                     flows.size() == 1 ? *flows.begin() : fmt::format("{} flows", flows.size()),
                     ratio(period.start, sim::kMicrosecond), ratio(period.end, sim::kMicrosecond));
}

std::string title_of(const Breakdown& sums) {
  return fmt::format("{}: from the post to {}, over {} requests", flow_and_size(sums),
                     sums.one_way ? "the peer's answer" : "the poll of its CQE", sums.messages);
}

std::string verdict_of(const Period& period) {
  return fmt::format("Bottleneck: {} {}", period.bottleneck.name, period.bottleneck.reason);
}

std::vector<const Breakdown*> slowest(const Period& period, std::size_t most) {
  std::vector<const Breakdown*> all;
  all.reserve(period.latency.size());
  for (const Breakdown& sums : period.latency) all.push_back(&sums);
  if (all.size() <= most) return all;
  std::ranges::stable_sort(all, std::greater<>(),
                           [](const Breakdown* sums) { return sums->total / sums->messages; });
  all.resize(most);
  return all;
}

Rows stage_rows(const Breakdown& sums) {
  Rows rows{{"stage", "   mean ns", " share", "in which"}};
  const auto add = [&](const char* name, sim::Time total, const char* meaning) {
    rows.push_back({name, fmt::format("{:10.1f}", ratio(total, sums.messages * sim::kNanosecond)),
                    percent(ratio(total, sums.total)), meaning});
  };
  for (const analysis::StageTime& stage : sums.stages) add(stage.name, stage.total, stage.meaning);
  add("total", sums.total, "");
  return rows;
}

Rows load_rows(const Period& period, std::size_t most) {
  Rows rows{{"block", "  busy", "waits for"}};
  for (const analysis::Load& load : period.loads) {
    if (rows.size() > most && load.name != period.bottleneck.name) continue;
    std::string stalls;
    for (const auto& [cause, share] : load.stalls) {
      if (share < kLeastStall) break;
      stalls += fmt::format("{}{} {:.0f}%", stalls.empty() ? "" : "; ", cause, 100 * share);
    }
    rows.push_back({load.name, percent(load.utilisation), stalls});
  }
  return rows;
}

Rows cache_rows(const analysis::Findings& findings, std::size_t most) {
  using std::to_string;
  Rows rows{{"cache", "lines", "SRAM bits", "lookups", "misses", "cold", "capacity", "conflict",
             "LRU", "optimum", "enough lines"}};
  for (const analysis::CacheStudy& cache : findings.caches) {
    if (rows.size() > most) break;
    const analysis::MissCurves& curves = cache.curves;
    const std::uint32_t entries = cache.params.entries;
    rows.push_back({cache.name + (cache.truncated ? " (log cut short)" : ""), to_string(entries),
                    to_string(sram_bits(cache.params, cache.entry_bytes).total()),
                    to_string(cache.lookups), to_string(curves.misses()), to_string(curves.cold),
                    to_string(curves.capacity), to_string(curves.conflict),
                    to_string(curves.lru_at(entries)), to_string(curves.optimum_at(entries)),
                    to_string(curves.lru.back().entries)});
  }
  return rows;
}

}  // namespace rnicsim::app
