#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "testbench/fabric/topology.h"

namespace rnicsim::testbench {

/// The routing tables of all switches: every shortest path, unless a static route says otherwise.
/// A table has a row for each switch with hosts, not for each host, and rows share their port
/// lists.
class Routes {
 public:
  using Ports = std::vector<std::uint32_t>;

  /// Throws sim::InputError, with the place, for a static route that is not valid or that loops.
  Routes(const Topology& topology, const std::vector<RouteSpec>& fixed);

  /// The ports by which the switch `node` reaches `host`; none if it cannot.
  [[nodiscard]] std::span<const std::uint32_t> next_hops(std::uint32_t node,
                                                         std::uint32_t host) const;
  /// Routes anew, round the edges that are `down`.
  void update(const std::vector<bool>& down);

 private:
  struct Fixed {
    Ports ports;
    Ports live;  ///< those whose link is up
    std::string place;
  };
  enum class Visit : std::uint8_t { kNot, kOnPath, kDone };

  void add_fixed(const RouteSpec& spec);
  void refuse_loops(std::uint32_t host) const;
  [[noreturn]] void refuse_loop(std::span<const std::uint32_t> loop, std::uint32_t host) const;
  [[nodiscard]] std::vector<std::uint32_t> distances_to(std::uint32_t target,
                                                        const std::vector<bool>& down) const;
  [[nodiscard]] std::size_t cell(std::uint32_t node, std::uint32_t row) const {
    return (node - topology_.hosts()) * leaves_.size() + row;
  }

  struct Attachment {
    std::uint32_t leaf;
    std::uint32_t port;
    std::uint32_t row;
  };

  const Topology& topology_;
  std::vector<Attachment> hosts_;
  std::vector<std::uint32_t> leaves_;               // the switch of each row
  std::vector<std::vector<std::uint32_t>> trunks_;  // each node's ports towards switches
  std::vector<std::uint32_t> table_;                // positions in groups_
  std::vector<Ports> groups_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, Fixed> fixed_;  // by host and switch
};

}  // namespace rnicsim::testbench
