#include "testbench/system/settings.h"

#include "testbench/congestion/algorithm_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "model/sim/error.h"
#include "testbench/fabric/routes.h"
#include "testbench/fabric/shared_buffer.h"

namespace rnicsim::testbench {
namespace {

using sim::InputError;

void check_host(const Settings& settings, const HostSpec& spec, const Topology* topology) {
  const std::uint32_t hosts = topology != nullptr ? topology->hosts() : 2;
  for (const std::uint32_t host : spec.hosts) {
    if (host >= hosts) {
      throw InputError(fmt::format("there is no host{}: the hosts are 0 to {}", host, hosts - 1));
    }
    settings.of_host(host).nic.validate();
  }
  for (const auto& [key, text] : spec.settings) {
    if (key == "nic.roce" || (topology == nullptr && key.starts_with("link."))) {
      throw InputError(key + " must be the same for the hosts that it joins");
    }
  }
}

void check_fabric(const Settings& settings, const Topology& topology) {
  if (!settings.fabric.routes.empty()) static_cast<void>(Routes(topology, settings.fabric.routes));
  for (std::uint32_t node = topology.hosts(); node < topology.nodes(); ++node) {
    static_cast<void>(BufferPlan(settings.switches, topology, node));
  }
}

}  // namespace

void HostSettings::declare(sim::ParamSet& params) {
  nic.dcqcn.custom.load = load_algorithm;
  nic.declare(params);
  host.declare(params);
  link.declare(params);
}

void SimParams::declare(sim::ParamSet& params) {
  params.integer("sim.shuffle", shuffle, {0, std::numeric_limits<std::uint32_t>::max()}, "",
                 "not 0: seed for a random order of the blocks within a cycle; changes no result");
  params.integer("sim.lookahead_us", lookahead_us, {0, 1'000'000}, "us",
                 "how far the blocks may run ahead of the SystemC kernel; changes no result");
  params.integer("sim.watchdog_us", watchdog_us, {100, 1'000'000'000}, "us",
                 "busy simulated time without progress that counts as a stall");
  params.flag("sim.check", check, "judge all that the NICs send as `rnicsim check --strict` does");
}

void Settings::declare(sim::ParamSet& params) {
  nic.dcqcn.custom.load = load_algorithm;
  nic.declare(params);
  host.declare(params);
  link.declare(params);
  fabric.declare(params);
  switches.declare(params);
  cosim.declare(params);
  sim.declare(params);
}

void Settings::validate() const {
  nic.validate();
  const std::optional<Topology> graph = topology();
  if (graph) {
    check_fabric(*this, *graph);
  } else if (!fabric.routes.empty()) {
    throw InputError(fabric.routes.front().place + ": a route needs a fabric with switches");
  }
  for (const HostSpec& spec : hosts) {
    try {
      check_host(*this, spec, graph ? &*graph : nullptr);
    } catch (const InputError& error) {
      throw InputError(spec.place + ": " + error.what());
    }
  }
}

HostSettings Settings::of_host(std::uint32_t index) const {
  HostSettings own{nic, host, link};
  sim::ParamSet params;
  for (const HostSpec& spec : hosts) {
    if (std::ranges::find(spec.hosts, index) == spec.hosts.end()) continue;
    if (params.all().empty()) own.declare(params);
    for (const auto& [key, text] : spec.settings) params.set(key, text);
  }
  return own;
}

std::optional<Topology> Settings::topology() const {
  if (!fabric.has_switches()) return std::nullopt;
  return Topology(fabric, {nic.mac.gbps, fabric.mtu_bytes, link}, [this](std::uint32_t index) {
    const HostSettings own = of_host(index);
    return Cable{own.nic.mac.gbps, fabric.mtu_bytes, own.link};
  });
}

Settings& Settings::set(std::string_view key, std::string_view text) {
  sim::ParamSet params;
  declare(params);
  params.set(key, text);
  return *this;
}

}  // namespace rnicsim::testbench
