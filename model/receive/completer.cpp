#include "model/receive/completer.h"

#include <algorithm>
#include <cstring>

#include "model/protocol/rc_segments.h"

namespace rnicsim {

using protocol::CqeSyndrome;
using protocol::Psn;
using protocol::psns_between;

protocol::Cqe Completer::remove_oldest(CqeSyndrome syndrome) {
  rnic_requester_state& now = state();
  const bool ok = syndrome == CqeSyndrome::None;
  const protocol::Cqe cqe{
      .opcode = ok ? protocol::CqeOpcode::Requester : protocol::CqeOpcode::RequesterError,
      .wqe_opcode = wqe_->opcode(),
      .wqe_counter = now.oldest_wqe,
      .syndrome = syndrome,
      .byte_count = ok ? wqe_->length() : 0};
  const bool passes_sender = now.oldest_wqe == now.next_wqe;
  for (std::uint32_t block = 0; block < wqe_.blocks(); ++block) {
    qp_.ports.sent_wqes.invalidate(
        sent_wqe_key(qp_.function, qp_.qpn, qp_.context(), now.oldest_wqe++));
  }
  now.oldest_wqe_psn = now.unacked_psn;
  if (qp_.selective() && takes_receive(wqe_->opcode())) ++now.oldest_receive;
  if (protocol::returns_data(wqe_->opcode()) && now.reads_in_flight != 0) {
    --now.reads_in_flight;
  }
  wqe_.reset();
  if (ok && passes_sender) rewind();
  unblock();
  return cqe;
}

void Completer::advance_to(Psn psn) {
  rnic_requester_state& now = state();
  const Psn unacked(now.unacked_psn);
  const std::uint32_t progress = psns_between(unacked, psn);
  if (progress == 0) return;
  // A late response can cover packets that the send engine was about to send again.
  const bool passes_sender = psns_between(unacked, Psn(now.next_psn)) < progress;
  if (psns_between(unacked, Psn(now.asked_psn)) < progress) now.response_owed = 0;
  now.unacked_psn = psn.value();
  now.delivered_ahead -= std::min(now.delivered_ahead, progress);
  now.retries_used = now.rnr_retries_used = now.recovering = 0;
  if (passes_sender) rewind();
  if (now.response_owed != 0) {
    qp_.timers.start_ack_timeout(qp_.qpn, qp_.context());
  } else if (now.rnr_waiting == 0) {
    qp_.timers.stop(qp_.qpn);
  }
  unblock();
}

void Completer::unblock() {
  if (std::exchange(state().blocked, 0) != 0) qp_.ports.scheduler.wake(qp_.qpn);
}

void Completer::rewind() {
  rnic_requester_state& now = state();
  now.next_wqe = now.oldest_wqe;
  now.next_wqe_psn = now.oldest_wqe_psn;
  now.next_psn = now.unacked_psn;
  now.next_receive = now.oldest_receive;
  now.reads_in_flight = now.response_owed = now.blocked = 0;
  ++now.rewinds;
  if (now.rnr_waiting == 0) qp_.timers.stop(qp_.qpn);
  qp_.ports.scheduler.wake(qp_.qpn);
}

void Completer::retry() {
  if (state().retries_used >= qp_.context().config.retry_count) {
    ++qp_.counters.req_transport_retries_exceeded;
    return fail(CqeSyndrome::RetriesExceeded);
  }
  ++state().retries_used;
  if (!qp_.loss) qp_.loss = protocol::FlowEvent::Kind::kLoss;
  rewind();
}

void Completer::fail(CqeSyndrome syndrome) {
  state().failure = static_cast<std::uint8_t>(syndrome);
  state().failed_wqe = state().oldest_wqe;
  qp_.context().config.state = is_reliable(qp_.context()) ? RNIC_QP_ERROR : RNIC_QP_SQE;
}

/// Everything before `end` is acknowledged. It stops short at a READ or an atomic whose
/// responses are missing.
sim::Task<> Completer::acknowledge_up_to(Psn end) {
  rnic_requester_state& now = state();
  while (qp_.requesting()) {
    if (now.failure != 0 && now.failed_wqe == now.oldest_wqe) {
      co_return fail(static_cast<CqeSyndrome>(now.failure));
    }
    if (now.oldest_wqe == now.unsent_wqe) co_return advance_to(end);
    if (!wqe_) co_await load_oldest();
    if (!qp_.requesting()) co_return;
    if (!wqe_->ok()) co_return fail(CqeSyndrome::LocalQpOperation);

    const Psn first(now.oldest_wqe_psn);
    const std::uint32_t psns = protocol::psns_of(*wqe_, mtu_of(qp_.context()));
    const bool answered = psns_between(first, Psn(now.unacked_psn)) >= psns;
    if (protocol::returns_data(wqe_->opcode()) && !answered) co_return;
    if (psns_between(first, end) < psns) co_return advance_to(end);

    advance_to(first + psns);
    const bool signaled = wqe_->signaled();
    const std::uint32_t cq = qp_.context().config.send_cq;
    const protocol::Cqe cqe = remove_oldest(CqeSyndrome::None);
    if (signaled) {
      co_await qp_.completion_slot();
      qp_.complete(cq, cqe);
    }
  }
}

sim::Task<> Completer::retire() { return acknowledge_up_to(Psn(state().unacked_psn)); }

bool Completer::outstanding(Psn psn) { return qp_.requesting() && is_outstanding(state(), psn); }

sim::Task<> Completer::on_sent(Psn psn) {
  if (outstanding(psn)) co_await acknowledge_up_to(psn + 1);
}

sim::Task<> Completer::on_response(const protocol::PacketHeaders& headers,
                                   const sim::Slice& payload) {
  if (!outstanding(headers.psn)) {
    ++qp_.counters.stale_responses;
    return sim::Task<>::done();
  }
  return headers.opcode == protocol::Opcode::RcAcknowledge ? on_acknowledge(headers)
                                                           : on_data(headers, payload);
}

sim::Task<> Completer::on_acknowledge(const protocol::PacketHeaders& headers) {
  const protocol::AckKind kind = protocol::ack_kind(headers.syndrome);
  const std::uint8_t code = protocol::syndrome_code(headers.syndrome);
  if (kind == protocol::AckKind::Reserved) co_return;
  const Psn end = kind == protocol::AckKind::Ack ? headers.psn + 1 : headers.psn;
  co_await acknowledge_up_to(end);
  if (!qp_.requesting()) co_return;

  if (Psn(state().unacked_psn) != end) {
    on_missing_response();
  } else if (kind == protocol::AckKind::RnrNak) {
    on_rnr_nak(code);
  } else if (kind == protocol::AckKind::Nak) {
    const auto nak = static_cast<protocol::NakCode>(code);
    if (nak == protocol::NakCode::PsnSequenceError) {
      ++qp_.counters.packet_seq_err;
      if (state().rnr_waiting == 0) retry();
    } else {
      on_fatal_nak(nak);
    }
  }
}

void Completer::on_fatal_nak(protocol::NakCode code) {
  if (code == protocol::NakCode::InvalidRequest) ++qp_.counters.req_remote_invalid_request;
  if (code == protocol::NakCode::RemoteAccessError) ++qp_.counters.req_remote_access_errors;
  if (protocol::completion_for(code) != CqeSyndrome::None) fail(protocol::completion_for(code));
}

void Completer::on_rnr_nak(std::uint8_t timer_code) {
  ++qp_.counters.rnr_nak_retry_err;
  if (state().rnr_waiting != 0) return;
  const std::uint8_t allowed = qp_.context().config.rnr_retry;
  if (allowed != protocol::kEndlessRnrRetries && state().rnr_retries_used++ >= allowed) {
    ++qp_.counters.req_rnr_retries_exceeded;
    return fail(CqeSyndrome::RnrRetriesExceeded);
  }
  state().rnr_waiting = 1;
  qp_.timers.start_rnr_wait(qp_.qpn, timer_code);
  rewind();
}

void Completer::on_missing_response() {
  if (std::exchange(state().recovering, 1) != 0) return;
  ++qp_.counters.implied_nak_seq_err;
  retry();
}

/// Whether a response can be packet `index` of `wqe`. It makes an atomic's result the `payload`.
CqeSyndrome Completer::judge_data(const protocol::SendWqe& wqe, std::uint32_t index,
                                  const Headers& headers, sim::Slice& payload) {
  const protocol::OpcodeTraits& packet = protocol::traits(headers.opcode);
  const bool atomic = packet.operation == protocol::Operation::AtomicAcknowledge;
  if (!protocol::returns_data(wqe.opcode()) || protocol::is_atomic(wqe.opcode()) != atomic) {
    return CqeSyndrome::BadResponse;
  }
  if (atomic) {
    payload = qp_.engine.block().buffers().slice(protocol::kAtomicBytes);
    std::memcpy(payload.data(), &headers.original_value, payload.length);
  }
  // A resumed READ may be answered from First or from Middle, so only its end is checked.
  const protocol::Segment segment =
      protocol::segment_of(wqe.length(), mtu_of(qp_.context()), index);
  if (payload.length != segment.length) return CqeSyndrome::LocalLength;
  return packet.last == segment.last ? CqeSyndrome::None : CqeSyndrome::BadResponse;
}

/// A READ response or an atomic acknowledge.
sim::Task<> Completer::on_data(const protocol::PacketHeaders& headers, sim::Slice payload) {
  co_await acknowledge_up_to(headers.psn);
  if (!qp_.requesting()) co_return;
  if (Psn(state().unacked_psn) != headers.psn) co_return on_missing_response();
  const std::uint32_t index = psns_between(Psn(state().oldest_wqe_psn), headers.psn);
  const CqeSyndrome fault =
      wqe_ ? judge_data(*wqe_, index, headers, payload) : CqeSyndrome::BadResponse;
  if (fault != CqeSyndrome::None) co_return fail(fault);

  const MemoryPort::Transfer transfer{MemoryPort::Direction::kWrite, index * mtu_of(qp_.context()),
                                      payload};
  const bool placed =
      co_await qp_.memory.move(qp_.accessor(RNIC_ACCESS_LOCAL_WRITE), *wqe_, transfer);
  if (!qp_.requesting()) co_return;
  if (!placed) co_return fail(CqeSyndrome::LocalProtection);
  qp_.counters.payload_bytes += payload.length;
  advance_to(headers.psn + 1);
  if (protocol::traits(headers.opcode).last) co_await retire();
}

void Completer::on_timeout() {
  // The timer may have been started again while this event waited for an engine.
  if (qp_.timers.armed(qp_.qpn)) return;
  if (std::exchange(state().rnr_waiting, 0) != 0) {
    qp_.timers.stop(qp_.qpn);
    qp_.ports.scheduler.wake(qp_.qpn);
  } else if (state().response_owed != 0) {
    ++qp_.counters.local_ack_timeout_err;
    qp_.loss = protocol::FlowEvent::Kind::kTimeout;
    retry();
  }
}

void Completer::report_if_drained() {
  rnic_qp_context& context = qp_.context();
  const rnic_requester_state& now = context.requester;
  if (context.config.state == RNIC_QP_SQD && now.oldest_wqe == now.unsent_wqe &&
      now.oldest_wqe_psn == now.unsent_psn &&
      std::exchange(context.config.notify_drained, 0) != 0) {
    qp_.raise(protocol::EventType::SendQueueDrained);
  }
}

sim::Task<> Completer::flush() {
  rnic_requester_state& now = state();
  qp_.timers.stop(qp_.qpn);
  qp_.ports.scheduler.wake(qp_.qpn);
  now.flushing = 1;
  // Software may go from SQE back to RTS at the first error, but what it posted before is flushed.
  std::uint16_t end = now.oldest_wqe;
  while (qp_.alive()) {
    if (is_flushing_sends(qp_.context())) end = qp_.ports.scheduler.producer(qp_.qpn);
    // A malformed WQE can claim more blocks than were posted before the change of state.
    if (static_cast<std::int16_t>(now.oldest_wqe - end) >= 0) {
      now.flushing = 0;
      qp_.ports.scheduler.wake(qp_.qpn);
      break;
    }
    if (!wqe_) co_await load_oldest();
    if (!qp_.alive()) break;
    const bool is_cause = now.failure != 0 && now.failed_wqe == now.oldest_wqe;
    const CqeSyndrome syndrome =
        is_cause ? static_cast<CqeSyndrome>(std::exchange(now.failure, 0)) : CqeSyndrome::Flushed;
    const std::uint32_t cq = qp_.context().config.send_cq;
    // From SQE the QP can go back to RTS, and carries on behind what was flushed.
    now.unacked_psn = now.unsent_psn;
    const protocol::Cqe cqe = remove_oldest(syndrome);
    now.unsent_wqe = now.oldest_wqe;
    rewind();
    ++qp_.counters.req_cqe_error;
    if (!is_cause) ++qp_.counters.req_cqe_flush_error;
    co_await qp_.completion_slot();
    qp_.complete(cq, cqe);
  }
}

}  // namespace rnicsim
