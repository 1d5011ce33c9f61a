#pragma once

#include <optional>

#include "model/protocol/cm_message.h"
#include "traces/packet.h"

namespace rnicsim::traces {

/// What the checker needs of a connection manager's message.
struct CmMessage {
  enum class Kind : uint8_t { kRequest = 0x10, kReject = 0x12, kReply = 0x13, kDisconnect = 0x15 };

  Kind kind = Kind::kRequest;  ///< or any other
  uint32_t local_id = 0;
  uint32_t remote_id = 0;
  uint32_t qpn = 0;  ///< the sender's; in a disconnect, the receiver's
  protocol::Psn first_psn;
  uint8_t transport = 0;    ///< in a request: 0 RC, 1 UC
  uint8_t ack_timeout = 0;  ///< in a request
};

/// Empty if the datagram is none, or was cut short.
inline std::optional<CmMessage> read_cm_message(const Packet& packet) {
  constexpr size_t kNeededBytes = 120;  // up to the end of a request's primary path
  constexpr uint8_t kCmClass = 7;
  const protocol::Bytes mad = packet.payload;
  if (packet.headers.destination_qp != 1 || mad.size() < kNeededBytes || mad[1] != kCmClass) {
    return std::nullopt;
  }
  const std::optional<protocol::CmMessage> whole = protocol::decode_cm_message(mad);
  if (!whole) return std::nullopt;
  return CmMessage{static_cast<CmMessage::Kind>(whole->kind),
                   whole->local_id,
                   whole->remote_id,
                   whole->qpn,
                   protocol::Psn(whole->psn),
                   whole->transport,
                   whole->path.ack_timeout};
}

}  // namespace rnicsim::traces
