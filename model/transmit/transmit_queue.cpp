#include "model/transmit/transmit_queue.h"

#include <bit>
#include <cstring>

#include "model/functions/virtual_ports.h"
#include "model/protocol/selective.h"
#include "model/scheduler/qp_view.h"

namespace rnicsim {
namespace {

namespace selective = protocol::selective;
using protocol::kPriorities;

/// The buffer is made of cells, and a packet's descriptor takes one more.
constexpr std::uint32_t kCellBytes = 64;

/// A whole frame has a source in its `headers` only if it is a VF's, which is not trusted.
bool is_forged(const OutgoingPacket& packet) {
  return packet.plain && !packet.discard && packet.headers.source_mac != protocol::MacAddress{} &&
         !vf_may_send(packet.payload.bytes(), packet.headers.source_mac);
}

}  // namespace

TransmitQueue::Lane::Lane(Block& block, const TransmitParams& params, unsigned priority)
    : buffer(block, block.clock(), "buffer bytes of priority " + std::to_string(priority),
             params.buffer_bytes) {}

TransmitQueue::TransmitQueue(const sc_core::sc_module_name& name, sim::Clock& clock,
                             const TransmitParams& params, const Ports& ports)
    : Block(name, clock, sim::Phase::kLate),
      control_limit_(params.control_packets),
      beat_bytes_(ports.payload.width()),
      mac_(ports.mac),
      arbiter_(weights()),
      dcqcn_(ports.dcqcn),
      headers_(ports.headers),
      payload_(ports.payload),
      plain_(ports.plain),
      recovery_(*this, params.recovery) {
  ports.headers.connect_writer(*this);
  ports.payload.connect_writer(*this);
  ports.plain.connect_writer(*this);
  for (unsigned priority = 0; priority < kPriorities; ++priority) {
    lanes_.emplace_back(*this, params, priority);
  }
}

OutgoingPacket& TransmitQueue::make(const rnic_qp_context& qp) {
  OutgoingPacket& packet = packets_.get();
  address_packet(qp, packet.headers);
  packet.credits = 0;
  packet.on_failure.generation = qp.config.generation;
  packet.lane = static_cast<std::uint8_t>(protocol::priority_of(packet.headers));
  if (!dcqcn_.ecn_capable(packet.lane)) packet.headers.traffic_class &= ~protocol::kEcnMask;
  packet.plain = packet.report_sent = packet.discard = false;
  return packet;
}

sim::CreditPool& TransmitQueue::buffer_for(OutgoingPacket& packet) {
  packet.credits = (sim::ceil_div(packet.headers.payload_length, kCellBytes) + 1) * kCellBytes;
  return lanes_[packet.lane].buffer;
}

void TransmitQueue::note_queued(unsigned priority, OutgoingPacket& packet) {
  occupied_ |= 1U << priority;
  // A packet is visible from the next cycle, whatever else wakes this block in this one.
  packet.payload_read.add();
  packet.payload_read.finish(now() + 1);
  const Lane& lane = lanes_[priority];
  const auto is_head = [&](const auto& ring) { return !ring.empty() && ring.front() == &packet; };
  if (is_head(lane.data) || is_head(lane.control)) packet.payload_read.done(*this);
}

std::uint32_t TransmitQueue::push(OutgoingPacket& packet) {
  Lane& lane = lanes_[packet.lane];
  lane.data.push(&packet);
  lane.queued_bytes += packet.credits;
  note_queued(packet.lane, packet);
  return lane.data_left + static_cast<std::uint32_t>(lane.data.size());
}

void TransmitQueue::describe_owed_ack(rnic_qp_context& qp, std::uint32_t qpn,
                                      OutgoingPacket& packet) {
  packet.headers.opcode = protocol::Opcode::RcAcknowledge;
  packet.headers.psn = protocol::Psn(qp.responder.owed_psn);
  packet.headers.syndrome = qp.responder.owed_syndrome;
  packet.headers.msn = qp.responder.msn;
  packet.headers.becn = Delivery(qp).take_mark();
  qp.responder.ack_owed = 0;
  if (qp.responder.ack_form == RNIC_ACK_STANDARD) return;
  packet.headers.bth_reserved7 = selective::kMark;
  if (std::exchange(qp.responder.ack_form, RNIC_ACK_MARKED) != RNIC_ACK_SELECTIVE) return;
  // Nearly every sprayed packet draws a SACK, and on one path they would make it the slowest.
  recovery_.spray(packet.headers);
  const protocol::Psn expected(qp.responder.expected_psn);
  const protocol::Psn cause = std::exchange(packet.headers.psn, expected - 1);
  const Tracker* tracker = recovery_.find(qpn);
  selective::encode_sack(
      packet.headers, cause,
      tracker != nullptr ? tracker->arrivals.bitmap(selective::sack_start(cause), expected) : 0);
}

void TransmitQueue::offer_trim_nak(const rnic_qp_context& qp, protocol::Psn psn) {
  const unsigned priority = priority_of(qp.path);
  Lane& lane = lanes_[priority];
  if (lane.control_packets == control_limit_) {
    ++control_full_;
    return;
  }
  ++lane.control_packets;
  OutgoingPacket& packet = make(qp);
  packet.headers.opcode = protocol::Opcode::RcAcknowledge;
  packet.headers.bth_reserved7 = selective::kMark | selective::kTrimNotice;
  packet.headers.psn = psn;
  packet.headers.syndrome = protocol::nak_syndrome(protocol::NakCode::PsnSequenceError);
  lane.control.push(&packet);
  note_queued(priority, packet);
}

bool TransmitQueue::offer_ack(rnic_qp_context& qp, std::uint32_t qpn) {
  const unsigned priority = priority_of(qp.path);
  Lane& lane = lanes_[priority];
  if (lane.control_packets == control_limit_) {
    ++control_full_;
    return false;
  }
  ++lane.control_packets;
  OutgoingPacket& packet = make(qp);
  describe_owed_ack(qp, qpn, packet);
  if (qp.responder.response_ticket - lane.data_left - 1 < lane.data.size()) {
    qp.responder.response_ticket = push(packet);
  } else {
    lane.control.push(&packet);
    note_queued(priority, packet);
  }
  return true;
}

bool TransmitQueue::offer_cnp(const rnic_qp_context& qp) {
  OutgoingPacket& packet = make(qp);
  protocol::PacketHeaders& headers = packet.headers;
  protocol::make_cnp(headers, qp.config.destination_qp);
  headers.traffic_class = dcqcn_.cnp_traffic_class();
  if (dcqcn_.cnp_priority() != DcqcnParams::kFlowPriority) {
    headers.vlan_tci = (headers.vlan_tci & 0x1FFFU) | (dcqcn_.cnp_priority() << 13U);
  }

  const unsigned priority = protocol::priority_of(headers);
  Lane& lane = lanes_[priority];
  if (lane.control_packets == control_limit_) {
    ++control_full_;
    packets_.put(packet);
    return false;
  }
  ++lane.control_packets;
  packet.payload = buffers().packet(headers.payload_length);
  std::memset(packet.payload.data(), 0, packet.payload.length);
  lane.control.push(&packet);
  note_queued(priority, packet);
  return true;
}

void TransmitQueue::remove_front(unsigned priority, sim::Ring<OutgoingPacket*>& ring) {
  Lane& lane = lanes_[priority];
  OutgoingPacket& packet = *ring.pop();
  if (&ring == &lane.data) ++lane.data_left;
  if (packet.credits == 0) {
    --lane.control_packets;
  } else {
    lane.buffer.give(packet.credits, now() + 1);
    lane.queued_bytes -= packet.credits;
  }
  packet.payload = {};
  packets_.put(packet);
  if (lane.control.empty() && lane.data.empty()) occupied_ &= ~(1U << priority);
}

sim::Ring<OutgoingPacket*>* TransmitQueue::ready_ring(unsigned priority) {
  Lane& lane = lanes_[priority];
  if (!lane.control.empty() && lane.control.front()->payload_read.done(*this)) return &lane.control;
  if (!lane.data.empty() && lane.data.front()->payload_read.done(*this)) return &lane.data;
  return nullptr;
}

bool TransmitQueue::send(OutgoingPacket& packet) {
  protocol::PacketHeaders& headers = packet.headers;
  const std::uint32_t bytes = protocol::frame_bytes(headers);
  const unsigned priority = protocol::priority_of(headers);
  if (!mac_.transmit_credits(priority).take(*this, Mac::credits_for(bytes))) return false;
  arbiter_.charge(packet.credits != 0 ? packet.lane : priority, protocol::wire_bytes(bytes));
  // Packets that piled up on the way to the MAC would hold its credits, and so even out the shares.
  if (arbiter_.shared() != 0)
    next_start_ = now() + sim::ceil_div(sealed_length(bytes), beat_bytes_);
  if (headers.encapsulation == protocol::Encapsulation::V2Ipv4) headers.ipv4_id = ++ipv4_id_;
  if (packet.payload.length != 0) payload_.start(std::move(packet.payload), now());
  payload_.advance();
  headers_.write(now(), headers);
  if (headers.ack_request && dcqcn_.wants_acks()) {
    const QpEvent& sender = packet.on_failure;
    dcqcn_.departures().note({sender.qpn, sender.generation, headers.psn.value()}, now());
  }
  return true;
}

bool TransmitQueue::send_plain(OutgoingPacket& packet) {
  if (!plain_.advance()) return false;
  if (plain_.end() > now()) {
    wake_at(plain_.end());
    return false;
  }
  sim::CreditPool& cells = mac_.transmit_credits(protocol::frame_priority(packet.payload.bytes()));
  if (!cells.take(*this, Mac::credits_for(packet.payload.length))) return false;
  arbiter_.charge(packet.lane, protocol::wire_bytes(packet.payload.length));
  plain_.start(std::move(packet.payload), now());
  plain_.advance();
  return true;
}

bool TransmitQueue::serve(unsigned priority) {
  sim::Ring<OutgoingPacket*>* ring = ready_ring(priority);
  if (ring == nullptr) return false;
  OutgoingPacket& packet = *ring->front();
  const std::uint32_t generation = packet.on_failure.generation;
  if (!read_failures_.empty() && read_failures_.hold_back(generation, packet.headers))
    packet.discard = true;
  if ((packet.payload_read.take_failure() || is_forged(packet)) &&
      !std::exchange(packet.discard, true)) {
    read_failures_.note(generation, packet.headers);
    supervisor_->post(packet.on_failure);
  }
  if (packet.discard) {
    ++discarded_;
  } else if (packet.plain ? send_plain(packet) : send(packet)) {
    ++sent_;
    if (packet.report_sent) {
      packet.on_failure.kind = QpEvent::Kind::kSent;
      supervisor_->post(packet.on_failure);
    }
  } else {
    return false;
  }
  next_start_ = std::max(next_start_, now() + 1);
  remove_front(priority, *ring);
  return true;
}

/// Waiting for it fills the other priorities' buffers, which leaves it its share of the PCIe link.
bool TransmitQueue::keeps_its_turn(unsigned priority) {
  const Lane& lane = lanes_[priority];
  return (arbiter_.shared() & priority_bit(priority)) != 0 &&
         lane.queued_bytes > lane.buffer.capacity() / 2 && ready_ring(priority) == nullptr;
}

bool TransmitQueue::serve_one() {
  bool control_only = false;
  for (unsigned left = occupied_; left != 0;) {
    const unsigned priority = arbiter_.pick(left);
    left &= ~priority_bit(priority);
    if (control_only && lanes_[priority].control.empty()) continue;
    if (serve(priority)) return true;
    control_only = control_only || keeps_its_turn(priority);
  }
  return false;
}

void TransmitQueue::step() {
  plain_.advance();
  while (payload_.advance() && occupied_ != 0) {
    const sim::Run start = headers_.room(std::max(next_start_, payload_.end()), 1);
    if (!start) return;
    if (start.first > now()) {
      // Only a packet whose payload is in needs the wake-up; the others bring their own.
      for (unsigned left = occupied_; left != 0; left &= left - 1) {
        if (ready_ring(std::countr_zero(left)) != nullptr) return wake_at(start.first);
      }
      return;
    }
    if (!serve_one()) return;
  }
}

void TransmitQueue::report(sim::Report& report) const {
  for (unsigned priority = 0; priority < kPriorities; ++priority) {
    const Lane& lane = lanes_[priority];
    if (lane.data.empty() && lane.control.empty()) continue;
    const bool reading = lane.control.empty() && lane.data.front()->payload_read.pending();
    report.waits_for((reading ? "payload from host memory" : "room in the builder or the MAC") +
                     (" for " + std::to_string(lane.data.size() + lane.control.size())) +
                     " packets of priority " + std::to_string(priority));
  }
}

}  // namespace rnicsim
