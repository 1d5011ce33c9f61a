// Whether the two ends of a flow can talk at all.
#include <fmt/core.h>

#include <algorithm>

#include "model/sim/error.h"
#include "testbench/fabric/topology.h"
#include "testbench/system/system.h"

namespace rnicsim::testbench {
namespace {

void check_function(std::uint32_t host, std::uint32_t function, const Settings& settings) {
  if (function == 0) return;
  const std::uint32_t vfs = settings.of_host(host).nic.pcie.vfs;
  if (function <= vfs) return;
  throw sim::InputError(
      fmt::format("host{} has no function {}: pcie.vfs is {}", host, function, vfs));
}

}  // namespace

void check_path(const FlowSpec& flow, const Settings& settings, const Topology* topology) {
  check_function(flow.client, flow.client_function, settings);
  check_function(flow.server, flow.server_function, settings);
  if (flow.reliable() && !settings.hosts.empty() &&
      settings.of_host(flow.client).nic.transmit.recovery.kind !=
          settings.of_host(flow.server).nic.transmit.recovery.kind) {
    throw sim::InputError(
        fmt::format("host{} and host{} must have the same nic.recovery", flow.client, flow.server));
  }
  if (topology == nullptr || std::max(flow.client, flow.server) >= topology->hosts()) return;
  if (settings.host.driver.roce == RoceVersion::kV1 &&
      topology->uplink(flow.client).peer != topology->uplink(flow.server).peer) {
    throw sim::InputError(fmt::format(
        "host{} is unreachable from host{}: they are on different switches, and RoCEv1 (nic.roce) "
        "is not routed",
        flow.server, flow.client));
  }
}

}  // namespace rnicsim::testbench
