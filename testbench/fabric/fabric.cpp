#include "testbench/fabric/fabric.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/sim/error.h"
#include "testbench/fabric/deadlock.h"

namespace rnicsim::testbench {
namespace {

constexpr sim::Cycle kSearchPeriodNs = 50'000;

}  // namespace

Fabric::Fabric(const sc_core::sc_module_name& name, sim::Wheel& wheel, Topology topology,
               const FabricParams& params, const SwitchParams& switch_params,
               const std::vector<HostPort>& hosts)
    : FabricClock{{wheel, sim::kSecond / sim::kNanosecond}},
      Block(name, nanoseconds, sim::Phase::kLate),
      topology_(std::move(topology)),
      switch_params_(switch_params),
      reroute_cycles_(params.reroute_us * (sim::kMicrosecond / sim::kNanosecond)),
      routes_(topology_, params.routes),
      context_{switch_params_,
               topology_,
               routes_,
               directory_,
               totals_,
               [this](std::uint32_t edge, bool up) { note_carrier(edge, up); },
               [this] { plan_search(); }},
      down_(topology_.edges().size()) {
  for (const HostPort& host : hosts) {
    directory_.add(host.mac, host.gid);
    for (const auto& [mac, gid] : host.vfs) directory_.add_function(mac, gid);
  }
  std::vector<std::array<WirePort*, 2>> ends(topology_.edges().size());
  for (std::uint32_t node = 0; node < topology_.nodes(); ++node) {
    if (topology_.is_host(node)) {
      ends[topology_.uplink(node).edge][0] = hosts.at(node).port;
      continue;
    }
    Switch& added =
        switches_.emplace_back(topology_.name(node).c_str(), nanoseconds, context_, node);
    for (SwitchPort& port : added.ports()) {
      const std::uint32_t edge = port.link().edge;
      ends[edge][topology_.edges()[edge].a == node ? 0 : 1] = &port;
    }
  }
  for (std::size_t i = 0; i < ends.size(); ++i) {
    const Topology::Edge& edge = topology_.edges()[i];
    const std::string label = topology_.name(edge.a) + "-" + topology_.name(edge.b);
    links_.emplace_back(label.c_str(), wheel, edge.cable.link, *ends[i][0], *ends[i][1]);
  }
}

// The wheel finds a block quickly only if it is the last that was made.
Fabric::~Fabric() {
  while (!links_.empty()) links_.pop_back();
  while (!switches_.empty()) switches_.pop_back();
}

SwitchPort& Fabric::port(const std::string& at, const std::string& peer) {
  const std::uint32_t node = topology_.node_named(at);
  if (topology_.is_host(node)) throw sim::InputError(at + " is a host, not a switch");
  return switches_[node - topology_.hosts()].ports()[topology_.port_between(at, peer)];
}

void Fabric::step() {
  reroute();
  if (next_search_ <= now()) search_for_deadlock();
  wake_at(next_search_);
}

void Fabric::note_carrier(std::uint32_t edge, bool up) {
  // A host has no other way.
  if (topology_.is_host(topology_.edges()[edge].a)) return;
  wake_at(changes_.push({now() + reroute_cycles_, edge, up}).due);
}

void Fabric::reroute() {
  bool changed = false;
  for (; !changes_.empty() && changes_.front().due <= now(); changed = true) {
    const Change change = changes_.pop();
    down_[change.edge] = !change.up;
  }
  if (!changes_.empty()) wake_at(changes_.front().due);
  if (!changed) return;
  routes_.update(down_);
  ++reroutes_;
}

void Fabric::plan_search() {
  next_search_ = std::min(next_search_, (now() / kSearchPeriodNs + 1) * kSearchPeriodNs);
  wake_at(next_search_);
}

void Fabric::search_for_deadlock() {
  next_search_ = sim::kNever;
  const auto has_pause = [](const Switch& one) {
    return std::ranges::any_of(one.ports(), &SwitchPort::paused);
  };
  if (std::ranges::any_of(switches_, has_pause)) plan_search();
  const WaitCycle cycle = find_deadlock(switches_);
  const bool known = std::exchange(deadlocked_, !cycle.ports.empty());
  if (known || !deadlocked_) return;
  ++deadlocks_;
  const std::string report =
      fmt::format("PFC deadlock on priority {}, found at {} us:{}", cycle.priority,
                  wheel().now() / sim::kMicrosecond, cycle.text());
  if (switch_params_.watchdog_us == 0) throw sim::CheckFailure(report);
  on_deadlock(report);
}

}  // namespace rnicsim::testbench
