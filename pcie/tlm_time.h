#pragma once

#include <sysc/kernel/sc_time.h>

#include "model/sim/time.h"

namespace rnicsim::pcie {

/// Converts between picoseconds and the kernel's resolution, which is that or finer.
class TlmTime {
 public:
  [[nodiscard]] sc_core::sc_time delay(sim::Time time) const {
    // Inline, unlike sc_time::from_value(), and exact up to 2^53 ticks.
    return picosecond_ * static_cast<double>(static_cast<std::int64_t>(time));
  }
  [[nodiscard]] sim::Time picoseconds(const sc_core::sc_time& delay) const {
    return finer_ ? delay.value() / ticks_per_ps_ : delay.value();
  }

 private:
  sc_core::sc_time picosecond_{1, sc_core::SC_PS};
  std::uint64_t ticks_per_ps_ = picosecond_.value();
  bool finer_ = ticks_per_ps_ != 1;  // spares the usual case a division
};

}  // namespace rnicsim::pcie
