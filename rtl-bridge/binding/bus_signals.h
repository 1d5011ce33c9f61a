// The signals of each type of bus, and the names that ports give them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "rtl-bridge/binding/bus_binding.h"

namespace rnicsim::rtl {

struct BusSignal {
  std::string name;
  bool from_master = true;  ///< the source of a TLP stream is its master
  std::uint32_t bits = 0;   ///< 0 for any
  std::string needed_with;  ///< a signal that cannot do without it
  std::vector<std::string> aliases;

  /// Letter case and marks of direction do not matter. `prefix` is in lower case.
  [[nodiscard]] bool names(const std::string& port, const std::string& prefix) const;
};

/// A `valid` comes first.
std::vector<BusSignal> signals_of(BusBinding::Type type);

}  // namespace rnicsim::rtl
