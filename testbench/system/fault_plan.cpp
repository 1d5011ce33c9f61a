#include "testbench/system/fault_plan.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/sim/error.h"

namespace rnicsim::testbench {

void check_target(const FaultSpec& fault, const FlowSpec& flow) {
  if (flow.client == flow.server) {
    throw sim::InputError(fmt::format("flow '{}' loops back, and never meets the link", flow.name));
  }
  if (fault.qp.value_or(0) >= flow.qps) {
    throw sim::InputError(fmt::format("the QPs of flow '{}' are 0 to {}", flow.name, flow.qps - 1));
  }
}

void check_place(const FaultSpec& fault, const Topology* topology) {
  const std::uint32_t hosts = topology != nullptr ? topology->hosts() : 2;
  for (const std::uint32_t host : {fault.from.value_or(0), fault.host.value_or(0)}) {
    if (host < hosts) continue;
    throw sim::InputError(fmt::format("'{}' is out of range (allowed: 0..{})", host, hosts - 1));
  }
  if (topology == nullptr) {
    if (!fault.link.empty()) throw sim::InputError("only the links of a fabric have names");
  } else if (!fault.link.empty()) {
    static_cast<void>(topology->edge_between(fault.link[0], fault.link[1]));
  } else if (fault.action == FaultAction::kDown) {
    throw sim::InputError(R"(say which link goes down, as in link = ["leaf0", "spine1"])");
  }
}

FaultPlan::FaultPlan(const sc_core::sc_module_name& name, sim::Wheel& wheel, Network& network,
                     Workload& workload, Stall stall, DeviceFaults::Servers servers)
    : FabricClock{{wheel, sim::kSecond / sim::kNanosecond}},
      Block(name, nanoseconds),
      network_(network),
      workload_(workload),
      stall_(std::move(stall)),
      in_devices_(*this, network, workload, std::move(servers)) {
  workload.hazards() = network.hazards();
  workload.on_finished.listen([this] {
    for (Link* link : network_.links()) link->cancel_outages();
    stalls_.clear();
    cancel_wake();
  });
}

const ScriptedFault& FaultPlan::add(const FaultSpec& spec) {
  const Fabric* fabric = network_.fabric();
  spec.validate();
  check_place(spec, fabric != nullptr ? &fabric->topology() : nullptr);
  if (spec.in_device()) {
    in_devices_.check(spec);
    in_devices_.add(faults_.emplace_back(ScriptedFault{spec}));
    return faults_.back();
  }
  FaultSpec aimed = spec;
  if (!spec.flow.empty()) aim_at_flow(aimed);
  if (fabric != nullptr) aim_at_sender(aimed);
  ScriptedFault& fault = faults_.emplace_back(ScriptedFault{std::move(aimed)});

  Hazards& hazards = workload_.hazards();
  if (spec.action != FaultAction::kMark) hazards.lossy = true;
  if (spec.action == FaultAction::kDelay) hazards.longest_trip += spec.duration.value_or(0);

  if (spec.is_timed() && workload_.connecting()) {
    workload_.on_connected.listen([this, &fault](sim::Time start) { arm(fault, {}, start); });
  } else {
    arm(fault, spec.from, wheel().now());
  }
  return fault;
}

void FaultPlan::arm(ScriptedFault& fault, std::optional<std::uint32_t> sender, sim::Time origin) {
  const FaultSpec& spec = fault.spec;
  const std::vector<Link*>& links = network_.links();
  if (spec.action == FaultAction::kStall) {
    wake_at(stalls_.emplace(clock().at_or_after(origin + spec.start), &fault)->first);
    return;
  }
  if (network_.fabric() == nullptr) return links.front()->arm(fault, origin);
  const Topology& topology = network_.fabric()->topology();
  if (!spec.link.empty()) {
    return links[topology.edge_between(spec.link[0], spec.link[1])]->arm(fault, origin);
  }
  for (std::uint32_t host = 0; host < topology.hosts(); ++host) {
    if (sender.value_or(host) == host) links[topology.uplink(host).edge]->arm(fault, origin);
  }
}

// A nanosecond late, so that it does not matter whether the NIC has already run in this instant.
void FaultPlan::step() {
  for (; !stalls_.empty() && stalls_.begin()->first <= now(); stalls_.erase(stalls_.begin())) {
    ScriptedFault& fault = *stalls_.begin()->second;
    const sim::Time from = clock().time_of(now() + 1);
    const std::optional<sim::Time> duration = fault.spec.duration;
    stall_(fault.spec.host.value_or(0), from, duration ? from + *duration : sim::kNever);
    fault.fired = 1;
  }
  if (!stalls_.empty()) wake_at(stalls_.begin()->first);
}

// A link knows only its two ends, so the sending host is found by its address. With no link named,
// a packet meets the fault once, as it leaves its host, which is end 0.
void FaultPlan::aim_at_sender(FaultSpec& spec) const {
  if (spec.is_timed()) return;
  spec.filter = [&directory = network_.fabric()->directory(), wanted = spec.from,
                 further = std::move(spec.filter)](unsigned /*end*/,
                                                   const protocol::PacketHeaders& packet) {
    const std::optional<std::uint32_t> host = directory.host_of(packet.source_gid);
    return host && wanted.value_or(*host) == *host && (!further || further(*host, packet));
  };
  spec.from = spec.link.empty() ? std::optional(0U) : std::nullopt;
}

void FaultPlan::aim_at_flow(FaultSpec& spec) const {
  const auto found = std::ranges::find(workload_.flows(), spec.flow,
                                       [](const auto& flow) { return flow->spec().name; });
  if (found == workload_.flows().end()) {
    throw sim::InputError(fmt::format("no flow is called '{}'", spec.flow));
  }
  const Flow& flow = **found;
  check_target(spec, flow.spec());
  spec.filter = [&flow, fabric = network_.fabric(), wanted = spec.qp,
                 further = std::move(spec.filter)](unsigned from,
                                                   const protocol::PacketHeaders& packet) {
    const std::optional<std::uint32_t> to =
        fabric != nullptr ? fabric->directory().host_of(packet.destination_gid) : 1 - from;
    const auto qp = to ? flow.find_qp(*to, packet.destination_qp) : std::nullopt;
    return qp && wanted.value_or(*qp) == *qp && (!further || further(from, packet));
  };
}

}  // namespace rnicsim::testbench
