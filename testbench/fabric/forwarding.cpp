#include "testbench/fabric/forwarding.h"

#include <algorithm>

#include "model/protocol/icrc.h"
#include "model/protocol/link_layer.h"
#include "model/protocol/selective.h"
#include "model/sim/random.h"

namespace rnicsim::testbench {
namespace {

using protocol::Bytes;
using protocol::load_be16;
using protocol::load_be32;

constexpr std::uint8_t kIpProtocolTcp = 6;
constexpr std::size_t kIpv4Ttl = 8;
constexpr std::size_t kIpv4Checksum = 10;
constexpr std::size_t kIpv6HopLimit = 7;

static_assert(protocol::kMaxHeaderBytes + protocol::kIcrcBytes <= kMostTrimmedBytes);

std::uint16_t header_sum(Bytes header) {
  std::uint64_t sum = 0;
  for (std::size_t at = 0; at < header.size(); at += 4) sum += load_be32(&header[at]);
  return protocol::fold_checksum(sum);
}

std::size_t ipv4_header_bytes(Bytes ip) { return std::size_t{ip[0] & 0xFU} * 4; }

std::uint64_t hash_flow(Bytes addresses, std::uint8_t next, Bytes transport) {
  std::uint64_t hash = next;
  for (std::size_t at = 0; at < addresses.size(); at += 4) {
    hash = sim::mix(hash + load_be32(&addresses[at]));
  }
  const bool has_ports =
      (next == protocol::kIpProtocolUdp || next == kIpProtocolTcp) && transport.size() >= 4;
  return sim::mix(hash + (has_ports ? load_be32(transport.data()) : 0));
}

}  // namespace

std::optional<IpHeader> read_ip(Bytes frame) {
  const protocol::LinkLayer link = protocol::read_link_layer(frame);
  const Bytes ip = link.network;
  if (link.ether_type == protocol::kEtherTypeIpv6 && ip.size() >= protocol::kIpv6HeaderBytes) {
    IpHeader header{.flow = hash_flow(ip.subspan(8, 32), ip[6], ip.subspan(40)),
                    .hop_limit = ip[kIpv6HopLimit]};
    std::copy_n(&ip[24], header.destination.size(), header.destination.begin());
    return header;
  }
  if (link.ether_type != protocol::kEtherTypeIpv4 || ip.empty()) return std::nullopt;
  const std::size_t length = ipv4_header_bytes(ip);
  if (length < protocol::kIpv4HeaderBytes || length > ip.size()) return std::nullopt;
  if (header_sum(ip.first(length)) != 0xFFFF) return std::nullopt;
  return IpHeader{protocol::ipv4_gid(load_be32(&ip[16])),
                  hash_flow(ip.subspan(12, 8), ip[9], ip.subspan(length)), ip[kIpv4Ttl]};
}

unsigned classify(Bytes frame, SwitchParams::Trust trust) {
  if (trust == SwitchParams::Trust::kAuto) return protocol::frame_priority(frame);
  const protocol::LinkLayer link = protocol::read_link_layer(frame);
  if (trust == SwitchParams::Trust::kVlan) {
    return link.has_vlan ? protocol::frame_priority(frame) : 0;
  }
  if (!protocol::may_carry_roce(link.ether_type) || link.network.size() < 2) return 0;
  const unsigned shift = link.ether_type == protocol::kEtherTypeIpv4 ? 5 : 9;
  return (unsigned{load_be16(link.network.data())} >> shift) & 7U;
}

std::uint32_t network_length(Bytes frame) {
  return static_cast<std::uint32_t>(protocol::read_link_layer(frame).network.size());
}

void rewrite_for_hop(protocol::MutableBytes frame, const protocol::MacAddress& source,
                     const protocol::MacAddress& destination) {
  std::ranges::copy(destination, frame.data());
  std::ranges::copy(source, frame.data() + destination.size());
  const protocol::LinkLayer link = protocol::read_link_layer(frame);
  std::uint8_t* ip = &frame[protocol::network_offset(link.has_vlan)];
  if (link.ether_type == protocol::kEtherTypeIpv6) {
    --ip[kIpv6HopLimit];
    return;
  }
  --ip[kIpv4Ttl];
  protocol::store_be16(ip + kIpv4Checksum, 0);
  protocol::store_be16(ip + kIpv4Checksum,
                       header_sum(link.network.first(ipv4_header_bytes(link.network))) ^ 0xFFFFU);
}

std::uint32_t trim_packet(Bytes frame, unsigned dscp, std::uint8_t* out) {
  const protocol::ParsedFrame parsed = protocol::parse_frame(frame);
  protocol::PacketHeaders headers = parsed.headers;
  if (!parsed.ok() || headers.encapsulation == protocol::Encapsulation::V1 ||
      headers.payload_length == 0) {
    return 0;
  }
  headers.payload_length = 0;
  headers.traffic_class =
      static_cast<std::uint8_t>(dscp << 2U | (headers.traffic_class & protocol::kEcnMask));
  headers.vlan_tci = protocol::vlan_tci(dscp >> 3U, headers.vlan_tci);
  const bool expected = protocol::selective::is_marked(headers);
  if (expected) headers.bth_reserved6 |= protocol::selective::kTrimmed;
  std::fill_n(out, kMostTrimmedBytes, 0);
  const std::uint32_t length = protocol::write_headers(headers, out);
  // Inverted, so that a NIC which knows nothing of trimming cannot take it for an empty message.
  const std::uint32_t icrc = protocol::compute_icrc(Bytes(out, length));
  protocol::store_le32(out + length, expected ? icrc : ~icrc);
  return std::max(length + protocol::kIcrcBytes, protocol::kMinFrameBytes);
}

}  // namespace rnicsim::testbench
