#include "testbench/net/ethernet_service.h"

#include <algorithm>

#include "testbench/net/waiting.h"

namespace rnicsim::testbench::net {
namespace {

using Kind = HostFrame::Kind;

constexpr std::uint32_t kLargestFrameBytes = 4224;  // a link that fits a path MTU of 4,096

}  // namespace

EthernetService::EthernetService(Platform& platform, Device& device, const NeighbourParams& params)
    : platform_(platform),
      device_(device),
      params_(params),
      mailbox_(platform, device, QpType::kEthernet, kLargestFrameBytes) {}

void EthernetService::run() {
  while (const std::optional<Mailbox::Letter> letter = mailbox_.receive()) {
    if (const std::optional<HostFrame> frame = parse_host_frame(letter->bytes)) handle(*frame);
  }
}

void EthernetService::add_neighbour(const PortAddress& neighbour) {
  neighbours_[{device_.addresses()[0].value_or(SourceAddress{}).vlan, neighbour.gid}] =
      neighbour.mac;
}

bool EthernetService::is_ours(const protocol::Gid& address, std::uint32_t vlan) const {
  return std::ranges::any_of(device_.addresses(), [&](const std::optional<SourceAddress>& entry) {
    return entry && entry->gid == address && entry->vlan == vlan;
  });
}

void EthernetService::handle(const HostFrame& frame) {
  const bool for_us = is_ours(frame.to.gid, frame.vlan);
  // RFC 826: anyone may correct an entry, but only those who talk to us get one.
  if (frame.kind == Kind::kQuestion || frame.kind == Kind::kAnswer) {
    const std::pair key{frame.vlan, frame.from.gid};
    if (for_us || neighbours_.contains(key)) neighbours_[key] = frame.from.mac;
  }
  if (!for_us) return;

  HostFrame reply{Kind::kAnswer, frame.vlan, {device_.address().mac, frame.to.gid}, frame.from};
  if (frame.kind == Kind::kQuestion) {
    ++(protocol::is_ipv4(frame.to.gid) ? counters_.arp_replies_sent : counters_.nd_replies_sent);
  } else if (frame.kind == Kind::kEchoRequest) {
    ++counters_.echo_replies_sent;
    reply.kind = Kind::kEchoReply;
    reply.echo = frame.echo;
  } else {
    return;
  }
  mailbox_.send(build_host_frame(reply));
}

std::optional<protocol::MacAddress> EthernetService::resolve(const protocol::Gid& neighbour,
                                                             std::uint8_t source_index) {
  const auto table = device_.addresses();
  const auto source = source_index < table.size() ? table[source_index] : std::nullopt;
  const bool ipv4 = protocol::is_ipv4(neighbour);
  if (!source || protocol::is_ipv4(source->gid) != ipv4) {
    throw DriverError(std::errc::address_not_available, "entry " + std::to_string(source_index) +
                                                            " of the address table cannot reach " +
                                                            protocol::to_string(neighbour));
  }
  const protocol::MacAddress own_mac = device_.address().mac;
  if (is_ours(neighbour, source->vlan)) return own_mac;

  const std::pair key{source->vlan, neighbour};
  const auto over = [&] { return neighbours_.contains(key) || mailbox_.stopped(); };
  for (std::uint32_t tried = 0; tried < params_.tries && !over(); ++tried) {
    ++(ipv4 ? counters_.arp_requests_sent : counters_.nd_requests_sent);
    mailbox_.send(
        build_host_frame({Kind::kQuestion, source->vlan, {own_mac, source->gid}, {{}, neighbour}}));
    wait_until(platform_, params_.retry_ns, over);
  }
  const auto found = neighbours_.find(key);
  return found == neighbours_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace rnicsim::testbench::net
