#pragma once

#include <cstdint>

namespace rnicsim::pcie {

/// The registers behind the first kRegisterBytes of BAR0. Accesses arrive in order, at edges of the
/// core clock, in Phase::kPorts; a wider one arrives word by word, lowest address first. `offset`
/// is a multiple of four, and the byte at `offset` is bits 7:0 of the value.
class RegisterTarget {
 public:
  virtual ~RegisterTarget() = default;

  virtual std::uint32_t read(std::uint16_t function, std::uint32_t offset) = 0;
  virtual void write(std::uint16_t function, std::uint32_t offset, std::uint32_t value) = 0;
  /// A VF has had a function-level reset, or has been enabled or disabled.
  virtual void reset_virtual_function(std::uint16_t /*function*/) {}
};

}  // namespace rnicsim::pcie
