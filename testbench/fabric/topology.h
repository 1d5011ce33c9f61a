#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "testbench/fabric/fabric_params.h"

namespace rnicsim::testbench {

/// The graph of a fabric. Nodes are numbered: first the hosts, then the switches.
class Topology {
 public:
  struct Edge {
    std::uint32_t a = 0;  ///< the host, if there is one
    std::uint32_t b = 0;
    Cable cable;
    std::string place;  ///< empty if it was generated
  };
  struct Port {
    std::uint32_t edge = 0;
    std::uint32_t peer = 0;
    std::uint32_t peer_port = 0;
  };
  using HostCable = std::function<Cable(std::uint32_t host)>;

  /// `usual` is what links between switches start from. Throws sim::InputError, with the place, for
  /// a loop or a host that cannot be reached.
  Topology(const FabricParams& params, const Cable& usual, const HostCable& host_cable);

  [[nodiscard]] std::uint32_t hosts() const { return hosts_; }
  [[nodiscard]] std::uint32_t nodes() const { return static_cast<std::uint32_t>(nodes_.size()); }
  [[nodiscard]] bool is_host(std::uint32_t node) const { return node < hosts_; }
  [[nodiscard]] const std::string& name(std::uint32_t node) const { return nodes_[node].name; }
  [[nodiscard]] const std::vector<Port>& ports(std::uint32_t node) const {
    return nodes_[node].ports;
  }
  /// A host's only port.
  [[nodiscard]] const Port& uplink(std::uint32_t host) const { return nodes_[host].ports.front(); }
  [[nodiscard]] const std::vector<Edge>& edges() const { return edges_; }
  [[nodiscard]] const Cable& cable(const Port& port) const { return edges_[port.edge].cable; }

  /// These throw sim::InputError if there is none.
  [[nodiscard]] std::uint32_t node_named(const std::string& name) const;
  [[nodiscard]] std::uint32_t port_between(const std::string& node, const std::string& peer) const;
  [[nodiscard]] std::uint32_t edge_between(const std::string& a, const std::string& b) const {
    return ports(node_named(a))[port_between(a, b)].edge;
  }

 private:
  struct Node {
    std::string name;
    std::vector<Port> ports;
  };

  /// Adds it if it is new.
  std::uint32_t node(const std::string& name);
  std::uint32_t node(const char* tier, std::uint32_t number);
  Edge& join(std::uint32_t a, std::uint32_t b, const Cable& cable);
  [[nodiscard]] std::optional<std::uint32_t> find_port(std::uint32_t node,
                                                       std::uint32_t peer) const;
  void add_tiers(const FabricParams& params, const Cable& usual, const Cable& trunk);
  void add_listed(const LinkSpec& spec, const Cable& trunk, const HostCable& host_cable);
  void check_reach(const FabricParams& params) const;

  std::uint32_t hosts_;
  std::vector<Node> nodes_;
  std::vector<Edge> edges_;
  std::map<std::string, std::uint32_t> numbers_;
};

}  // namespace rnicsim::testbench
