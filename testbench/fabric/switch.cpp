#include "testbench/fabric/switch.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <tuple>

#include "model/protocol/crc32.h"
#include "model/protocol/frame.h"
#include "testbench/fabric/forwarding.h"

namespace rnicsim::testbench {
namespace {

constexpr std::size_t kFlowlets = 4096;

/// A CRC is linear, so a run of source ports takes each of 2^n paths equally often. A frame that is
/// not RoCE keeps the `usual` hash.
std::uint64_t crc_of_flow(protocol::Bytes frame, std::uint64_t usual) {
  const protocol::ParsedFrame parsed = protocol::parse_frame(frame);
  if (!parsed.ok()) return usual;
  std::array<std::uint8_t, 2> port{};
  protocol::store_be16(port.data(), parsed.headers.udp_source_port);
  const std::uint32_t source = protocol::crc32(0, parsed.headers.source_gid);
  return protocol::crc32(protocol::crc32(source, parsed.headers.destination_gid), port);
}

}  // namespace

Switch::Switch(const sc_core::sc_module_name& name, sim::Clock& clock, const SwitchContext& context,
               std::uint32_t node)
    : Switch(name, clock, context, node, BufferPlan(context.params, context.topology, node)) {}

Switch::Switch(const sc_core::sc_module_name& name, sim::Clock& clock, const SwitchContext& context,
               std::uint32_t node, const BufferPlan& plan)
    : Block(name, clock, kPhase),
      context_(context),
      node_(node),
      address_(context.directory.mac_of(node)),
      buffer_(context.params, plan.pool, random("drops")),
      pmax_(context.params.ecn_pmax),
      flowlets_(context.params.flowlet_ns != 0 ? kFlowlets : 0) {
  for (std::uint32_t number = 0; number < plan.ports.size(); ++number) {
    ports_.emplace_back(*this, number, plan.ports[number]);
  }
}

void Switch::expect(SwitchPort& port, Frame&& frame) {
  const sim::Cycle due = clock().after(frame.last_bit) + params().latency_ns;
  const bool sound = frame.without_fcs().size() >= protocol::kMinFrameBytes && has_good_fcs(frame);
  const std::uint64_t lot = sim::mix(sim::mix(salt_ + due) + port.number_);
  std::size_t place = arrivals_.size();
  arrivals_.append();
  for (; place > 0 &&
         std::tie(arrivals_[place - 1].due, arrivals_[place - 1].lot) > std::tie(due, lot);
       --place) {
    arrivals_[place] = std::move(arrivals_[place - 1]);
  }
  arrivals_[place] = {due, lot, &port, std::move(frame.bytes), sound, frame.fcs_implied};
  wake_at(due);
}

void Switch::step() {
  while (!arrivals_.empty() && arrivals_.front().due <= now()) {
    Arrival arrival = arrivals_.pop();
    if (!arrival.port->carrier_) {
      arrival.port->drop(&SwitchCounters::down_drops);
    } else if (!arrival.sound) {
      arrival.port->drop(&SwitchCounters::fcs_drops);
    } else {
      accept(*arrival.port,
             {.bytes = std::move(arrival.bytes), .fcs_implied = arrival.fcs_implied});
    }
  }
  peak_.raise_to(buffer_.used());
  if (!arrivals_.empty()) wake_at(arrivals_.front().due);
}

void Switch::accept(SwitchPort& from, Frame&& frame) {
  const protocol::Bytes bytes = frame.without_fcs();
  if (protocol::is_mac_control(bytes)) {
    if (const auto request = protocol::parse_pause_frame(bytes)) from.obey(*request);
  } else if (network_length(bytes) > from.mtu_) {
    from.drop(&SwitchCounters::mtu_drops);
  } else if (!from.to_host_ || !bridge(from, frame)) {
    route(from, std::move(frame));
  }
}

bool Switch::bridge(SwitchPort& from, Frame& frame) {
  const std::uint8_t* address = frame.bytes.data();
  if ((address[0] & 1U) != 0) {
    for (SwitchPort& to : ports_) {
      if (to.to_host_ && &to != &from) admit(from, to, Frame(frame), false);
    }
    return true;
  }
  SwitchPort::Bridged& last = from.last_bridged_;
  if (std::memcmp(last.destination.data(), address, sizeof last.destination) != 0) {
    std::copy_n(address, last.destination.size(), last.destination.begin());
    last.port = port_of(last.destination);
  }
  if (last.port != nullptr) admit(from, *last.port, std::move(frame), false);
  return last.port != nullptr;
}

SwitchPort* Switch::port_of(const protocol::MacAddress& address) {
  const std::optional<std::uint32_t> host = context_.directory.host_of(address);
  if (!host) return nullptr;
  const Topology::Port& uplink = context_.topology.uplink(*host);
  return uplink.peer == node_ ? &ports_[uplink.peer_port] : nullptr;
}

void Switch::route(SwitchPort& from, Frame&& frame) {
  if (const std::optional<IpHeader> ip = read_ip(frame.without_fcs()); ip && ip->hop_limit > 1) {
    const std::optional<std::uint32_t> host = context_.directory.host_of(ip->destination);
    const auto hops =
        host ? context_.routes.next_hops(node_, *host) : std::span<const std::uint32_t>();
    const bool by_crc = hops.size() > 1 && params().routing == SwitchParams::Routing::kEcmpCrc;
    const std::uint64_t flow = by_crc ? crc_of_flow(frame.without_fcs(), ip->flow) : ip->flow;
    if (!hops.empty()) return admit(from, ports_[choose(hops, flow)], std::move(frame), true);
  }
  from.drop(&SwitchCounters::route_drops);
}

std::uint32_t Switch::choose(std::span<const std::uint32_t> ports, std::uint64_t flow) {
  if (ports.size() == 1) return ports.front();
  // With one hash for all switches, each tier would use only some of its ports.
  if (params().routing == SwitchParams::Routing::kEcmpCrc) {
    const std::uint32_t bits =
        std::rotr(static_cast<std::uint32_t>(flow), static_cast<int>(salt_ % 32));
    return ports[bits % ports.size()];
  }
  const std::uint64_t hash = sim::mix(flow + salt_);
  if (params().routing == SwitchParams::Routing::kEcmp) return ports[hash % ports.size()];
  if (flowlets_.empty()) return least_loaded(ports);
  Flowlet& flowlet = flowlets_[hash % kFlowlets];
  if (flowlet.expires <= now() || std::ranges::find(ports, flowlet.port) == ports.end()) {
    flowlet.port = least_loaded(ports);
  }
  flowlet.expires = now() + params().flowlet_ns;
  return flowlet.port;
}

std::uint32_t Switch::least_loaded(std::span<const std::uint32_t> ports) {
  std::uint32_t best = ports.front();
  std::uint64_t least = sim::kNever;
  std::uint32_t equals = 0;
  for (const std::uint32_t number : ports) {
    const SwitchPort& port = ports_[number];
    const std::uint64_t load = port.backlog();
    if (!port.carrier_ || load > least) continue;
    equals = load < least ? 1 : equals + 1;
    least = load;
    if (equals == 1 || paths_.below(equals) == 0) best = number;
  }
  return best;
}

void Switch::admit(SwitchPort& from, SwitchPort& to, Frame&& frame, bool routed) {
  const unsigned priority = classify(frame.without_fcs(), params().trust);
  const std::uint32_t length = frame.bytes.length;
  if (!to.carrier_) return to.drop(&SwitchCounters::down_drops);
  if (network_length(frame.without_fcs()) > to.mtu_) return to.drop(&SwitchCounters::mtu_drops);
  if (to.is_shut(priority)) return to.drop(&SwitchCounters::watchdog_drops);
  if (((params().lossless() >> priority) & 1U) != 0) {
    if (!from.charge(priority, length)) return from.drop(&SwitchCounters::headroom_drops);
    to.enqueue(priority, {std::move(frame.bytes), &from, routed, frame.fcs_implied});
  } else if (buffer_.admit_lossy(to.queued_bytes(priority), length)) {
    to.enqueue(priority, {std::move(frame.bytes), nullptr, routed, frame.fcs_implied});
  } else if (!params().trim || !admit_trimmed(to, frame, routed)) {
    to.drop(&SwitchCounters::queue_drops);
  }
}

bool Switch::admit_trimmed(SwitchPort& to, const Frame& whole, bool routed) {
  Frame frame{buffers().packet(kMostTrimmedBytes + protocol::kFcsBytes)};
  const std::uint32_t length =
      trim_packet(whole.without_fcs(), params().trim_dscp, frame.bytes.data());
  if (length == 0) return false;
  frame.bytes.length = length + protocol::kFcsBytes;
  const unsigned priority = classify(frame.without_fcs(), params().trust);
  if (to.is_shut(priority) || !buffer_.admit_lossy(to.queued_bytes(priority), frame.bytes.length)) {
    return false;
  }
  write_fcs(frame);
  to.count(&SwitchCounters::trimmed);
  to.enqueue(priority, {std::move(frame.bytes), nullptr, routed});
  return true;
}

void Switch::report(sim::Report& report) const {
  report.has(arrivals_.size(), "frames on their way in");
  report.has(buffer_.used(), "bytes of its shared pool in use");
  for (const SwitchPort& port : ports_) port.report(report);
}

}  // namespace rnicsim::testbench
