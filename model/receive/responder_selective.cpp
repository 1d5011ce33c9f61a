// The responder under selective recovery. A packet that comes early has its payload placed at once;
// all else that it does waits for its turn, and is then done as for any packet. See
// docs/multipath.md.
#include <algorithm>

#include "model/protocol/selective.h"
#include "model/receive/responder.h"

namespace rnicsim {
namespace {

namespace selective = protocol::selective;
using protocol::NakCode;
using protocol::Operation;
using protocol::Psn;

constexpr std::uint8_t kAck = protocol::ack_syndrome(protocol::kNoCreditInformation);
/// Early packets that have nothing left to do are passed this many a cycle.
constexpr std::uint32_t kPassedPerCycle = 16;

bool carries_data(const protocol::OpcodeTraits& packet) {
  return packet.operation == Operation::Send || packet.operation == Operation::Write;
}

/// Whether an early packet needs its headers again in its turn.
bool must_be_held(const protocol::OpcodeTraits& packet) {
  return packet.last && (packet.operation != Operation::Write || packet.has(protocol::kImmDt));
}

}  // namespace

sim::Task<> Responder::on_selective(const Headers& headers, const sim::Slice& payload) {
  note_established();
  rnic_responder_state& now = state();
  const Psn expected(now.expected_psn);
  const bool marked = selective::is_marked(headers);
  now.ack_form = marked ? std::max<std::uint8_t>(now.ack_form, RNIC_ACK_MARKED)
                        : std::uint8_t{RNIC_ACK_STANDARD};
  if (marked != qp_.selective()) {
    ++qp_.counters.recovery_mismatches;
    co_await refuse(expected, NakCode::InvalidRequest);
    co_return;
  }
  const std::int32_t distance = headers.psn.distance_from(expected);
  const Tracker* before = tracker();
  const bool had_gaps = before != nullptr && !before->arrivals.empty();
  const bool duplicate =
      distance < 0 || (had_gaps && in_window(headers.psn) && before->arrivals.has(headers.psn));
  if (selective::is_trimmed(headers)) ++qp_.counters.trimmed_packets;
  if (selective::is_trimmed(headers) && !duplicate) {
    co_return qp_.ports.transmit.offer_trim_nak(qp_.context(), headers.psn);
  }
  // A SACK that is owed could not report both its own packet and one far from it.
  if (now.ack_form == RNIC_ACK_SELECTIVE &&
      selective::sack_start(Psn(now.owed_psn)) != selective::sack_start(headers.psn)) {
    send_owed_ack();
  }

  if (duplicate) ++qp_.counters.duplicate_request;
  if (distance < 0 && !carries_data(protocol::traits(headers.opcode))) {
    co_await replay(headers);
    co_return;
  }
  if (distance == 0) {
    if (!duplicate) co_await execute_in_turn(headers, payload);
    if (had_gaps) co_await catch_up(expected);
  } else if (!duplicate) {
    co_await on_early(headers, payload);
  }
  if (!qp_.working()) co_return;
  if (now.nak_sent != 0) {
    // The NAK may be lost, and with it the news of all before it.
    if (distance < 0 && now.ack_owed == 0) owe(expected - 1, kAck);
  } else if (had_gaps || distance > 0) {
    owe(headers.psn, kAck);
    now.ack_form = RNIC_ACK_SELECTIVE;
  } else if (duplicate) {
    owe(expected - 1, kAck);
  }
}

bool Responder::in_window(Psn psn) {
  return psns_between(Psn(state().expected_psn), psn) < qp_.recovery.params().window_packets;
}

/// How many of the QP's receives come before the one that a SEND takes.
std::uint32_t Responder::receives_before(const Headers& send) {
  return (selective::receive_number(send) - state().rq_consumer) & selective::kReceiveMask;
}

sim::Task<> Responder::execute_in_turn(const Headers& headers, const sim::Slice& payload) {
  rnic_responder_state& now = state();
  const Operation operation = protocol::traits(headers.opcode).operation;
  if (operation == Operation::Write) {
    now.write_address = headers.virtual_address - now.received;
    now.write_key = headers.rkey;
    now.write_length = now.received + headers.dma_length;
  }
  const std::uint64_t offset =
      std::uint64_t{selective::packet_index(headers)} * mtu_of(qp_.context());
  if (operation == Operation::Send && (offset != now.received || receives_before(headers) != 0)) {
    return refuse_invalid(headers.psn);
  }
  return execute(headers, payload);
}

/// Goes on from `from` through the packets that came early.
sim::Task<> Responder::catch_up(Psn from) {
  const sim::Slice placed;
  for (std::uint32_t passed = 1; qp_.working(); ++passed) {
    const Psn psn(state().expected_psn);
    Arrivals& arrivals = tracker()->arrivals;
    if (passed != 1 && psn == from) co_return;  // it lacks a receive
    qp_.recovery.forget(arrivals, from, psns_between(from, psn));
    from = psn;
    if (!arrivals.has(psn)) co_return;

    if (const Headers* held = arrivals.held(psn)) {
      const Headers headers = *held;
      co_await execute_in_turn(headers, placed);
      co_await qp_.engine.cycles(1);
      continue;
    }
    Headers headers;
    headers.opcode = arrivals.at(psn);
    headers.psn = psn;
    const protocol::OpcodeTraits& packet = protocol::traits(headers.opcode);
    if (!protocol::in_sequence(static_cast<Operation>(state().in_message), packet)) {
      co_await refuse_invalid(psn);
      co_return;
    }
    headers.payload_length = packet.last ? 0 : mtu_of(qp_.context());
    accept(headers);
    if (packet.last) ++qp_.counters.rx_write_requests;
    if (passed % kPassedPerCycle == 0) co_await qp_.engine.cycles(1);
  }
}

/// What cannot be taken now makes the requester go back, and is judged in its turn.
sim::Task<> Responder::on_early(const Headers& headers, const sim::Slice& payload) {
  ++qp_.counters.out_of_sequence;
  if (state().nak_sent != 0) co_return;
  const protocol::OpcodeTraits& packet = protocol::traits(headers.opcode);
  const bool held = must_be_held(packet);
  const bool has_room = in_window(headers.psn) && packet.known() &&
                        qp_.recovery.open(qp_.qpn) != nullptr &&
                        (!held || qp_.recovery.reserve_hold());
  bool taken = has_room;
  if (taken && carries_data(packet)) taken = co_await place_early(headers, payload);
  if (taken && qp_.working()) {
    if (carries_data(packet)) ++qp_.counters.placed_out_of_order;
    // The others are counted in their turn.
    if (packet.last && !held) qp_.counters.payload_bytes += payload.length;
    co_return qp_.recovery.add(tracker()->arrivals, headers, held);
  }
  if (has_room && held) qp_.recovery.cancel_hold();
  if (!qp_.working()) co_return;
  state().nak_sent = 1;
  owe(Psn(state().expected_psn), protocol::nak_syndrome(NakCode::PsnSequenceError));
}

sim::Task<bool> Responder::place_early(const Headers& headers, const sim::Slice& payload) {
  const protocol::OpcodeTraits& packet = protocol::traits(headers.opcode);
  const std::uint32_t mtu = mtu_of(qp_.context());
  if (!protocol::fits_mtu(packet, payload.length, mtu)) co_return false;
  if (packet.operation == Operation::Write) {
    if ((qp_.context().config.access & RNIC_ACCESS_REMOTE_WRITE) == 0 ||
        headers.dma_length > protocol::kMaxMessageBytes ||
        !protocol::fits_write(packet, payload.length, headers.dma_length)) {
      co_return false;
    }
    const protocol::DataSegment rest{headers.dma_length, headers.rkey, headers.virtual_address};
    const MemoryPort::Transfer transfer{MemoryPort::Direction::kWrite, 0, payload};
    const bool placed =
        co_await qp_.memory.move(qp_.accessor(RNIC_ACCESS_REMOTE_WRITE), rest, transfer);
    co_return placed;
  }
  const std::uint32_t index = selective::packet_index(headers);
  const std::uint32_t ahead = receives_before(headers);
  // Each message before it has a PSN at least.
  if (packet.first != (index == 0) || index >= protocol::kMaxMessageBytes / mtu ||
      ahead > psns_between(Psn(state().expected_psn), headers.psn)) {
    co_return false;
  }
  const bool posted = co_await receives_.claim_ahead(ahead);
  if (!posted || !qp_.working()) co_return false;
  const protocol::CqeSyndrome fault = co_await receives_.place(index * mtu, payload, ahead);
  co_return fault == protocol::CqeSyndrome::None;
}

/// Queues the responses that a repeated request asks for, without disturbing those of its READ that
/// are still to be sent. False if there is no room.
bool Responder::repair(const rnic_read_entry& entry, bool pending, std::uint32_t index,
                       std::uint32_t packets) {
  const std::uint32_t end = std::min(index + packets, pending ? entry.next_packet : UINT32_MAX);
  if (index >= end) return true;
  Tracker* tracker = qp_.recovery.open(qp_.qpn);
  if (tracker == nullptr) return false;
  sim::Ring<Tracker::Repair>& repairs = tracker->repairs;
  if (!repairs.empty() && repairs.back().read.first_psn == entry.first_psn &&
      repairs.back().read.next_packet <= index && index <= repairs.back().end) {
    repairs.back().end = std::max(repairs.back().end, end);
    return true;
  }
  if (repairs.size() == Tracker::kRepairs) return false;
  repairs.push({entry, end}).read.next_packet = index;
  qp_.ports.scheduler.wake(qp_.qpn);
  return true;
}

}  // namespace rnicsim
