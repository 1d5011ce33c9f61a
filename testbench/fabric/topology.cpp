#include "testbench/fabric/topology.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "model/sim/error.h"

namespace rnicsim::testbench {
namespace {

using sim::InputError;
using Shape = FabricParams::Shape;

constexpr std::size_t kMostEdges = 1U << 17U;
constexpr std::size_t kMostSwitches = 4096;
constexpr std::uint32_t kSlowestNic = 25;
constexpr std::uint32_t kFastestNic = 800;

std::optional<std::uint32_t> host_number(const std::string& name) {
  constexpr std::string_view kPrefix = "host";
  if (!name.starts_with(kPrefix)) return std::nullopt;
  std::uint32_t number = 0;
  std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(), number);
  if (name != fmt::format("host{}", number) || number >= FabricParams::kMostHosts) {
    throw InputError(fmt::format("'{}' is no host: they are host0 to host{}", name,
                                 FabricParams::kMostHosts - 1));
  }
  return number;
}

void check_name(const std::string& name) {
  constexpr std::size_t kLongest = 32;
  if (name.empty() || name.size() > kLongest || name.front() < 'a' ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
    throw InputError(fmt::format(
        "'{}' is no name: a letter, then up to 31 letters, digits or underscores", name));
  }
}

template <class Action>
void at_place(const std::string& place, Action action) {
  try {
    action();
  } catch (const InputError& error) {
    throw InputError(place + ": " + error.what());
  }
}

std::uint32_t count_hosts(const FabricParams& params) {
  std::uint32_t hosts = params.hosts;
  for (const LinkSpec& spec : params.links) {
    at_place(spec.place, [&] {
      for (const std::string& name : {spec.a, spec.b}) {
        check_name(name);
        hosts = std::max(hosts, host_number(name).value_or(0) + 1);
      }
    });
  }
  return hosts;
}

}  // namespace

Topology::Topology(const FabricParams& params, const Cable& usual, const HostCable& host_cable)
    : hosts_(count_hosts(params)) {
  for (std::uint32_t host = 0; host < hosts_; ++host) node("host", host);
  Cable trunk = usual;
  trunk.link.length_m = params.uplink_length_m;
  if (params.uplink_gbps != FabricParams::kAuto) trunk.gbps = params.uplink_gbps;

  const bool tiered = params.topology == Shape::kLeafSpine || params.topology == Shape::kClos;
  if (params.topology != Shape::kAuto || params.links.empty()) {
    for (std::uint32_t host = 0; host < params.hosts; ++host) {
      join(host, tiered ? node("leaf", host / params.hosts_per_leaf) : node("switch", 0),
           host_cable(host));
    }
  }
  if (tiered) add_tiers(params, usual, trunk);
  for (const LinkSpec& spec : params.links) {
    at_place(spec.place, [&] { add_listed(spec, trunk, host_cable); });
  }
  check_reach(params);
}

std::uint32_t Topology::node(const std::string& name) {
  const auto [found, added] = numbers_.try_emplace(name, nodes());
  if (added) nodes_.push_back({name, {}});
  if (nodes_.size() > hosts_ + kMostSwitches) {
    throw InputError(fmt::format("the fabric has more than {} switches; see fabric.hosts_per_leaf",
                                 kMostSwitches));
  }
  return found->second;
}

std::uint32_t Topology::node(const char* tier, std::uint32_t number) {
  return node(tier + std::to_string(number));
}

Topology::Edge& Topology::join(std::uint32_t a, std::uint32_t b, const Cable& cable) {
  if (edges_.size() == kMostEdges) {
    throw InputError(fmt::format(
        "the fabric has more than {} links; see fabric.hosts and fabric.spines", kMostEdges));
  }
  const auto edge = static_cast<std::uint32_t>(edges_.size());
  const auto port_of_a = static_cast<std::uint32_t>(ports(a).size());
  nodes_[a].ports.push_back({edge, b, static_cast<std::uint32_t>(ports(b).size())});
  nodes_[b].ports.push_back({edge, a, port_of_a});
  return edges_.emplace_back(Edge{a, b, cable, {}});
}

// A leaf-spine fabric is one pod. In a Clos, spine n of every pod meets the cores of plane n.
void Topology::add_tiers(const FabricParams& params, const Cable& usual, const Cable& trunk) {
  const bool clos = params.topology == Shape::kClos;
  const std::uint32_t leaves = sim::ceil_div(params.hosts, params.hosts_per_leaf);
  const std::uint32_t per_pod = clos ? params.leaves_per_pod : leaves;
  const double down = std::min(params.hosts_per_leaf, params.hosts) * usual.gbps;
  const std::uint32_t spines =
      params.spines != FabricParams::kAuto
          ? params.spines
          : static_cast<std::uint32_t>(std::ceil(down / (params.oversubscription * trunk.gbps)));
  for (std::uint32_t leaf = 0; leaf < leaves; ++leaf) {
    for (std::uint32_t plane = 0; plane < spines; ++plane) {
      join(node("leaf", leaf), node("spine", leaf / per_pod * spines + plane), trunk);
    }
  }
  if (!clos) return;
  const std::uint32_t cores =
      params.cores_per_spine != FabricParams::kAuto ? params.cores_per_spine : per_pod;
  for (std::uint32_t spine = 0; spine < sim::ceil_div(leaves, per_pod) * spines; ++spine) {
    for (std::uint32_t core = 0; core < cores; ++core) {
      join(node("spine", spine), node("core", spine % spines * cores + core), trunk);
    }
  }
}

void Topology::add_listed(const LinkSpec& spec, const Cable& trunk, const HostCable& host_cable) {
  if (spec.a == spec.b) throw InputError(fmt::format("a loop: {} is linked to itself", spec.a));
  std::uint32_t a = node(spec.a);
  std::uint32_t b = node(spec.b);
  if (is_host(b)) std::swap(a, b);
  if (is_host(b)) throw InputError("a host must be linked to a switch, not to another host");
  const std::optional<std::uint32_t> known = find_port(a, b);
  if (!known && is_host(a) && !ports(a).empty()) {
    throw InputError(
        fmt::format("{} has one port, which is linked to {}", name(a), name(uplink(a).peer)));
  }
  Edge& edge =
      known ? edges_[ports(a)[*known].edge] : join(a, b, is_host(a) ? host_cable(a) : trunk);
  if (!edge.place.empty()) {
    throw InputError(
        fmt::format("a loop: {} and {} are linked at {} too", spec.a, spec.b, edge.place));
  }
  edge.place = spec.place;
  sim::ParamSet params;
  edge.cable.declare(params);
  for (const auto& [key, text] : spec.settings) params.set(key, text);
  if (is_host(a) && (edge.cable.gbps < kSlowestNic || edge.cable.gbps > kFastestNic)) {
    throw InputError(fmt::format("a NIC runs at {} to {} Gb/s", kSlowestNic, kFastestNic));
  }
}

void Topology::check_reach(const FabricParams& params) const {
  for (std::uint32_t host = 0; host < hosts_; ++host) {
    if (!ports(host).empty()) continue;
    // Blame the link that made the hosts so many.
    const std::vector<Port>& last = ports(hosts_ - 1);
    const bool listed = hosts_ > params.hosts && !last.empty();
    throw InputError(fmt::format(
        "{}: host{} is unreachable: it has no link, and {}",
        listed ? edges_[last.front().edge].place : params.links.back().place, host,
        listed ? "hosts are numbered without gaps" : fmt::format("fabric.hosts is {}", hosts_)));
  }
  std::vector<bool> seen(nodes());
  std::vector<std::uint32_t> pending{0};
  while (!pending.empty()) {
    const std::uint32_t next = pending.back();
    pending.pop_back();
    if (seen[next]) continue;
    seen[next] = true;
    for (const Port& port : ports(next)) pending.push_back(port.peer);
  }
  const auto lost =
      static_cast<std::uint32_t>(std::find(seen.begin(), seen.end(), false) - seen.begin());
  if (lost == nodes()) return;
  throw InputError(fmt::format("{}: {} is unreachable: no links lead to it from host0",
                               edges_[ports(lost).front().edge].place, name(lost)));
}

std::optional<std::uint32_t> Topology::find_port(std::uint32_t node, std::uint32_t peer) const {
  const auto found = std::ranges::find(ports(node), peer, &Port::peer);
  if (found == ports(node).end()) return std::nullopt;
  return static_cast<std::uint32_t>(found - ports(node).begin());
}

std::uint32_t Topology::node_named(const std::string& name) const {
  if (const auto found = numbers_.find(name); found != numbers_.end()) return found->second;
  std::vector<std::string> names(nodes_.size());
  std::ranges::transform(nodes_, names.begin(), &Node::name);
  throw InputError(fmt::format("no host or switch is called '{}'; the nearest is '{}'", name,
                               sim::nearest(name, names)));
}

std::uint32_t Topology::port_between(const std::string& node, const std::string& peer) const {
  if (const auto port = find_port(node_named(node), node_named(peer))) return *port;
  throw InputError(fmt::format("no link joins {} and {}", node, peer));
}

}  // namespace rnicsim::testbench
