#pragma once

#include <cstdint>
#include <vector>

#include "testbench/analysis/findings.h"

namespace rnicsim::analysis {

/// One thing that happened to a line of a cache. Lines are numbered from zero.
struct LineEvent {
  enum class Kind : std::uint8_t {
    kHit,     ///< a use that counts, and found the line in its set
    kMiss,    ///< one that did not
    kPlace,   ///< a use that does not count: an install, or one outside the measured time
    kForget,  ///< an invalidation
  };

  LineEvent(std::uint32_t number, Kind what) : line(number), kind(what) {}

  std::uint32_t line : 30;
  Kind kind : 2;

  [[nodiscard]] bool counts() const { return kind == Kind::kHit || kind == Kind::kMiss; }
};
static_assert(sizeof(LineEvent) == 4);

/// The misses of fully associative caches of every size on these events, and the kinds of those
/// that the simulated cache of `entries` lines had.
MissCurves miss_curves(const std::vector<LineEvent>& log, std::uint32_t lines,
                       std::uint32_t entries);

}  // namespace rnicsim::analysis
