#pragma once

#include <cstdint>

#include "model/protocol/headers.h"
#include "model/receive/held_qp.h"
#include "model/transmit/sent_wqe.h"

namespace rnicsim {

/// The requester's receiving half: takes ACKs, NAKs and responses for the held QP,
/// completes its WQEs in order, and makes the send engine go back when something was lost. It keeps
/// no record of each message: it walks the WQEs again, from a cache or from the ring.
class Completer {
 public:
  explicit Completer(HeldQp& qp) : qp_(qp) {}

  sim::Task<> on_response(const protocol::PacketHeaders& headers, const sim::Slice& payload);
  void on_timeout();
  /// For a transport without ACKs: everything through `psn` has left.
  sim::Task<> on_sent(protocol::Psn psn);
  /// Completes what needs no further response.
  sim::Task<> retire();
  /// Completes everything that is posted, with an error.
  sim::Task<> flush();

  /// In SQD, tells the host once that nothing is outstanding any more.
  void report_if_drained();

  /// Lets a send queue that waits for a response try again.
  void unblock();

  // Selective recovery, in completer_selective.cpp.
  sim::Task<> on_selective(const protocol::PacketHeaders& headers, const sim::Slice& payload);
  void on_probe();
  /// After every job: finds what is lost by now, and when to look again.
  void review();

  void release() {
    wqe_.reset();
    early_wqe_.reset();
  }

 private:
  using Headers = protocol::PacketHeaders;

  rnic_requester_state& state() { return qp_.context().requester; }

  sim::Task<> on_acknowledge(const protocol::PacketHeaders& headers);
  sim::Task<> on_data(const protocol::PacketHeaders& headers, sim::Slice payload);
  protocol::CqeSyndrome judge_data(const protocol::SendWqe& wqe, std::uint32_t index,
                                   const Headers& headers, sim::Slice& payload);
  [[nodiscard]] bool outstanding(protocol::Psn psn);
  void on_fatal_nak(protocol::NakCode code);
  void on_rnr_nak(std::uint8_t timer_code);
  void on_missing_response();

  sim::Task<> acknowledge_up_to(protocol::Psn end);
  sim::Task<> load_oldest() { return wqe_.load(qp_.function, qp_.qpn, state().oldest_wqe); }
  protocol::Cqe remove_oldest(protocol::CqeSyndrome syndrome);
  void advance_to(protocol::Psn psn);

  void retry();
  void rewind();
  void fail(protocol::CqeSyndrome syndrome);

  Tracker* open_tracker();
  sim::Task<> pass_delivered();
  void on_sack(const Headers& sack);
  void on_trim(protocol::Psn psn, bool is_response);
  sim::Task<> on_selective_nak(const Headers& nak);
  sim::Task<bool> place_early(const Headers& headers, sim::Slice payload);

  HeldQp& qp_;
  SentWqe wqe_{qp_.engine, qp_.line, qp_.ports.sent_wqes, qp_.ports.scheduler};  // the oldest
  SentWqe early_wqe_{qp_.engine, qp_.line, qp_.ports.sent_wqes, qp_.ports.scheduler};
};

}  // namespace rnicsim
