// The state of selective recovery that is too large for a QP's context. It is on chip, and a QP has
// an entry only while packets of its own are missing or out of order. See docs/multipath.md.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "model/protocol/headers.h"
#include "model/protocol/scoreboard.h"
#include "model/registers/contexts.h"
#include "model/sim/block.h"
#include "model/sim/ring.h"
#include "model/transmit/recovery_params.h"

namespace rnicsim {

/// The first request that the responder is not known to have executed.
inline protocol::Psn delivered_psn(const rnic_requester_state& state) {
  return protocol::Psn(state.unacked_psn) + state.delivered_ahead;
}

/// Whether `psn` has been sent and is not acknowledged.
inline bool is_outstanding(const rnic_requester_state& state, protocol::Psn psn) {
  const protocol::Psn unacked(state.unacked_psn);
  return psns_between(unacked, psn) < psns_between(unacked, protocol::Psn(state.unsent_psn));
}

/// The requests that a responder has got ahead of the PSN that it expects.
class Arrivals {
 public:
  explicit Arrivals(std::uint32_t window) : opcodes_(window, protocol::Opcode::Invalid) {}

  [[nodiscard]] bool empty() const { return count_ == 0; }
  /// For a PSN in the window. Invalid if it has not come.
  [[nodiscard]] protocol::Opcode at(protocol::Psn psn) const { return opcodes_[slot_of(psn)]; }
  [[nodiscard]] bool has(protocol::Psn psn) const { return at(psn) != protocol::Opcode::Invalid; }
  /// The headers of the earliest request that was held whole, if this is its PSN.
  [[nodiscard]] const protocol::PacketHeaders* held(protocol::Psn psn) const {
    return !held_.empty() && held_.front().psn == psn ? &held_.front() : nullptr;
  }
  /// For a SACK: which of 64 PSNs from `start` have come.
  [[nodiscard]] std::uint64_t bitmap(protocol::Psn start, protocol::Psn expected) const;

 private:
  friend class RecoveryTable;
  [[nodiscard]] std::size_t slot_of(protocol::Psn psn) const {
    return psn.value() & (opcodes_.size() - 1);
  }

  std::vector<protocol::Opcode> opcodes_;
  std::uint32_t count_ = 0;
  sim::Ring<protocol::PacketHeaders> held_;  // in the order of their PSNs
};

struct Tracker {
  static constexpr std::size_t kRepairs = 64;
  static constexpr std::uint32_t kNoLimit = 1U << 30U;

  /// A receive of an SRQ, taken for a message behind the QP's next one.
  struct SharedReceive {
    std::uint32_t counter = 0;
    std::uint16_t index = 0;
  };
  /// Responses to send again: from read.next_packet up to `end`.
  struct Repair {
    rnic_read_entry read{};
    std::uint32_t end = 0;
  };

  explicit Tracker(std::uint32_t window) : requests(window), responses(window), arrivals(window) {}

  [[nodiscard]] bool idle() const {
    return requests.idle() && responses.idle() && arrivals.empty() && receives.empty() &&
           repairs.empty();
  }
  [[nodiscard]] std::uint32_t resends() const { return requests.resent() + responses.resent(); }
  /// Moves the scoreboards up to the context, and leaves their counts there for congestion control.
  void follow(rnic_requester_state& state);

  // As requester.
  protocol::Scoreboard requests;   ///< from delivered_psn(): what SACKs have reported
  protocol::Scoreboard responses;  ///< from the first PSN not acknowledged: what has been placed
  /// Resends that may be on their way. Each that is trimmed lowers it, and each arrival raises it;
  /// otherwise their headers, which switches send first, could fill a link for ever.
  std::uint32_t resend_limit = kNoLimit;
  // As responder.
  Arrivals arrivals;
  sim::Ring<SharedReceive> receives;
  sim::Ring<Repair> repairs;
};

/// Firmware can reset a QP during any wait, so an engine looks its tracker up again after each.
class RecoveryTable {
 public:
  RecoveryTable(sim::Block& owner, const RecoveryParams& params) : owner_(owner), params_(params) {}

  [[nodiscard]] const RecoveryParams& params() const { return params_; }
  [[nodiscard]] bool serves(const rnic_qp_context& qp) const {
    return params_.selective() && qp.config.transport == RNIC_TRANSPORT_RC;
  }

  [[nodiscard]] Tracker* find(std::uint32_t qpn) const {
    return qpn < by_qp_.size() ? by_qp_[qpn] : nullptr;
  }
  /// Gives the QP a tracker unless it has one. Null if none is free.
  Tracker* open(std::uint32_t qpn);
  void release(std::uint32_t qpn);

  /// Takes the room that add() needs for a request that is `held` whole. False if there is none.
  bool reserve_hold();
  void cancel_hold() { --held_; }
  void add(Arrivals& arrivals, const protocol::PacketHeaders& request, bool held);
  /// The responder has moved on by `psns` from `from`.
  void forget(Arrivals& arrivals, protocol::Psn from, std::uint32_t psns);

  /// Picks the path of a request or a READ response. Another `attempt` gives another path.
  void spray(protocol::PacketHeaders& headers, std::uint32_t attempt = 0) const {
    if (params_.spray_paths == 1 || transport_of(headers.opcode) != protocol::Transport::Rc) return;
    const std::uint32_t path = (headers.psn.value() + attempt) % params_.spray_paths;
    headers.udp_source_port = 0xC000U | ((headers.udp_source_port + path) & 0x3FFFU);
  }

 private:
  sim::Block& owner_;
  RecoveryParams params_;
  std::vector<std::unique_ptr<Tracker>> trackers_;
  std::vector<Tracker*> free_;
  std::vector<Tracker*> by_qp_;
  std::uint32_t held_ = 0;

  sim::Counter taken_{owner_, "trackers_taken", "times that a QP took a selective tracker"};
  sim::Counter returned_{owner_, "trackers_returned", "times that one gave it back"};
  sim::Counter refused_{owner_, "tracking_refused",
                        "times that no tracker, or no room for an early request, was free"};
};

}  // namespace rnicsim
