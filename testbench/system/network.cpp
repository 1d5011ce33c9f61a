#include "testbench/system/network.h"

#include <fmt/core.h>

#include <algorithm>

namespace rnicsim::testbench {
namespace {

// Enough for a Clos, and for a way round a link that failed in one.
constexpr std::uint64_t kUsualHops = 8;

Cable cable_of(const Settings& settings, const Topology* topology, std::uint32_t host) {
  if (topology != nullptr) return topology->cable(topology->uplink(host));
  return {.gbps = settings.nic.mac.gbps, .link = settings.link};
}

std::uint64_t nic_needs(const Settings& settings, const Topology* topology, std::uint32_t host) {
  const std::uint32_t peer_ns = topology != nullptr ? settings.switches.latency_ns : 0;
  return needed_headroom(cable_of(settings, topology, host), kNicReactionNs + peer_ns);
}

std::uint64_t headroom_of(const NicParams& nic) {
  constexpr std::uint64_t kAnyCoreHertz = 1'000'000'000;
  return nic.mac.resolved(kAnyCoreHertz).headroom_bytes;
}

}  // namespace

NicParams nic_params(const Settings& settings, const Topology* topology, std::uint32_t host) {
  NicParams nic = settings.of_host(host).nic;
  if (topology == nullptr) return nic;
  nic.mac.gbps = cable_of(settings, topology, host).gbps;
  const std::uint64_t needed = nic_needs(settings, topology, host);
  if (nic.mac.headroom_bytes == MacParams::kAuto && headroom_of(nic) < needed) {
    nic.mac.headroom_bytes = static_cast<std::uint32_t>(needed);
  }
  return nic;
}

Network::Network(sim::Wheel& wheel, const Settings& settings, std::optional<Topology> topology,
                 const std::vector<Fabric::HostPort>& ports) {
  if (topology) {
    fabric_ = std::make_unique<Fabric>("fabric", wheel, std::move(*topology), settings.fabric,
                                       settings.switches, ports);
    for (Link& link : fabric_->links()) links_.push_back(&link);
    fabric_->on_deadlock.listen([this, first = true](const std::string& report) mutable {
      if (std::exchange(first, false)) warnings_.push_back("the watchdog must break a " + report);
    });
    judge_switches(settings);
  } else {
    link_ = std::make_unique<Link>("link", wheel, settings.link, *ports[0].port, *ports[1].port);
    links_ = {link_.get()};
    hazards_ = {settings.link.harms_frames(),
                settings.link.delay() + settings.link.reorder_ns * sim::kNanosecond};
  }
  judge_nics(settings);
}

void Network::explain_drops() {
  if (!fabric_) return;
  const SwitchCounters& totals = fabric_->totals();
  if (const std::uint64_t drops = totals.mtu_drops.value()) {
    warnings_.push_back(
        fmt::format("{} packets were longer than the MTU of a link; lower the flows' mtu", drops));
  }
  if (const std::uint64_t drops = totals.headroom_drops.value()) {
    warnings_.push_back(fmt::format(
        "{} packets were dropped in spite of switch.pfc: headroom was short, or a pause was not "
        "obeyed (see nic.pfc)",
        drops));
  }
}

void Network::judge_switches(const Settings& settings) {
  const Topology& topology = fabric_->topology();
  const SwitchParams& params = settings.switches;
  hazards_.lossy = params.lossless() != 0xFF || params.watchdog_us != 0 ||
                   params.routing == SwitchParams::Routing::kAdaptive;
  sim::Time slowest_hop = 0;
  for (const Switch& one : fabric_->switches()) {
    const BufferPlan plan(params, topology, one.node());
    for (std::size_t i = 0; i < plan.ports.size(); ++i) {
      const SwitchPort& port = one.ports()[i];
      const Cable& cable = topology.cable(port.link());
      hazards_.lossy = hazards_.lossy || cable.link.harms_frames();
      slowest_hop =
          std::max(slowest_hop, cable.link.delay() + port.clock().time_of(plan.pool) +
                                    (cable.link.reorder_ns + params.latency_ns) * sim::kNanosecond);
      if (params.lossless() == 0) continue;
      note_shortfall("switch.headroom_bytes", port.name(), plan.ports[i].headroom,
                     plan.ports[i].needed_headroom);
    }
  }
  hazards_.longest_trip = slowest_hop * std::min(kUsualHops, fabric_->switches().size() + 1);
  warn_of_shortfall();
}

void Network::judge_nics(const Settings& settings) {
  const Topology* topology = fabric_ ? &fabric_->topology() : nullptr;
  for (std::uint32_t host = 0; host < (topology != nullptr ? topology->hosts() : 2); ++host) {
    const NicParams nic = nic_params(settings, topology, host);
    if (nic.mac.lossless_priorities() != 0xFF || nic.mac.storm_timeout_us != 0)
      hazards_.lossy = true;
    if (nic.transmit.recovery.selective()) hazards_.out_of_order = true;
    if (nic.mac.lossless_priorities() == 0) continue;
    note_shortfall("nic.mac.headroom_bytes", fmt::format("nic{}", host), headroom_of(nic),
                   nic_needs(settings, topology, host));
  }
  warn_of_shortfall();
}

void Network::note_shortfall(const char* key, const std::string& where, std::uint64_t has,
                             std::uint64_t needs) {
  if (needs <= has || needs <= most_needed_) return;
  most_needed_ = needs;
  shortfall_ = fmt::format("{} has {} bytes of headroom, and needs {} to be lossless; see {}",
                           where, has, needs, key);
}

void Network::warn_of_shortfall() {
  if (std::exchange(most_needed_, 0) == 0) return;
  hazards_.lossy = true;
  warnings_.push_back(shortfall_);
}

}  // namespace rnicsim::testbench
