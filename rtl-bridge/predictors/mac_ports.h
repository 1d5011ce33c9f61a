// The edges of the MAC's three modules, and their registers. See docs/blocks/mac.md.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "model/mac/mac_write.h"
#include "rtl-bridge/edge/edge.h"

namespace rnicsim::rtl::mac {

// The places of the interfaces in each edge. The registers come first in all three.
inline constexpr std::uint32_t kRegisters = 0;
namespace tx {
enum : std::uint32_t { kPauseRequest = 1, kIn, kOut };
}
namespace rx {
enum : std::uint32_t { kLinkDown = 1, kIn, kOut, kVerdict, kPaused };
}
namespace arbiter {
enum : std::uint32_t { kLinkDown = 1, kPaused, kLevels, kQueue0, kGrant = kQueue0 + 8, kControl };
}

Edge tx_edge(const Geometry& geometry);
Edge rx_edge(const Geometry& geometry);
Edge arbiter_edge(const Geometry& geometry);

/// The register of the port's address, which the model sets by a call. MacWrite has the others.
inline constexpr std::uint8_t kSource = 0;
inline constexpr std::uint32_t kResetXoff = 64'000;
inline constexpr std::uint32_t kResetXon = 48'000;

/// A record of at most 64 bits, as a number.
inline std::uint64_t number_in(std::span<const std::uint8_t> record) {
  std::uint64_t number = 0;
  std::memcpy(&number, record.data(), std::min(record.size(), sizeof number));
  return number;
}
template <class Bytes = std::vector<std::uint8_t>>
Bytes record_of(std::uint64_t number, std::uint32_t bytes) {
  Bytes record(bytes);
  std::memcpy(record.data(), &number, bytes);
  return record;
}

struct RegisterWrite {
  static constexpr std::uint32_t kBytes = 7;

  std::uint8_t address = 0;
  std::uint64_t data = 0;

  static RegisterWrite of(std::uint64_t bits) {
    return {static_cast<std::uint8_t>(bits >> 48U), bits & 0xFFFF'FFFF'FFFFU};
  }
  [[nodiscard]] std::uint64_t bits() const { return std::uint64_t{address} << 48U | data; }
};

struct Descriptor {
  static constexpr std::uint32_t kBytes = 3;

  bool loops = false;
  std::uint32_t length = 0;  ///< with the FCS

  static Descriptor of(std::uint64_t bits) {
    return {(bits >> 16U) != 0, static_cast<std::uint16_t>(bits)};
  }
  [[nodiscard]] std::uint64_t bits() const { return (loops ? 0x10000U : 0) | length; }
};

struct Grant {
  static constexpr std::uint32_t kBytes = 2;

  bool pause = false;
  std::uint32_t priority = 0;
  std::uint32_t lane = 0;  ///< the byte time within the next word at which the preamble starts

  static Grant of(std::uint64_t bits) {
    const auto low = static_cast<std::uint32_t>(bits);
    return {(low >> 8U) != 0, (low >> 5U) & 7U, low & 31U};
  }
  [[nodiscard]] std::uint64_t bits() const { return (pause ? 0x100U : 0) | priority << 5U | lane; }
};

/// The record of `levels` is this array, as it lies in memory.
using Levels = std::array<std::uint32_t, 8>;

inline Levels levels_in(std::span<const std::uint8_t> record) {
  Levels levels{};
  std::memcpy(levels.data(), record.data(), sizeof levels);
  return levels;
}
template <class Bytes = std::vector<std::uint8_t>>
Bytes record_of(const Levels& levels) {
  Bytes record(sizeof levels);
  std::memcpy(record.data(), levels.data(), sizeof levels);
  return record;
}

}  // namespace rnicsim::rtl::mac
