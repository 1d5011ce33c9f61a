#include "testbench/analysis/bottleneck.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace rnicsim::analysis {
namespace {

using Kind = Load::Kind;
using Verdict = std::optional<Bottleneck>;

/// Below one, because a run's first and last microseconds are never busy.
constexpr double kSaturated = 0.8;
/// A cache is to blame if it misses this often, and takes this much of the engines' time.
constexpr double kManyMisses = 0.05;
constexpr double kMuchWaiting = 1.0 / 3;

constexpr std::array<std::pair<std::string_view, const char*>, 8> kCacheOfCause{{
    {"a QP context", ".qp_cache"},
    {"a table of READs", ".read_cache"},
    {"room in the completion unit", ".cq_cache"},
    {"a memory key", ".key_cache"},
    {"an SRQ context", ".srq_cache"},
    {"a page translation", ".page_cache"},
    {"a sent WQE", ".sent_wqe_cache"},
    {"a receive WQE", ".receive_wqe_cache"},
}};

std::string percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

double worst_stall(const Load& load) { return load.stalls.empty() ? 0 : load.stalls.front().share; }

/// The load of this kind with the highest `score`, if that is at least `least`.
template <class Score>
const Load* highest(const Period& period, Kind kind, Score score, double least = kSaturated) {
  const Load* found = nullptr;
  for (const Load& load : period.loads) {
    const double value = std::invoke(score, load);
    if (load.kind != kind || value < least) continue;
    found = &load;
    least = value;
  }
  return found;
}

Verdict full_link_or_core(const Period& period) {
  for (const Load& load : period.loads) {
    if ((load.kind == Kind::kLink || load.kind == Kind::kCore) && load.utilisation >= kSaturated) {
      return Bottleneck{load.name, "is busy " + percent(load.utilisation) + " of the time"};
    }
  }
  return std::nullopt;
}

Verdict stalled(const Period& period, Kind kind, double least) {
  const Load* load = highest(period, kind, worst_stall, least);
  if (load == nullptr) return std::nullopt;
  return Bottleneck{load->name,
                    fmt::format("waits for {} {} of the time", load->stalls.front().cause,
                                percent(worst_stall(*load)))};
}

Verdict missing_cache(const Period& period, const Load& engines, const Stall& stall) {
  const double share = stall.share / engines.utilisation;
  for (const auto& [cause, suffix] : kCacheOfCause) {
    if (cause != stall.cause || share < kMuchWaiting) continue;
    const std::string name = engines.name.substr(0, engines.name.find('.')) + suffix;
    const auto cache = std::ranges::find(period.loads, name, &Load::name);
    if (cache == period.loads.end() || cache->pressure < kManyMisses) continue;
    return Bottleneck{name,
                      fmt::format("misses {} of its lookups, and {} wait for it {} of their time",
                                  percent(cache->pressure), engines.name, percent(share))};
  }
  return std::nullopt;
}

Verdict full_engines(const Period& period, Kind kind) {
  const Load* engines = highest(period, kind, &Load::pressure);
  if (engines == nullptr) return std::nullopt;
  for (const Stall& stall : engines->stalls) {
    if (Verdict cache = missing_cache(period, *engines, stall)) return cache;
  }
  return Bottleneck{engines->name,
                    fmt::format("are busy {} of the time, as far as there are QPs for them, and "
                                "mostly wait for {}",
                                percent(engines->pressure), engines->stalls.front().cause)};
}

/// A PCIe link that is full while its NIC's engines wait for a cache is full of that cache's lines.
Verdict full_path(const Period& period) {
  Verdict full = full_link_or_core(period);
  const std::size_t pcie = full ? full->name.find(".pcie.") : std::string::npos;
  if (pcie == std::string::npos) return full;
  for (const Kind kind : {Kind::kReceive, Kind::kSend}) {
    Verdict cache = full_engines(period, kind);
    if (cache && cache->name.starts_with(full->name.substr(0, pcie + 1)) &&
        cache->name.ends_with("_cache")) {
      cache->reason += fmt::format("; {} {}", full->name, full->reason);
      return cache;
    }
  }
  return full;
}

Verdict limited(const Period& period) {
  const Load* limiter = highest(period, Kind::kLimiter, &Load::utilisation);
  if (limiter == nullptr) return std::nullopt;
  return Bottleneck{limiter->name,
                    "holds " + percent(limiter->utilisation) + " of the packets below line rate"};
}

Bottleneck too_little_work(const Period& period) {
  Bottleneck none{"latency", "rather than a block: none is saturated"};
  if (period.latency.empty()) return none;
  const Breakdown& sums = period.latency.front();
  const StageTime& longest = *std::ranges::max_element(sums.stages, {}, &StageTime::total);
  none.reason +=
      fmt::format(", and the longest stage is '{}' with {}", longest.name,
                  percent(static_cast<double>(longest.total) / static_cast<double>(sums.total)));
  return none;
}

}  // namespace

// A block that is full holds up all that feed it, so those further down the path come first.
Bottleneck find_bottleneck(const Period& period) {
  for (const Verdict& verdict :
       {full_path(period), stalled(period, Kind::kDma, kSaturated),
        full_engines(period, Kind::kReceive), limited(period), stalled(period, Kind::kLink, 0.5),
        full_engines(period, Kind::kSend)}) {
    if (verdict) return *verdict;
  }
  return too_little_work(period);
}

}  // namespace rnicsim::analysis
