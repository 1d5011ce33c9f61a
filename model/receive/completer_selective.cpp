// The completer under selective recovery: what SACKs and early responses say goes on the QP's
// scoreboards, where a send engine finds what to send again. See docs/multipath.md.
#include <algorithm>
#include <bit>

#include "model/protocol/rc_segments.h"
#include "model/protocol/selective.h"
#include "model/receive/completer.h"

namespace rnicsim {
namespace {

namespace selective = protocol::selective;
using protocol::Psn;
using protocol::psns_between;
using Loss = protocol::FlowEvent::Kind;

/// Each waits twice as long as the last. After them only the ACK timeout is left.
constexpr std::uint8_t kMostProbes = 8;

}  // namespace

/// Without one the QP can only go back.
Tracker* Completer::open_tracker() {
  Tracker* tracker = qp_.recovery.open(qp_.qpn);
  if (tracker != nullptr) {
    tracker->follow(state());
  } else if (state().rnr_waiting == 0) {
    on_missing_response();
  }
  return tracker;
}

sim::Task<> Completer::on_selective(const Headers& headers, const sim::Slice& payload) {
  const bool acknowledges = headers.opcode == protocol::Opcode::RcAcknowledge;
  const bool is_sack = acknowledges && selective::has_flag(headers, selective::kSack);
  if (!qp_.requesting() || (!is_sack && !outstanding(headers.psn))) {
    ++qp_.counters.stale_responses;
    co_return;
  }
  if (!acknowledges ? selective::is_trimmed(headers)
                    : selective::has_flag(headers, selective::kTrimNotice)) {
    co_return on_trim(headers.psn, !acknowledges);
  }
  const Psn known = Delivery(qp_.context()).arrived_end();
  const Psn unacked(state().unacked_psn);
  const bool is_ack =
      acknowledges && protocol::ack_kind(headers.syndrome) == protocol::AckKind::Ack;
  const Psn end = is_ack ? headers.psn + 1 : headers.psn;
  if (outstanding(end - 1) && psns_between(unacked, end) > state().delivered_ahead) {
    state().delivered_ahead = psns_between(unacked, end);
    state().retries_used = state().rnr_retries_used = 0;  // even if a READ holds completions up
  }
  co_await pass_delivered();
  if (!qp_.requesting()) co_return;

  bool placed = false;
  if (is_sack) {
    on_sack(headers);
  } else if (acknowledges) {
    if (!is_ack && end == delivered_psn(state())) co_await on_selective_nak(headers);
  } else if (headers.psn == Psn(state().unacked_psn)) {
    co_await on_data(headers, payload);
    co_await pass_delivered();
  } else if (outstanding(headers.psn)) {
    placed = co_await place_early(headers, payload);
  }
  if (!qp_.requesting()) co_return;
  Tracker* tracker = qp_.recovery.find(qp_.qpn);
  if (tracker != nullptr) tracker->follow(state());
  const std::int32_t arrivals = Delivery(qp_.context()).arrived_end().distance_from(known);
  if (placed || Psn(state().unacked_psn) != unacked || arrivals > 0) {
    if (tracker != nullptr && tracker->resend_limit < Tracker::kNoLimit) {
      tracker->resend_limit += std::max(arrivals, 1);
    }
    state().probes_used = 0;
    if (state().response_owed != 0) qp_.timers.start_ack_timeout(qp_.qpn, qp_.context());
  }
}

/// Completes what the responder has executed, as far as the responses to it are all there.
sim::Task<> Completer::pass_delivered() {
  while (qp_.requesting()) {
    co_await acknowledge_up_to(delivered_psn(state()));
    const Tracker* tracker = qp_.recovery.find(qp_.qpn);
    if (!qp_.requesting() || tracker == nullptr || !wqe_) co_return;
    const Psn unacked(state().unacked_psn);
    const Psn end = Psn(state().oldest_wqe_psn) + protocol::psns_of(*wqe_, mtu_of(qp_.context()));
    Psn next = unacked;
    while (next != end && tracker->responses.has_arrived(next)) ++next;
    if (next == unacked) co_return;
    advance_to(next);
  }
}

void Completer::on_sack(const Headers& sack) {
  ++qp_.counters.sacks_received;
  const Psn start = selective::sack_start(selective::sack_cause(sack));
  const Psn delivered = delivered_psn(state());
  Tracker* tracker = nullptr;
  for (std::uint64_t bits = sack.original_value; bits != 0; bits &= bits - 1) {
    const Psn psn = start + std::countr_zero(bits);
    if (!outstanding(psn) || psn.distance_from(delivered) < 0) continue;
    if (tracker == nullptr) tracker = open_tracker();
    if (tracker == nullptr) return;
    tracker->requests.note_arrived(psn);
    tracker->requests.note_overtaken(psn + 1);
  }
}

/// A trimmed packet passes whole ones, so it says nothing of them.
void Completer::on_trim(Psn psn, bool is_response) {
  ++(is_response ? qp_.counters.trimmed_packets : qp_.counters.trim_naks);
  qp_.loss = Loss::kTrim;
  Tracker* tracker = open_tracker();
  if (tracker == nullptr) return;
  protocol::Scoreboard& board = is_response ? tracker->responses : tracker->requests;
  if (board.is_resent(psn)) {
    tracker->resend_limit = std::max(std::min(tracker->resend_limit, tracker->resends()), 2U) - 1;
  }
  if (!board.has_arrived(psn)) board.note_lost(psn);
}

sim::Task<> Completer::on_selective_nak(const Headers& nak) {
  const protocol::AckKind kind = protocol::ack_kind(nak.syndrome);
  const std::uint8_t code = protocol::syndrome_code(nak.syndrome);
  if (kind == protocol::AckKind::RnrNak) co_return on_rnr_nak(code);
  if (kind != protocol::AckKind::Nak) co_return;
  const auto cause = static_cast<protocol::NakCode>(code);
  if (cause == protocol::NakCode::PsnSequenceError) {
    ++qp_.counters.packet_seq_err;
    if (state().rnr_waiting == 0) retry();
  } else if (state().delivered_ahead == 0) {
    on_fatal_nak(cause);
  } else {
    // It has overtaken responses, and its request fails once they are in.
    const bool found = co_await early_wqe_.find(qp_.function, qp_.qpn, nak.psn);
    if (found && protocol::completion_for(cause) != protocol::CqeSyndrome::None) {
      note_failure(state(), early_wqe_.place().position, protocol::completion_for(cause));
    }
  }
}

/// A response that cannot be placed is left to be asked for again, and fails in its turn.
sim::Task<bool> Completer::place_early(const Headers& headers, sim::Slice payload) {
  Tracker* tracker = open_tracker();
  if (tracker == nullptr || !tracker->responses.covers(headers.psn)) co_return false;
  if (tracker->responses.has_arrived(headers.psn)) {
    ++qp_.counters.stale_responses;
    co_return false;
  }
  const bool found = co_await early_wqe_.find(qp_.function, qp_.qpn, headers.psn);
  if (!found || !qp_.requesting()) co_return false;
  const std::uint32_t index = psns_between(early_wqe_.place().psn, headers.psn);
  if (judge_data(*early_wqe_, index, headers, payload) != protocol::CqeSyndrome::None) {
    co_return false;
  }
  const MemoryPort::Transfer transfer{MemoryPort::Direction::kWrite, index * mtu_of(qp_.context()),
                                      payload};
  const bool placed =
      co_await qp_.memory.move(qp_.accessor(RNIC_ACCESS_LOCAL_WRITE), *early_wqe_, transfer);
  if (!placed || !qp_.requesting()) co_return false;
  qp_.counters.payload_bytes += payload.length;
  ++qp_.counters.placed_out_of_order;
  qp_.recovery.find(qp_.qpn)->responses.note_arrived(headers.psn);
  state().delivered_ahead =
      std::max(state().delivered_ahead, psns_between(Psn(state().unacked_psn), headers.psn) + 1);
  co_return true;
}

/// The last packet draws a SACK that shows all the gaps, if it was a tail that was lost.
void Completer::on_probe() {
  rnic_requester_state& now = state();
  if (qp_.timers.probes.armed(qp_.qpn) || !qp_.requesting() || now.response_owed == 0 ||
      now.probes_used == kMostProbes) {
    return;
  }
  qp_.timers.start_probe(qp_.qpn, ++now.probes_used);
  Tracker* tracker = qp_.recovery.open(qp_.qpn);
  if (tracker == nullptr) return;
  ++qp_.counters.probes;
  tracker->follow(now);
  tracker->requests.give_up_on_resends();
  tracker->responses.give_up_on_resends();
  if (now.delivered_ahead != 0) tracker->responses.note_lost(Psn(now.unacked_psn));
  if (outstanding(delivered_psn(now))) tracker->requests.note_lost(delivered_psn(now));
  const Psn last = Psn(now.next_psn) - 1;
  if (outstanding(last) && !tracker->requests.has_arrived(last)) tracker->requests.note_lost(last);
}

void Completer::review() {
  rnic_requester_state& now = state();
  const bool wanted = now.delivered_ahead != 0 || qp_.recovery.find(qp_.qpn) != nullptr;
  Tracker* tracker = wanted && qp_.requesting() ? open_tracker() : nullptr;
  if (tracker == nullptr) return;
  tracker->responses.note_overtaken(delivered_psn(now));
  const sim::Cycle cycle = qp_.engine.now();
  for (protocol::Scoreboard* board : {&tracker->requests, &tracker->responses}) {
    if (board->review(cycle, qp_.timers.patience()) && !qp_.loss) qp_.loss = Loss::kLoss;
    if (board->lost() != 0) qp_.ports.scheduler.wake(qp_.qpn);
  }
  tracker->follow(now);
  unblock();  // it may have waited behind a resend that is no longer needed
  if (tracker->responses.idle()) early_wqe_.reset();
  const sim::Cycle due = std::min(tracker->requests.due(), tracker->responses.due());
  if (due == protocol::Scoreboard::kNever) return qp_.timers.reviews.disarm(qp_.qpn);
  qp_.timers.reviews.arm(qp_.qpn, due);
}

}  // namespace rnicsim
