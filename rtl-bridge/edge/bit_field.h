// Fields of a wide port, which is kept as little-endian bytes.
#pragma once

#include <bit>
#include <cstdint>
#include <string>

namespace rnicsim::rtl {

static_assert(std::endian::native == std::endian::little, "Verilator's words are read as bytes");

struct BitField {
  std::string name;
  std::uint32_t lsb = 0;
  std::uint32_t bits = 0;  ///< 1 to 64

  [[nodiscard]] std::uint64_t get(const std::uint8_t* port) const {
    return static_cast<std::uint64_t>(window(port) >> (lsb % 8)) & mask();
  }

  /// Bits of `value` that do not fit are dropped.
  void set(std::uint8_t* port, std::uint64_t value) const {
    const Window others = window(port) & ~(Window{mask()} << (lsb % 8));
    const Window merged = others | Window{value & mask()} << (lsb % 8);
    for (std::uint32_t i = 0; i < bytes(); ++i) {
      port[lsb / 8 + i] = static_cast<std::uint8_t>(merged >> (8 * i));
    }
  }

 private:
  using Window = __uint128_t;

  [[nodiscard]] std::uint64_t mask() const { return ~std::uint64_t{0} >> (64 - bits); }
  [[nodiscard]] std::uint32_t bytes() const { return (lsb % 8 + bits + 7) / 8; }
  [[nodiscard]] Window window(const std::uint8_t* port) const {
    Window value = 0;
    for (std::uint32_t i = bytes(); i-- > 0;) value = value << 8U | port[lsb / 8 + i];
    return value;
  }
};

}  // namespace rnicsim::rtl
