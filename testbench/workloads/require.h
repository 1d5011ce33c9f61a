// Checks of what a user asked for. Each throws sim::InputError.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>

#include "model/sim/error.h"

namespace rnicsim::testbench {

inline void require(bool holds, const std::string& otherwise) {
  if (!holds) throw sim::InputError(otherwise);
}

inline void require_range(const char* what, std::uint64_t value, std::uint64_t least,
                          std::uint64_t most) {
  require(value >= least && value <= most,
          fmt::format("{} is {}, but must be from {} to {}", what, value, least, most));
}

}  // namespace rnicsim::testbench
