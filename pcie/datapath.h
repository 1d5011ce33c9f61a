#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "model/sim/time.h"

namespace rnicsim::pcie {

/// The bus between the link's crossing FIFOs and the core. Headers travel beside the data.
class Datapath {
 public:
  /// `width_bytes` is a power of two.
  explicit Datapath(std::uint32_t width_bytes) : shift_(std::countr_zero(width_bytes)) {}

  [[nodiscard]] sim::Cycle cycles_for(std::uint32_t payload_bytes) const {
    return ((std::max(payload_bytes, 1U) - 1) >> shift_) + 1;
  }

 private:
  unsigned shift_;
};

}  // namespace rnicsim::pcie
