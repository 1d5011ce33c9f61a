#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <unordered_map>
#include <vector>

#include "model/cache/context_cache.h"
#include "testbench/analysis/miss_curves.h"

namespace rnicsim::analysis {

/// Logs the accesses of caches from their first, and studies those that were measured.
class CacheWatch {
 public:
  /// Over all caches. When either is reached, all logs end.
  struct Limits {
    std::uint64_t events = 1U << 24U;
    std::uint64_t lines = 1U << 22U;
  };

  explicit CacheWatch(const Limits& limits) : left_(limits) {}

  void watch(ContextCache& cache);
  void set_measuring(bool measuring) { measuring_ = measuring; }
  [[nodiscard]] std::vector<CacheStudy> studies() const;

 private:
  struct Hash {
    std::size_t operator()(const CacheKey& key) const noexcept;
  };
  struct Log {
    CacheStudy study;
    std::unordered_map<CacheKey, std::uint32_t, Hash> numbers;
    std::vector<LineEvent> events;
  };

  void note(Log& log, const CacheAccess& access);

  Limits left_;
  bool measuring_ = false;
  std::deque<Log> logs_;
};

}  // namespace rnicsim::analysis
