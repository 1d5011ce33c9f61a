// The pins of one AXI bus or TLP stream of a design, found and checked.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "rtl-bridge/pins/pin.h"

namespace rnicsim::rtl {

class BusPins {
 public:
  /// `binding` outlives it. Throws InputError.
  BusPins(PinBank& bank, const BusBinding& binding);

  [[nodiscard]] const BusBinding& binding() const { return binding_; }
  /// Whether the design is the master, or the source of the TLPs.
  [[nodiscard]] bool master() const { return master_; }
  /// By the names in bus_signals.h. It converts to false if the design lacks the signal.
  [[nodiscard]] Pin operator[](const std::string& signal) const;

 private:
  using Refuse = std::function<void(const std::string&)>;

  void check_axi(const Refuse& refuse) const;
  void check_tlp(const Refuse& refuse) const;

  const BusBinding& binding_;
  bool master_ = false;
  std::map<std::string, Pin> pins_;
};

/// For the signals that a design may lack.
inline std::uint64_t value_or(const Pin& pin, std::uint64_t usual) {
  return pin ? pin.get() : usual;
}
inline void set_if_there(const Pin& pin, std::uint64_t value) {
  if (pin) pin.set(value);
}

/// What stands in the lanes that carry nothing, so that RTL which reads them is found out.
inline constexpr std::uint8_t kJunkLane = 0xA5;

}  // namespace rnicsim::rtl
