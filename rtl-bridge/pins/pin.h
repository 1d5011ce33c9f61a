// Wires of a Verilated module, whose values are kept as little-endian bytes.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "rtl-bridge/binding/binding.h"
#include "rtl-bridge/verilate/shim/module_abi.h"

namespace rnicsim::rtl {

class VerilatedModule;

/// Up to 64 bits.
inline std::uint64_t bits_at(const std::uint8_t* data, std::uint32_t lsb, std::uint32_t bits) {
  __uint128_t window = 0;
  for (std::uint32_t i = (lsb + bits + 7) / 8; i-- > lsb / 8;) window = window << 8U | data[i];
  return static_cast<std::uint64_t>(window >> lsb % 8) & ~std::uint64_t{0} >> (64 - bits);
}

/// A port or a slice of one. It converts to false if the design lacks it.
struct Pin {
  std::uint8_t* data = nullptr;
  std::uint32_t lsb = 0;  ///< below 8
  std::uint32_t bits = 0;
  bool inverted = false;

  explicit operator bool() const { return data != nullptr; }
  [[nodiscard]] Pin slice(std::uint32_t from, std::uint32_t count) const {
    return {data + (lsb + from) / 8, (lsb + from) % 8, count, inverted};
  }

  // For one bit.
  [[nodiscard]] bool high() const { return ((*data >> lsb & 1U) != 0) != inverted; }
  void drive(bool level) const {
    *data = static_cast<std::uint8_t>((*data & ~(1U << lsb)) | unsigned{level != inverted} << lsb);
  }

  // For up to 64 bits.
  [[nodiscard]] std::uint64_t get() const {
    std::uint64_t value = 0;
    if (lsb == 0 && bits == 64) {
      std::memcpy(&value, data, sizeof value);
    } else {
      value = bits_at(data, lsb, bits);
    }
    return inverted ? ~value & ~std::uint64_t{0} >> (64 - bits) : value;
  }
  void set(std::uint64_t value) const {
    if (inverted) value = ~value;
    if (lsb == 0 && bits == 64) {
      std::memcpy(data, &value, sizeof value);
    } else {
      const __uint128_t mask = __uint128_t{~std::uint64_t{0} >> (64 - bits)} << lsb;
      const __uint128_t moved = __uint128_t{value} << lsb & mask;
      for (std::uint32_t i = 0; 8 * i < lsb + bits; ++i) {
        data[i] = static_cast<std::uint8_t>((data[i] & ~(mask >> 8 * i)) | moved >> 8 * i);
      }
    }
  }

  /// For any width; `source` has the same. True if a bit changed.
  bool copy(const Pin& source) const;
};

/// The ports of one block: those of a Verilated module, or plain memory for a model's waveform.
class PinBank {
 public:
  struct Port {
    std::string name;
    std::uint8_t* data = nullptr;
    std::uint32_t bits = 0;
    SignalKind kind = SignalKind::kInput;
    std::string group;                   ///< the interface that uses it
    const ItemLayout* layout = nullptr;  ///< if it holds a record
    bool used = false;
    std::vector<bool> driven;
  };

  PinBank() = default;
  explicit PinBank(const VerilatedModule& module);

  /// Each throws InputError, listing the ports, unless there is such a one. `bits` is 0 for any
  /// width. An input may be driven from only one place.
  Pin take(const PortRef& reference, SignalKind direction, std::uint32_t bits = 1);
  /// For reading a port of either direction, or for driving an input before traffic.
  Pin share(const PortRef& reference, const SignalKind* direction, std::uint32_t bits);
  /// A whole port that holds a record.
  Pin take_record(const PortRef& reference, SignalKind direction, const ItemLayout& layout);
  /// The bits that must all be high in "a & !b".
  std::vector<Pin> conjunction(const PortRef& reference);

  /// The ports taken from now on belong to this interface.
  void begin_group(std::string name) { group_ = std::move(name); }
  [[nodiscard]] bool has(const std::string& name) const;
  [[nodiscard]] const std::vector<Port>& ports() const { return ports_; }
  /// Throws the InputError that names the place and the cause, and lists the ports.
  [[noreturn]] void refuse(const PortRef& reference, const std::string& cause) const;

 private:
  struct Found {
    Port& port;
    std::uint32_t lsb;
    Pin pin;
  };

  Found find(const PortRef& reference, const SignalKind* direction, std::uint32_t bits);

  std::string description_;  // empty for plain memory
  std::string group_;
  std::vector<Port> ports_;
  std::vector<std::vector<std::uint8_t>> memory_;
};

/// The port of an assignment.
PortRef port_of(const Assignment& assignment);

}  // namespace rnicsim::rtl
