// The headers of selective recovery. They are this project's own and compatible with no other; they
// reuse standard layouts, so builders and parsers need not know them. See docs/multipath.md.
#pragma once

#include <cstdint>

#include "model/protocol/headers.h"

namespace rnicsim::protocol::selective {

/// In bth_reserved7 of every packet. The four bits below it are flags.
inline constexpr uint8_t kMark = 0x30;
inline constexpr uint8_t kMarkMask = 0x70;
inline constexpr uint8_t kFlagMask = 0x0F;

inline constexpr uint8_t kOpens = 1;   ///< WRITE: the first packet of its message
inline constexpr uint8_t kCloses = 2;  ///< WRITE: the last
inline constexpr uint8_t kPart = 1;    ///< READ request: asks again for a part of an earlier one
inline constexpr uint8_t kSack = 1;    ///< acknowledgement: has a bitmap
inline constexpr uint8_t kTrimNotice = 2;  ///< acknowledgement: says only that its PSN was trimmed
/// In bth_reserved6: a switch has cut the payload off.
inline constexpr uint8_t kTrimmed = 1;

inline constexpr uint32_t kMaxWindow = 4096;
/// A SEND says which of the connection's receives it takes, modulo 2^13.
inline constexpr uint32_t kReceiveMask = 2 * kMaxWindow - 1;
inline constexpr unsigned kIndexBits = 23;
inline constexpr unsigned kLowReceiveBits = 32 - kIndexBits;
inline constexpr uint32_t kSackPsns = 64;

constexpr bool is_marked(const PacketHeaders& headers) {
  return (headers.bth_reserved7 & kMarkMask) == kMark;
}
constexpr bool is_trimmed(const PacketHeaders& headers) {
  return is_marked(headers) && (headers.bth_reserved6 & kTrimmed) != 0;
}
constexpr bool has_flag(const PacketHeaders& headers, uint8_t flag) {
  return (headers.bth_reserved7 & (kMarkMask | flag)) == (kMark | flag);
}

/// For a SEND: which packet of its message it is, and how many receives earlier messages took.
constexpr uint32_t packet_index(const PacketHeaders& send) {
  return send.xrceth & ((1U << kIndexBits) - 1);
}
constexpr uint32_t receive_number(const PacketHeaders& send) {
  return (uint32_t{send.bth_reserved7} & kFlagMask) << kLowReceiveBits | send.xrceth >> kIndexBits;
}

/// A SACK names the packet that drew it. Its bitmap starts 32 to 63 PSNs before that one.
constexpr Psn sack_cause(const PacketHeaders& sack) { return Psn(sack.msn); }
constexpr Psn sack_start(Psn cause) {
  return Psn(cause.value() & ~(kSackPsns / 2 - 1)) - kSackPsns / 2;
}

/// Turns a standard RC request into its form on the wire. Every packet of a WRITE must have the
/// address of its own payload, and the length from there to the end of the message.
constexpr void encode_request(PacketHeaders& headers, uint32_t index, uint32_t receive) {
  const OpcodeTraits& packet = traits(headers.opcode);
  uint32_t flags = 0;
  if (packet.operation == Operation::Write) {
    flags = (packet.first ? kOpens : 0) | (packet.last ? kCloses : 0);
    headers.opcode = packet.has(kImmDt) ? Opcode::RcWriteOnlyImmediate : Opcode::RcWriteOnly;
  } else if (packet.operation == Operation::Send) {
    flags = (receive & kReceiveMask) >> kLowReceiveBits;
    headers.xrceth = receive << kIndexBits | index;
    headers.opcode = static_cast<Opcode>(static_cast<unsigned>(headers.opcode) |
                                         static_cast<unsigned>(Transport::Xrc));
  } else if (index != 0) {
    flags = kPart;
  }
  headers.bth_reserved7 = static_cast<uint8_t>(kMark | flags);
}

/// Makes an ACK a SACK. Bit n of `arrived` is for sack_start(cause) + n.
constexpr void encode_sack(PacketHeaders& headers, Psn cause, uint64_t arrived) {
  headers.opcode = Opcode::RcAtomicAcknowledge;
  headers.bth_reserved7 = kMark | kSack;
  headers.msn = cause.value();
  headers.original_value = arrived;
}

/// The standard opcode that a packet from the wire stands for.
constexpr Opcode meaning_of(const PacketHeaders& headers) {
  if (!is_marked(headers)) return headers.opcode;
  const OpcodeTraits& packet = traits(headers.opcode);
  if (transport_of(headers.opcode) == Transport::Xrc && packet.operation == Operation::Send) {
    return static_cast<Opcode>(static_cast<unsigned>(headers.opcode) & 0x1FU);
  }
  if (headers.opcode == Opcode::RcWriteOnly || headers.opcode == Opcode::RcWriteOnlyImmediate) {
    return opcode_for(Transport::Rc, Operation::Write, has_flag(headers, kOpens),
                      has_flag(headers, kCloses), packet.has(kImmDt));
  }
  const bool sack = headers.opcode == Opcode::RcAtomicAcknowledge && has_flag(headers, kSack);
  return sack ? Opcode::RcAcknowledge : headers.opcode;
}

}  // namespace rnicsim::protocol::selective
