#pragma once

#include <cstdint>

namespace rnicsim {

/// A write to one of the MAC's registers, which its RTL has too. See docs/blocks/mac.md.
struct MacWrite {
  enum Address : std::uint8_t {
    kQuanta = 1,
    kRefresh,
    kGlobal,
    kObey,
    kLossless,
    kXoff,
    kXon,
    kStorm,
    kCost0 = 16
  };
  /// In kObey, above a bit for each priority.
  static constexpr std::uint64_t kObeyGlobal = 0x100;

  std::uint8_t address = 0;
  std::uint64_t data = 0;  ///< no wider than the register
};

}  // namespace rnicsim
