#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "model/sim/time.h"

namespace rnicsim::rtl {

/// How the transactions of one interface are held against the golden block's.
struct Comparison {
  enum class Mode : std::uint8_t {
    kExact,    ///< beat for beat, in the cycles of the cycle-accurate model
    kLatency,  ///< in order, each ending `least` to `most` cycles after the input that caused it
    kInOrder,
    kPerQp,  ///< in order within each QP
  };

  Mode mode = Mode::kExact;
  sim::Cycle least = 0;
  sim::Cycle most = 0;  ///< not counting cycles in which the bench held the design up

  [[nodiscard]] bool exact() const { return mode == Mode::kExact; }
};

}  // namespace rnicsim::rtl
