#include "model/receive/datagrams.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "model/functions/virtual_ports.h"

namespace rnicsim {
namespace {

using protocol::CqeSyndrome;
using protocol::Encapsulation;

protocol::NetworkHeader network_header(Encapsulation encapsulation) {
  if (encapsulation == Encapsulation::V1) return protocol::NetworkHeader::Grh;
  return encapsulation == Encapsulation::V2Ipv4 ? protocol::NetworkHeader::Ipv4
                                                : protocol::NetworkHeader::Ipv6;
}

/// What comes before a datagram's payload: the GRH or IPv6 header, or zeros and the IPv4 header.
void write_network_header(const protocol::PacketHeaders& headers, std::uint8_t* out) {
  std::array<std::uint8_t, protocol::kMaxHeaderBytes> frame{};
  protocol::write_headers(headers, frame.data());
  const std::uint32_t bytes = headers.encapsulation == Encapsulation::V2Ipv4
                                  ? protocol::kIpv4HeaderBytes
                                  : protocol::kIpv6HeaderBytes;
  std::memset(out, 0, protocol::kUdHeaderBytes - bytes);
  std::memcpy(out + protocol::kUdHeaderBytes - bytes,
              frame.data() + protocol::network_offset(headers.has_vlan), bytes);
}

}  // namespace

bool Datagrams::is_for_us(const protocol::PacketHeaders& headers) const {
  const PortTables& port = tables_of(*qp_.ports.port, qp_.function);
  const auto is_destination = [&](const PortTables::Address& address) {
    return address.valid && address.gid == headers.destination_gid &&
           address.encapsulation == static_cast<std::uint8_t>(headers.encapsulation) &&
           (address.has_vlan ? address.vlan_id : 0) == (headers.vlan_tci & 0xFFFU);
  };
  return protocol::pkeys_match(headers.pkey, qp_.line.read<rnic_qp_context>().config.pkey) &&
         (headers.destination_qp == protocol::kMulticastQpn ||
          (headers.destination_mac == port.mac &&
           std::any_of(port.addresses.begin(), port.addresses.end(), is_destination)));
}

sim::Task<> Datagrams::on_datagram(const protocol::PacketHeaders& headers,
                                   const sim::Slice& payload) {
  if (headers.qkey != qp_.context().config.qkey) {
    ++qp_.counters.qkey_violations;
    co_return;
  }
  if (payload.length > mtu_of(qp_.context())) {
    ++qp_.counters.dropped_packets;
    co_return;
  }
  const sim::Slice message =
      qp_.engine.block().buffers().slice(protocol::kUdHeaderBytes + payload.length);
  write_network_header(headers, message.data());
  std::copy(payload.bytes().begin(), payload.bytes().end(),
            message.data() + protocol::kUdHeaderBytes);

  protocol::Cqe cqe{.opcode = protocol::traits(headers.opcode).has(protocol::kImmDt)
                                  ? protocol::CqeOpcode::ResponderSendImmediate
                                  : protocol::CqeOpcode::ResponderSend,
                    .solicited = headers.solicited,
                    .immediate = headers.immediate,
                    .source_qp = headers.source_qp};
  cqe.has_grh = true;
  cqe.network = network_header(headers.encapsulation);
  co_await deliver(message, cqe);
}

sim::Task<> Datagrams::on_frame(const sim::Slice& frame) {
  return deliver(frame, {.opcode = protocol::CqeOpcode::ResponderSend});
}

sim::Task<> Datagrams::deliver(const sim::Slice& message, protocol::Cqe cqe) {
  const bool posted = co_await receives_.claim();
  if (!qp_.working()) co_return;
  if (!posted) {
    ++qp_.counters.out_of_buffer;
    co_return;
  }
  const CqeSyndrome fault = co_await receives_.place(0, message);
  if (!qp_.working()) co_return;
  if (fault == CqeSyndrome::None) {
    ++qp_.counters.rx_send_requests;
    qp_.counters.payload_bytes += message.length;
    cqe.byte_count = message.length;
    co_await receives_.complete(cqe);
    co_return;
  }
  // Anyone can send a datagram that is too long, so that alone must not end the QP.
  if (fault != CqeSyndrome::LocalLength) qp_.context().config.state = RNIC_QP_ERROR;
  co_await receives_.fail(fault);
}

}  // namespace rnicsim
