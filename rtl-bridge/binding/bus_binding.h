// The [bus.NAME] tables of a binding. See docs/buses.md.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "traces/text/document.h"

namespace rnicsim::rtl {

struct BusBinding {
  enum class Type : std::uint8_t { kAxi, kAxiLite, kTlp };
  enum class Use : std::uint8_t { kRegisters, kHostMemory, kCacheMemory, kDoorbells };
  enum class Order : std::uint8_t { kUsual, kBytes, kDwords, kMsbFirst };

  std::string name;
  Entry section;  ///< where it starts, for messages
  Type type = Type::kAxi;
  Use use = Use::kRegisters;
  std::string prefix;
  std::vector<Entry> ports;  ///< those that the prefix does not name; `spelled` is the signal
  std::string clock;

  std::uint64_t base = 0;
  bool in_order = false;
  std::uint32_t line_bytes = 0;
  Entry address;  ///< with `value`, a doorbell register of the design's own layout
  Entry value;
  std::uint32_t value_bytes = 4;
  Order header_order = Order::kUsual;
  Order payload_order = Order::kUsual;
};

/// What a bus does for a golden module, unless it is only for registers.
BusBinding::Use bus_use_of(std::string_view module);
/// The golden interfaces for which such a bus stands.
std::vector<std::string> interfaces_on(BusBinding::Use use);

/// Throws InputError.
std::vector<BusBinding> read_buses(const std::vector<Entry>& entries, std::string_view module);

}  // namespace rnicsim::rtl
