#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "model/protocol/headers.h"
#include "model/receive/held_qp.h"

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

  void release() { wqe_.reset(); }

 private:
  rnic_requester_state& state() { return qp_.context().requester; }

  sim::Task<> on_acknowledge(const protocol::PacketHeaders& headers);
  sim::Task<> on_data(const protocol::PacketHeaders& headers, sim::Slice payload);
  [[nodiscard]] bool outstanding(protocol::Psn psn);
  void on_fatal_nak(protocol::NakCode code);
  void on_rnr_nak(std::uint8_t timer_code);
  void on_missing_response();

  sim::Task<> acknowledge_up_to(protocol::Psn end);
  sim::Task<> load_oldest();
  protocol::Cqe remove_oldest(protocol::CqeSyndrome syndrome);
  void advance_to(protocol::Psn psn);

  void retry();
  void rewind();
  void fail(protocol::CqeSyndrome syndrome);

  HeldQp& qp_;
  LineHandle block_;
  std::vector<std::uint8_t> bytes_;
  std::optional<protocol::SendWqe> wqe_;  // the oldest, over bytes_
};

}  // namespace rnicsim
