#include "model/receive/responder.h"

#include <bit>

namespace rnicsim {

using protocol::CqeOpcode;
using protocol::CqeSyndrome;
using protocol::NakCode;
using protocol::Operation;
using protocol::Psn;

namespace {

constexpr std::uint8_t kAck = protocol::ack_syndrome(protocol::kNoCreditInformation);

}  // namespace

void Responder::owe(Psn psn, std::uint8_t syndrome) {
  if (!reliable()) return;
  if (state().ack_owed != 0) ++qp_.counters.acks_coalesced;
  state().ack_owed = 1;
  state().owed_psn = psn.value();
  state().owed_syndrome = syndrome;
  if (state().ack_form == RNIC_ACK_SELECTIVE) state().ack_form = RNIC_ACK_MARKED;
}

void Responder::send_owed_ack() {
  if (state().ack_owed == 0) return;
  if (state().reads_pending != 0 || !qp_.ports.transmit.offer_ack(qp_.context(), qp_.qpn)) {
    qp_.ports.scheduler.wake(qp_.qpn);
  }
}

/// Drops a UC packet, and with it the rest of its message. The receive is used again.
void Responder::abandon() {
  ++qp_.counters.abandoned_packets;
  state().in_message = 0;
  state().received = 0;
}

void Responder::not_ready(Psn psn) {
  ++qp_.counters.out_of_buffer;
  if (!reliable()) return abandon();
  state().nak_sent = 1;
  owe(psn, protocol::rnr_nak_syndrome(qp_.context().config.min_rnr_timer));
}

sim::Task<> Responder::refuse(Psn psn, NakCode code, CqeSyndrome syndrome) {
  if (!qp_.working()) co_return;
  if (code == NakCode::RemoteAccessError) ++qp_.counters.resp_remote_access_errors;
  const bool own_fault =
      syndrome == CqeSyndrome::LocalLength || syndrome == CqeSyndrome::LocalProtection;
  if (!reliable() && !own_fault) co_return abandon();

  ++qp_.counters.refused_requests;
  qp_.context().config.state = RNIC_QP_ERROR;
  owe(psn, protocol::nak_syndrome(code));
  send_owed_ack();
  if (syndrome == CqeSyndrome::None) co_return qp_.raise(protocol::event_for(code));
  co_await receives_.fail(syndrome);
}

bool Responder::is_valid(const Headers& headers) {
  const protocol::OpcodeTraits& packet = protocol::traits(headers.opcode);
  const rnic_qp_config& config = qp_.context().config;
  if (!protocol::in_sequence(static_cast<Operation>(state().in_message), packet) ||
      !protocol::fits_mtu(packet, headers.payload_length, mtu_of(qp_.context())) ||
      headers.dma_length > protocol::kMaxMessageBytes) {
    return false;
  }
  const auto can_answer = [&](unsigned right) {
    return (config.access & right) != 0 &&
           std::popcount(state().reads_unanswered) < config.max_reads_in;
  };
  switch (packet.operation) {
    case Operation::Send:
      return true;
    case Operation::Write:
      return (config.access & RNIC_ACCESS_REMOTE_WRITE) != 0 &&
             protocol::fits_write(packet, state().received + headers.payload_length,
                                  packet.first ? headers.dma_length : state().write_length);
    case Operation::ReadRequest:
      return can_answer(RNIC_ACCESS_REMOTE_READ);
    case Operation::CompareSwap:
    case Operation::FetchAdd:
      return can_answer(RNIC_ACCESS_REMOTE_ATOMIC) &&
             headers.virtual_address % protocol::kAtomicBytes == 0;
    default:
      return false;
  }
}

/// On UC, the start of a message is accepted whatever its PSN, and a gap ends the one in progress.
void Responder::follow_unreliable(const Headers& headers) {
  const bool gap = headers.psn != Psn(state().expected_psn);
  if (gap) ++qp_.counters.out_of_sequence;
  if (gap || protocol::traits(headers.opcode).first) {
    state().in_message = 0;
    state().received = 0;
  }
  state().expected_psn = headers.psn.value();
}

void Responder::note_established() {
  if (std::exchange(state().established, 1) == 0 && qp_.context().config.state == RNIC_QP_RTR) {
    qp_.raise(protocol::EventType::CommunicationEstablished);
  }
}

sim::Task<> Responder::on_request(const Headers& headers, const sim::Slice& payload) {
  note_established();
  if (!reliable()) follow_unreliable(headers);
  const Psn expected(state().expected_psn);
  const std::int32_t distance = headers.psn.distance_from(expected);
  if (distance == 0) return execute(headers, payload);
  if (distance < 0) return on_duplicate(headers, expected);
  ++qp_.counters.out_of_sequence;
  if (std::exchange(state().nak_sent, 1) == 0) {
    owe(expected, protocol::nak_syndrome(NakCode::PsnSequenceError));
  }
  return sim::Task<>::done();
}

sim::Task<> Responder::on_duplicate(const Headers& headers, Psn expected) {
  ++qp_.counters.duplicate_request;
  const Operation operation = protocol::traits(headers.opcode).operation;
  if (operation != Operation::Send && operation != Operation::Write) {
    co_await replay(headers);
  } else if (headers.ack_request && state().ack_owed == 0) {
    co_await hold_read_table();
    // Soft-RoCE would complete a READ or an atomic, without its data, on an ACK of its PSN.
    if (qp_.working()) owe(latest_needs_answer() ? headers.psn : expected - 1, kAck);
  }
}

sim::Task<> Responder::refuse_invalid(Psn psn) {
  const bool receiving = static_cast<Operation>(state().in_message) == Operation::Send;
  return refuse(psn, NakCode::InvalidRequest,
                receiving ? CqeSyndrome::RemoteInvalidRequest : CqeSyndrome::None);
}

/// The request that is expected next.
sim::Task<> Responder::execute(const Headers& headers, const sim::Slice& payload) {
  const Operation operation = protocol::traits(headers.opcode).operation;
  if (!is_valid(headers)) return refuse_invalid(headers.psn);
  if (operation == Operation::Write) return on_write(headers, payload);
  if (operation == Operation::Send) return on_send(headers, payload);
  return operation == Operation::ReadRequest ? on_read(headers) : on_atomic(headers);
}

/// A SEND or WRITE packet has been executed.
void Responder::accept(const Headers& headers) {
  const protocol::OpcodeTraits& packet = protocol::traits(headers.opcode);
  rnic_responder_state& now = state();
  qp_.counters.payload_bytes += headers.payload_length;
  now.expected_psn = (headers.psn + 1).value();
  now.has_written = 1;
  now.in_message = static_cast<std::uint8_t>(packet.last ? Operation::Unknown : packet.operation);
  now.received = packet.last ? 0 : now.received + headers.payload_length;
  if (packet.last) now.msn = (now.msn + 1) & protocol::kMask24;
  // A NAK that has not left yet is out of date, but it also acknowledged what came before.
  const bool nak_outdated = std::exchange(now.nak_sent, 0) != 0 && now.ack_owed != 0;
  if (headers.ack_request || nak_outdated) owe(headers.psn, kAck);
}

protocol::Cqe Responder::receive_cqe(const Headers& headers) {
  const protocol::OpcodeTraits& packet = protocol::traits(headers.opcode);
  CqeOpcode opcode = CqeOpcode::ResponderSend;
  if (packet.has(protocol::kIeth)) opcode = CqeOpcode::ResponderSendInvalidate;
  if (packet.has(protocol::kImmDt)) opcode = CqeOpcode::ResponderSendImmediate;
  if (packet.operation == Operation::Write) opcode = CqeOpcode::ResponderWriteImmediate;
  return {.opcode = opcode,
          .solicited = headers.solicited,
          .byte_count = state().received + headers.payload_length,
          .immediate = headers.immediate,
          .source_qp = qp_.context().config.destination_qp};
}

sim::Task<> Responder::on_send(const Headers& headers, const sim::Slice& payload) {
  const protocol::OpcodeTraits& packet = protocol::traits(headers.opcode);
  if (packet.first) {
    const bool posted = co_await receives_.claim();
    if (!qp_.working()) co_return;
    if (!posted) co_return not_ready(headers.psn);
  }
  const CqeSyndrome fault = co_await receives_.place(state().received, payload);
  if (fault != CqeSyndrome::None) {
    const NakCode code = fault == CqeSyndrome::LocalLength ? NakCode::InvalidRequest
                                                           : NakCode::RemoteOperationalError;
    co_await refuse(headers.psn, code, fault);
  } else if (packet.has(protocol::kIeth) && qp_.working()) {
    const protocol::KeyChange change{protocol::KeyChange::Kind::Invalidate, headers.immediate};
    const bool changed =
        co_await qp_.memory.change_key(qp_.accessor(RNIC_ACCESS_REMOTE_WRITE), change);
    if (!changed)
      co_await refuse(headers.psn, NakCode::RemoteAccessError, CqeSyndrome::LocalAccess);
  }
  if (!qp_.working()) co_return;

  const protocol::Cqe cqe = receive_cqe(headers);
  accept(headers);
  if (!packet.last) co_return;
  ++qp_.counters.rx_send_requests;
  co_await receives_.complete(cqe);
}

sim::Task<> Responder::on_write(const Headers& headers, const sim::Slice& payload) {
  const protocol::OpcodeTraits& packet = protocol::traits(headers.opcode);
  const bool immediate = packet.has(protocol::kImmDt);
  if (immediate) {
    const bool posted = co_await receives_.claim();
    if (!qp_.working()) co_return;
    if (!posted) co_return not_ready(headers.psn);
  }
  if (packet.first) {
    state().write_address = headers.virtual_address;
    state().write_key = headers.rkey;
    state().write_length = headers.dma_length;
  }
  const protocol::DataSegment range{state().write_length, state().write_key, state().write_address};
  const MemoryPort::Transfer transfer{MemoryPort::Direction::kWrite, state().received, payload};
  const bool placed =
      co_await qp_.memory.move(qp_.accessor(RNIC_ACCESS_REMOTE_WRITE), range, transfer);
  if (!placed) {
    const CqeSyndrome syndrome = immediate ? CqeSyndrome::LocalAccess : CqeSyndrome::None;
    co_await refuse(headers.psn, NakCode::RemoteAccessError, syndrome);
  }
  if (!placed || !qp_.working()) co_return;

  if (packet.last) ++qp_.counters.rx_write_requests;
  if (!immediate) co_return accept(headers);
  const protocol::Cqe cqe = receive_cqe(headers);
  accept(headers);
  co_await receives_.complete(cqe);
}

}  // namespace rnicsim
