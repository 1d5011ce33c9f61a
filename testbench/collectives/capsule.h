// Command and response capsules, with their fields where NVMe over Fabrics has them.
#pragma once

#include <array>
#include <cstdint>

#include "model/protocol/bytes.h"

namespace rnicsim::testbench {

inline constexpr std::uint32_t kSectorBytes = 512;

struct CommandCapsule {
  static constexpr std::uint32_t kBytes = 64;
  enum class Opcode : std::uint8_t { kWrite = 0x01, kRead = 0x02, kDisconnect = 0x7F };

  Opcode opcode = Opcode::kDisconnect;
  std::uint16_t id = 0;
  std::uint64_t address = 0;  ///< of the initiator's buffer, as are the next two
  std::uint32_t length = 0;
  std::uint32_t key = 0;
  std::uint64_t sector = 0;

  [[nodiscard]] std::array<std::uint8_t, kBytes> encode() const {
    constexpr std::uint8_t kUsesSgl = 0x40;
    constexpr std::uint8_t kKeyedDataBlock = 0x40;
    constexpr std::uint8_t kNamespace = 1;
    constexpr std::uint8_t kDisconnectType = 0x08;
    std::array<std::uint8_t, kBytes> out{static_cast<std::uint8_t>(opcode), kUsesSgl};
    protocol::store_le16(&out[2], id);
    out[4] = opcode == Opcode::kDisconnect ? kDisconnectType : kNamespace;
    if (opcode == Opcode::kDisconnect) return out;
    protocol::store_le64(&out[24], address);
    protocol::store_le32(&out[32], length);  // of which the key takes the top byte
    protocol::store_le32(&out[35], key);
    out[39] = kKeyedDataBlock;
    protocol::store_le64(&out[40], sector);
    protocol::store_le16(&out[48], static_cast<std::uint16_t>(length / kSectorBytes - 1));
    return out;
  }

  static CommandCapsule decode(const std::uint8_t* in) {
    return {static_cast<Opcode>(in[0]),   protocol::load_le16(in + 2),
            protocol::load_le64(in + 24), protocol::load_le32(in + 32) & 0xFFFFFFU,
            protocol::load_le32(in + 35), protocol::load_le64(in + 40)};
  }
};

/// Its status is always success.
struct ResponseCapsule {
  static constexpr std::uint32_t kBytes = 16;

  std::uint16_t id = 0;

  [[nodiscard]] std::array<std::uint8_t, kBytes> encode() const {
    std::array<std::uint8_t, kBytes> out{};
    protocol::store_le16(&out[12], id);
    return out;
  }
  static ResponseCapsule decode(const std::uint8_t* in) { return {protocol::load_le16(in + 12)}; }
};

}  // namespace rnicsim::testbench
