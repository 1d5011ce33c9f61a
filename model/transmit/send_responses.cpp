// A send engine as responder: answers to READs and atomics, and the ACKs that wait behind them.
#include <algorithm>
#include <bit>

#include "model/protocol/rc_segments.h"
#include "model/protocol/selective.h"
#include "model/scheduler/qp_view.h"
#include "model/transmit/transmitter.h"

namespace rnicsim {

bool SendEngine::owes_response() {
  const rnic_responder_state& state = qp().responder;
  // In error, only the NAK that says why is still owed, and with it the responses before it.
  if (qp().config.state == RNIC_QP_ERROR) return state.ack_owed != 0;
  return state.ack_owed != 0 || state.reads_pending != 0;
}

sim::Task<> SendEngine::send_ack() {
  TransmitQueue& queue = unit_.ports_.queue;
  OutgoingPacket& packet = queue.make(qp());
  sim::CreditPool& buffer = queue.buffer_for(packet);
  co_await take("room in the transmit buffer", buffer, packet.credits);
  packet.discard = qp().config.generation != generation_ || qp().responder.ack_owed == 0 ||
                   qp().responder.reads_pending != 0;
  if (packet.discard) {
    queue.push(packet);
    co_return;
  }
  queue.describe_owed_ack(qp(), qpn_, packet);
  qp().responder.response_ticket = queue.push(packet);
}

void SendEngine::describe_response(OutgoingPacket& packet, const rnic_read_entry& read, bool first,
                                   protocol::Segment segment) {
  protocol::PacketHeaders& headers = packet.headers;
  headers.opcode = protocol::opcode_for(protocol::Transport::Rc, protocol::Operation::ReadResponse,
                                        first, segment.last);
  headers.psn = protocol::Psn(read.first_psn) + read.next_packet;
  headers.payload_length = segment.length;
  if (read.atomic != 0) {
    headers.opcode = protocol::Opcode::RcAtomicAcknowledge;
    headers.original_value = read.address;
  }
  if (protocol::traits(headers.opcode).has(protocol::kAeth)) {
    headers.syndrome = protocol::ack_syndrome(protocol::kNoCreditInformation);
    headers.msn = read.msn;
  }
  packet.on_failure = event(QpEvent::Kind::kResponseFailed);
  packet.on_failure.psn = headers.psn;
  if (recovery_.serves(qp())) headers.bth_reserved7 = protocol::selective::kMark;
}

sim::Task<> SendEngine::send_response() {
  if (!reads_.holds({function_, qpn_})) {
    unit_.ports_.read_tables.acquire(reads_, function_, qpn_);
    co_await finish("a table of READs", reads_.ready());
    reads_.ready().take_failure();  // its entries are then not valid
    next_packet_ = now();
    responded_last_ = false;
    co_return;
  }
  rnic_responder_state& state = qp().responder;
  const unsigned slot =
      (state.next_read + std::countr_zero(std::rotr(state.reads_pending, state.next_read))) %
      RNIC_MAX_READS;
  rnic_read_entry& entry = reads_.modify<rnic_read_table>().entries[slot];
  const rnic_read_entry read = entry;
  const protocol::Segment segment = protocol::segment_of(read.end, mtu_of(qp()), read.next_packet);

  TransmitQueue& queue = unit_.ports_.queue;
  OutgoingPacket& packet = queue.make(qp());
  describe_response(packet, read, read.starting != 0, segment);
  recovery_.spray(packet.headers);

  // The entry moves on now, so that a duplicate READ that comes meanwhile can move it back.
  entry.starting = 0;
  ++entry.next_packet;
  const Accessor who = accessor(RNIC_ACCESS_REMOTE_READ);
  const protocol::DataSegment range{read.length, read.key, read.address};
  sim::CreditPool& buffer = charge(packet);
  co_await take("room in the transmit buffer", buffer, packet.credits);
  bool readable = read.valid != 0 && qp().config.generation == generation_;
  if (readable && segment.length != 0) {
    packet.payload = unit_.buffers().packet(segment.length);
    const MemoryPort::Transfer transfer{MemoryPort::Direction::kRead, segment.offset,
                                        packet.payload, &packet.payload_read};
    readable = co_await memory_.move(who, range, transfer);
  }

  packet.discard = !readable || qp().config.generation != generation_;
  const std::uint32_t ticket = queue.push(packet);
  if (qp().config.generation != generation_) co_return;
  const bool same_entry = entry.first_psn == read.first_psn;
  if (read.valid == 0) {
    // The table is lost, and the NIC is about to stop. There is no PSN that a NAK could name.
    state.reads_pending = 0;
    state.ack_owed = 0;
    co_return;
  }
  if (!readable) {
    if (same_entry) refuse_response(slot, protocol::Psn(read.first_psn) + read.next_packet);
    co_return;
  }
  ++unit_.responses_;
  state.response_ticket = ticket;
  if (segment.last && same_entry) {
    if (read.end == read.length) state.reads_unanswered &= ~(1U << slot);
    if (entry.starting == 0) state.reads_pending &= ~(1U << slot);
  }
}

/// The key of a READ was revoked after the READ was accepted.
void SendEngine::refuse_response(unsigned slot, protocol::Psn psn) {
  rnic_responder_state& state = qp().responder;
  if ((state.reads_unanswered & (1U << slot)) == 0) {
    // Only a duplicate, perhaps of a READ that finished long ago: no fault of the requester's.
    state.reads_pending &= ~(1U << slot);
    return;
  }
  state.reads_pending = 0;
  if (qp().config.state == RNIC_QP_ERROR) {
    // The NAK that waits behind this response would name a PSN that the requester never reaches.
    state.ack_form = std::min<std::uint8_t>(state.ack_form, RNIC_ACK_MARKED);
    state.owed_psn = psn.value();
    state.owed_syndrome = protocol::nak_syndrome(protocol::NakCode::RemoteAccessError);
    return;
  }
  state.ack_owed = 0;
  QpEvent refused = event(QpEvent::Kind::kResponseRefused);
  refused.psn = psn;
  unit_.ports_.queue.supervisor().post(refused);
}

}  // namespace rnicsim
