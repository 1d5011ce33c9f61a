#pragma once

#include <cstdint>

#include "model/cache/cache_line.h"
#include "model/protocol/cqe.h"
#include "model/protocol/psn.h"
#include "model/protocol/wqe.h"
#include "model/registers/contexts.h"

namespace rnicsim {

/// Work for a QP's completer or responder that no packet brings.
struct QpEvent {
  enum class Kind : std::uint8_t {
    kRetire,           // a WQE may be able to complete without a response
    kFlush,            // the QP is in error and may have work queued
    kSent,             // the packet `psn`, the last of a message that is not reliable, has left
    kTimeout,          // its retry timer ran out
    kProbe,            // selective recovery: it has heard nothing for a while
    kReview,           // selective recovery: a late packet is due, or its tracker may be idle
    kCompletionLost,   // its CQ could not take a completion
    kRequestFailed,    // the payload of the WQE at `wqe` could not be read
    kResponseFailed,   // the payload of READ response `psn` could not be read
    kResponseRefused,  // its key was revoked after the READ was accepted
  };

  Kind kind = Kind::kRetire;
  std::uint16_t wqe = 0;
  std::uint32_t qpn = 0;
  std::uint32_t generation = 0;
  protocol::Psn psn;
};

/// What the transmit side needs of the receive side, where all work completes.
class QpSupervisor {
 public:
  virtual ~QpSupervisor() = default;

  virtual void post(const QpEvent& event) = 0;
  /// Starts, or starts again, the QP's ACK timeout.
  virtual void start_ack_timer(std::uint32_t qpn, const rnic_qp_context& qp) = 0;
};

/// The WQE at `position` has failed locally. Sending stops there, and it completes with `syndrome`
/// in its turn, unless an earlier one fails.
inline void note_failure(rnic_requester_state& state, std::uint16_t position,
                         protocol::CqeSyndrome syndrome) {
  const std::uint16_t place = position - state.oldest_wqe;
  const std::uint16_t sent = state.unsent_wqe - state.oldest_wqe;
  const std::uint16_t earlier_failure = state.failed_wqe - state.oldest_wqe;
  if (place > sent || (state.failure != 0 && earlier_failure <= place)) return;
  state.failure = static_cast<std::uint8_t>(syndrome);
  state.failed_wqe = position;
}

/// A send WQE of the QP, in `bytes`.
inline protocol::SendWqe view_wqe(const rnic_qp_context& qp, protocol::Bytes bytes) {
  return protocol::SendWqe(bytes, qp.config.transport == RNIC_TRANSPORT_UD);
}

/// The tag of one block of a sent WQE, which the completer finds in a cache or reads again.
inline CacheKey sent_wqe_key(std::uint16_t function, std::uint32_t qpn, const rnic_qp_context& qp,
                             std::uint16_t position) {
  return {function, qpn, position + 1U, qp.config.generation};
}

}  // namespace rnicsim
