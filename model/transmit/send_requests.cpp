// A send engine as requester: from a WQE to its packets.
#include "model/functions/virtual_ports.h"
#include "model/protocol/rc_segments.h"
#include "model/protocol/selective.h"
#include "model/scheduler/qp_view.h"
#include "model/transmit/transmitter.h"

namespace rnicsim {

using protocol::Operation;
using protocol::Psn;
using protocol::psns_between;

void SendEngine::address_datagram(protocol::PacketHeaders& headers) {
  const protocol::AddressVector to = wqe_->address();
  const PortTables& port = tables_of(*unit_.port_, function_);
  const PortTables::Address& from = port.addresses[to.source_index];
  headers.encapsulation = static_cast<protocol::Encapsulation>(from.encapsulation);
  headers.destination_mac = to.mac;
  headers.source_mac = port.mac;
  headers.has_vlan = from.has_vlan;
  headers.vlan_tci = from.has_vlan ? protocol::vlan_tci(to.service_level, from.vlan_id) : 0;
  headers.destination_gid = to.gid;
  headers.source_gid = from.gid;
  headers.traffic_class = to.traffic_class;
  headers.hop_limit = to.hop_limit;
  headers.flow_label = to.flow_label;
  headers.udp_source_port = to.udp_source_port;
  headers.destination_qp = to.destination_qp;
  headers.qkey = (to.qkey & protocol::kOwnQkey) != 0 ? qp().config.qkey : to.qkey;
  headers.source_qp =
      function_ == 0 ? qpn_ : (*unit_.port_->virtual_ports)[function_].on_wire(qpn_);
}

/// Describes packet `index` of the WQE, and returns the PSNs that it uses.
std::uint32_t SendEngine::describe_request(OutgoingPacket& packet, const protocol::SendWqe& wqe,
                                           WqePlace place, std::uint32_t index) {
  const rnic_qp_context& context = qp();
  const std::uint32_t mtu = mtu_of(context);
  const protocol::Segment segment = protocol::segment_of(wqe.length(), mtu, index);
  protocol::PacketHeaders& headers = packet.headers;
  headers.opcode =
      protocol::request_opcode(transport_of(context), wqe.opcode(), segment.first, segment.last);
  headers.psn = place.psn + index;
  if (context.config.transport == RNIC_TRANSPORT_UD) address_datagram(headers);
  packet.plain = context.config.transport == RNIC_TRANSPORT_ETHERNET;
  if (packet.plain && function_ != 0) headers.source_mac = tables_of(*unit_.port_, function_).mac;
  packet.report_sent = segment.last && !is_reliable(context);
  packet.on_failure = event(QpEvent::Kind::kRequestFailed);
  packet.on_failure.wqe = place.position;
  packet.on_failure.psn = headers.psn;

  const protocol::OpcodeTraits& kind = protocol::traits(headers.opcode);
  if (kind.has(protocol::kReth | protocol::kAtomicEth)) {
    // A READ that is sent again asks only for what is missing.
    headers.virtual_address = wqe.remote_address() + segment.offset;
    headers.rkey = wqe.rkey();
    headers.dma_length = kind.has(protocol::kReth) ? wqe.length() - segment.offset : 0;
    headers.swap_add = wqe.swap_add();
    headers.compare = wqe.compare();
  }
  if (protocol::returns_data(wqe.opcode())) {
    headers.ack_request = true;
    return protocol::psns_of(wqe, mtu) - index;
  }
  headers.payload_length = segment.length;
  headers.ack_request =
      is_reliable(context) && (segment.last || unit_.ports_.dcqcn.wants_acks() ||
                               (index + 1) % unit_.params_.ack_request_packets == 0);
  headers.solicited = segment.last && wqe.solicited() &&
                      (kind.operation == Operation::Send || kind.has(protocol::kImmDt));
  if (kind.has(protocol::kImmDt | protocol::kIeth)) headers.immediate = wqe.immediate();
  return 1;
}

/// Adds what lets the responder place the packet whenever it comes.
void SendEngine::describe_selective(protocol::PacketHeaders& headers, const protocol::SendWqe& wqe,
                                    WqePlace place, std::uint32_t index) {
  if (protocol::operation_of(wqe.opcode()) == Operation::Write) {
    const std::uint32_t offset = index * mtu_of(qp());
    headers.virtual_address = wqe.remote_address() + offset;
    headers.rkey = wqe.rkey();
    headers.dma_length = wqe.length() - offset;
  }
  // A full window must hold packets that ask for an ACK.
  if ((headers.psn.value() & (recovery_.params().window_packets / 4 - 1)) == 0) {
    headers.ack_request = true;
  }
  protocol::selective::encode_request(headers, index, place.receive);
}

sim::Task<> SendEngine::send_request() {
  TransmitQueue& queue = unit_.ports_.queue;
  const rnic_requester_state& state = qp().requester;
  const std::uint32_t index = psns_between(Psn(state.next_wqe_psn), Psn(state.next_psn));
  OutgoingPacket& packet = queue.make(qp());
  const WqePlace place{state.next_wqe, state.next_receive, Psn(state.next_wqe_psn)};
  const std::uint32_t psns = describe_request(packet, *wqe_, place, index);
  const bool last = protocol::traits(packet.headers.opcode).last;
  if (index == 0) unit_.on_message(qp(), *wqe_, packet.headers);
  recovery_.spray(packet.headers);
  if (recovery_.serves(qp())) describe_selective(packet.headers, *wqe_, place, index);

  sim::CreditPool& buffer = charge(packet);
  co_await take("room in the transmit buffer", buffer, packet.credits);
  bool allowed = true;
  if (packet.headers.payload_length != 0 && !rewound()) {
    packet.payload = unit_.buffers().packet(packet.headers.payload_length);
    const MemoryPort::Transfer transfer{MemoryPort::Direction::kRead, index * mtu_of(qp()),
                                        packet.payload, &packet.payload_read};
    allowed = co_await memory_.move(accessor(0), *wqe_, transfer);
  } else if (protocol::returns_data(wqe_->opcode()) && !rewound()) {
    // An atomic whose result has nowhere to go must not be executed.
    allowed = co_await memory_.check(accessor(RNIC_ACCESS_LOCAL_WRITE), *wqe_);
  }

  const bool wanted = !rewound() && may_start_packet();
  if (wanted && allowed) commit_request(packet.headers, psns, last);
  if (wanted && !allowed) fail_wqe(state.next_wqe, protocol::CqeSyndrome::LocalProtection);
  packet.discard = !wanted || !allowed;
  queue.push(packet);
}

void SendEngine::commit_request(const protocol::PacketHeaders& headers, std::uint32_t psns,
                                bool last) {
  rnic_requester_state& state = qp().requester;
  const Psn unacked(state.unacked_psn);
  const Psn next = headers.psn + psns;
  ++unit_.requests_;
  if (unit_.ports_.dcqcn.wants_acks()) {
    Delivery(qp()).note_request(protocol::wire_bytes(protocol::frame_bytes(headers)));
  }
  if (psns_between(unacked, next) > psns_between(unacked, Psn(state.unsent_psn))) {
    state.unsent_psn = next.value();
  } else {
    ++unit_.resent_;
  }
  state.next_psn = next.value();
  if (headers.ack_request) {
    state.asked_psn = (next - 1).value();
    if (std::exchange(state.response_owed, 1) == 0) {
      unit_.ports_.queue.supervisor().start_ack_timer(qpn_, qp());
    }
  }
  if (protocol::returns_data(wqe_->opcode())) ++state.reads_in_flight;
  if (last) finish_wqe();
}

}  // namespace rnicsim
