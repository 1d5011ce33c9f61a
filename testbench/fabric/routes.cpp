#include "testbench/fabric/routes.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/sim/error.h"

namespace rnicsim::testbench {
namespace {

using sim::InputError;

constexpr std::uint32_t kFar = ~0U;

}  // namespace

Routes::Routes(const Topology& topology, const std::vector<RouteSpec>& fixed)
    : topology_(topology), trunks_(topology.nodes()) {
  std::map<std::uint32_t, std::uint32_t> rows;
  for (std::uint32_t host = 0; host < topology.hosts(); ++host) {
    const Topology::Port& uplink = topology.uplink(host);
    const auto [row, added] = rows.try_emplace(uplink.peer, leaves_.size());
    if (added) leaves_.push_back(uplink.peer);
    hosts_.push_back({uplink.peer, uplink.peer_port, row->second});
  }
  for (std::uint32_t node = topology.hosts(); node < topology.nodes(); ++node) {
    for (std::uint32_t port = 0; port < topology.ports(node).size(); ++port) {
      if (!topology.is_host(topology.ports(node)[port].peer)) trunks_[node].push_back(port);
    }
  }
  for (const RouteSpec& spec : fixed) {
    try {
      add_fixed(spec);
    } catch (const InputError& error) {
      throw InputError(spec.place + ": " + error.what());
    }
  }
  update(std::vector<bool>(topology.edges().size()));
  std::uint32_t checked = kFar;
  for (const auto& [key, route] : fixed_) {
    if (key.first != checked) refuse_loops(key.first);
    checked = key.first;
  }
}

void Routes::add_fixed(const RouteSpec& spec) {
  const std::uint32_t node = topology_.node_named(spec.at);
  if (topology_.is_host(node)) throw InputError(spec.at + " is a host, and only switches route");
  Fixed route{.place = spec.place};
  for (const std::string& peer : spec.via) {
    if (topology_.is_host(topology_.node_named(peer))) {
      throw InputError(peer + " is a host, and a route leads to a switch");
    }
    route.ports.push_back(topology_.port_between(spec.at, peer));
  }
  for (const std::uint32_t host : spec.to) {
    if (!topology_.is_host(host)) {
      throw InputError(
          fmt::format("host{} is unreachable: the hosts are 0 to {}", host, topology_.hosts() - 1));
    }
    if (hosts_[host].leaf == node) {
      throw InputError(fmt::format("a loop: host{} is linked to {} itself", host, spec.at));
    }
    if (const auto [other, added] = fixed_.try_emplace({host, node}, route); !added) {
      throw InputError(
          fmt::format("{} has a route to host{} at {} too", spec.at, host, other->second.place));
    }
  }
}

std::span<const std::uint32_t> Routes::next_hops(std::uint32_t node, std::uint32_t host) const {
  const Attachment& target = hosts_[host];
  if (target.leaf == node) return {&target.port, 1};
  if (const auto found = fixed_.find({host, node});
      found != fixed_.end() && !found->second.live.empty()) {
    return found->second.live;
  }
  return groups_[table_[cell(node, target.row)]];
}

std::vector<std::uint32_t> Routes::distances_to(std::uint32_t target,
                                                const std::vector<bool>& down) const {
  std::vector<std::uint32_t> distance(topology_.nodes(), kFar);
  distance[target] = 0;
  std::vector<std::uint32_t> reached{target};
  for (std::size_t next = 0; next < reached.size(); ++next) {
    const std::uint32_t node = reached[next];
    for (const std::uint32_t number : trunks_[node]) {
      const Topology::Port& port = topology_.ports(node)[number];
      if (down[port.edge] || distance[port.peer] != kFar) continue;
      distance[port.peer] = distance[node] + 1;
      reached.push_back(port.peer);
    }
  }
  return distance;
}

void Routes::update(const std::vector<bool>& down) {
  groups_.clear();
  table_.resize(cell(topology_.nodes(), 0));
  std::map<Ports, std::uint32_t> known;
  Ports nearer;
  for (std::uint32_t row = 0; row < leaves_.size(); ++row) {
    const std::vector<std::uint32_t> distance = distances_to(leaves_[row], down);
    for (std::uint32_t node = topology_.hosts(); node < topology_.nodes(); ++node) {
      nearer.clear();
      for (const std::uint32_t number : trunks_[node]) {
        const Topology::Port& port = topology_.ports(node)[number];
        if (!down[port.edge] && distance[port.peer] < distance[node]) nearer.push_back(number);
      }
      const auto [group, added] = known.try_emplace(nearer, groups_.size());
      if (added) groups_.push_back(nearer);
      table_[cell(node, row)] = group->second;
    }
  }
  for (auto& [key, route] : fixed_) {
    const std::vector<Topology::Port>& ports = topology_.ports(key.second);
    route.live = route.ports;
    std::erase_if(route.live, [&](std::uint32_t port) { return down[ports[port].edge]; });
  }
}

// A search in depth from every switch, along all the next hops to `host`.
void Routes::refuse_loops(std::uint32_t host) const {
  std::vector<Visit> visits(topology_.nodes(), Visit::kNot);
  std::vector<std::uint32_t> tried(topology_.nodes());
  visits[host] = Visit::kDone;
  for (std::uint32_t start = topology_.hosts(); start < topology_.nodes(); ++start) {
    for (std::vector<std::uint32_t> path{start}; !path.empty();) {
      const std::uint32_t node = path.back();
      const auto hops = next_hops(node, host);
      visits[node] = tried[node] < hops.size() ? Visit::kOnPath : Visit::kDone;
      if (visits[node] == Visit::kDone) {
        path.pop_back();
        continue;
      }
      const std::uint32_t peer = topology_.ports(node)[hops[tried[node]++]].peer;
      if (visits[peer] == Visit::kOnPath) {
        refuse_loop({std::ranges::find(path, peer), path.end()}, host);
      }
      if (visits[peer] == Visit::kNot) path.push_back(peer);
    }
  }
}

void Routes::refuse_loop(std::span<const std::uint32_t> loop, std::uint32_t host) const {
  std::string place;
  std::string names;
  for (const std::uint32_t node : loop) {
    if (const auto found = fixed_.find({host, node}); found != fixed_.end()) {
      place = found->second.place;
    }
    names += topology_.name(node) + " -> ";
  }
  throw InputError(fmt::format("{}: a routing loop: packets for host{} go {}{}", place, host, names,
                               topology_.name(loop.front())));
}

}  // namespace rnicsim::testbench
