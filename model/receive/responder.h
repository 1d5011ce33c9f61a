#pragma once

#include <cstdint>

#include "model/protocol/headers.h"
#include "model/receive/held_qp.h"
#include "model/receive/receive_queue.h"

namespace rnicsim {

/// The responder of a connected QP: judges request packets and executes them. On RC it answers;
/// on UC it drops the rest of a message that RC would answer with a NAK.
class Responder {
 public:
  Responder(HeldQp& qp, ReceiveQueue& receives) : qp_(qp), receives_(receives) {}

  sim::Task<> on_request(const protocol::PacketHeaders& headers, const sim::Slice& payload);
  /// For a QP, or a request, that uses selective recovery.
  sim::Task<> on_selective(const protocol::PacketHeaders& headers, const sim::Slice& payload);
  /// Answers `psn` with a fatal NAK and puts the QP in error. A `syndrome` fails the receive in
  /// use; without one the host gets an asynchronous event.
  sim::Task<> refuse(protocol::Psn psn, protocol::NakCode code,
                     protocol::CqeSyndrome syndrome = protocol::CqeSyndrome::None);

  /// Queues the ACK or NAK that is owed, if any, or leaves it to a send engine.
  void send_owed_ack();
  void release() { reads_.release(); }

 private:
  using Headers = protocol::PacketHeaders;

  rnic_responder_state& state() { return qp_.context().responder; }
  [[nodiscard]] bool reliable() { return is_reliable(qp_.context()); }
  void owe(protocol::Psn psn, std::uint8_t syndrome);
  void not_ready(protocol::Psn psn);
  void abandon();
  void note_established();
  sim::Task<> on_duplicate(const Headers& headers, protocol::Psn expected);
  sim::Task<> refuse_invalid(protocol::Psn psn);
  sim::Task<> execute(const Headers& headers, const sim::Slice& payload);
  void follow_unreliable(const Headers& headers);
  void accept(const Headers& headers);
  [[nodiscard]] bool is_valid(const Headers& headers);
  protocol::Cqe receive_cqe(const Headers& headers);
  sim::Task<> on_send(const Headers& headers, const sim::Slice& payload);
  sim::Task<> on_write(const Headers& headers, const sim::Slice& payload);

  // Requests that are answered with data, in responder_reads.cpp.
  sim::Task<> on_read(const Headers& headers);
  sim::Task<> on_atomic(const Headers& headers);
  sim::Task<> replay(const Headers& headers);
  sim::Task<> hold_read_table();
  /// Whether the latest request was a READ or an atomic. The table must be held.
  bool latest_needs_answer();
  void accept_for_answer(const Headers& headers, rnic_read_entry entry);

  // Selective recovery, in responder_selective.cpp.
  Tracker* tracker() { return qp_.recovery.find(qp_.qpn); }
  bool in_window(protocol::Psn psn);
  std::uint32_t receives_before(const Headers& send);
  sim::Task<> execute_in_turn(const Headers& headers, const sim::Slice& payload);
  sim::Task<> catch_up(protocol::Psn from);
  sim::Task<> on_early(const Headers& headers, const sim::Slice& payload);
  sim::Task<bool> place_early(const Headers& headers, const sim::Slice& payload);
  bool repair(const rnic_read_entry& entry, bool pending, std::uint32_t index,
              std::uint32_t packets);

  HeldQp& qp_;
  ReceiveQueue& receives_;
  LineHandle reads_;
  sim::Countdown dma_done_;
};

}  // namespace rnicsim
