#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "rtl-bridge/pins/failure.h"
#include "rtl-bridge/pins/pin.h"

namespace rnicsim::rtl {

/// Holds an output to the rule that an offer stands, unchanged, until it is accepted.
class HoldCheck {
 public:
  /// Does nothing for a pin that the design lacks.
  void add(std::string name, const Pin& pin);

  /// Once in every cycle. Throws RtlFailure.
  void sample(const Place& place, sim::Cycle cycle, bool valid, bool ready) {
    if (since_ != sim::kNever || (valid && !ready)) follow(place, cycle, valid, ready);
  }

 private:
  struct Wires {
    std::string name;
    Pin pin;
    std::vector<std::uint8_t> held;
  };

  void follow(const Place& place, sim::Cycle cycle, bool valid, bool ready);
  void check(const Place& place, sim::Cycle cycle, const Wires& wires) const;
  [[noreturn]] void broken(const Place& place, sim::Cycle cycle, std::string field,
                           std::uint64_t expected, std::uint64_t actual) const;

  std::vector<Wires> wires_;
  sim::Cycle since_ = sim::kNever;
};

}  // namespace rnicsim::rtl
