#include "testbench/analysis/cache_watch.h"

#include <algorithm>
#include <functional>

#include "model/sim/random.h"

namespace rnicsim::analysis {

std::size_t CacheWatch::Hash::operator()(const CacheKey& key) const noexcept {
  return sim::mix(sim::mix(std::uint64_t{key.part} << 32U | key.index) +
                  (key.generation << 16U | key.function));
}

void CacheWatch::watch(ContextCache& cache) {
  Log& log = logs_.emplace_back();
  log.study = {cache.name(), cache.params(), cache.entry_bytes()};
  cache.on_access().listen([this, &log](const CacheAccess& access) { note(log, access); });
}

void CacheWatch::note(Log& log, const CacheAccess& access) {
  using Kind = CacheAccess::Kind;
  const bool absent = access.outcome == CacheAccess::Outcome::kMiss;
  if (access.kind == Kind::kPrefetch && !absent) return;  // it changed nothing
  if (left_.events == 0 || left_.lines == 0) {
    log.study.truncated |= measuring_;
    return;
  }
  LineEvent::Kind kind = LineEvent::Kind::kPlace;
  if (access.kind == Kind::kInvalidate) {
    kind = LineEvent::Kind::kForget;
  } else if (measuring_ && access.kind != Kind::kInstall) {
    kind = access.in_set ? LineEvent::Kind::kHit : LineEvent::Kind::kMiss;
    if (access.kind == Kind::kLookup) ++log.study.lookups;
    if (!access.in_set && !absent) ++log.study.rescued;
  }
  const auto [entry, added] =
      log.numbers.try_emplace(access.key, static_cast<std::uint32_t>(log.numbers.size()));
  log.events.emplace_back(entry->second, kind);
  --left_.events;
  if (added) --left_.lines;
}

std::vector<CacheStudy> CacheWatch::studies() const {
  std::vector<CacheStudy> all;
  for (const Log& log : logs_) {
    if (log.study.lookups == 0 && !log.study.truncated) continue;
    all.push_back(log.study);
    all.back().curves = miss_curves(log.events, static_cast<std::uint32_t>(log.numbers.size()),
                                    log.study.params.entries);
  }
  std::ranges::stable_sort(all, std::greater<>(),
                           [](const CacheStudy& one) { return one.curves.misses(); });
  return all;
}

}  // namespace rnicsim::analysis
