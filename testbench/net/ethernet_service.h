#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <utility>

#include "testbench/net/host_frames.h"
#include "testbench/net/mailbox.h"

namespace rnicsim::testbench::net {

struct NeighbourParams {
  std::uint64_t retry_ns = 1'000'000'000;  ///< both as in Linux
  std::uint32_t tries = 3;
};

/// The host's side of the plain Ethernet queue. It answers ARP, neighbour solicitations and pings
/// for every address in the port's table, and finds neighbours' MAC addresses. See docs/net.md.
class EthernetService {
 public:
  struct Counters {
    std::uint64_t arp_requests_sent = 0;
    std::uint64_t arp_replies_sent = 0;
    std::uint64_t nd_requests_sent = 0;
    std::uint64_t nd_replies_sent = 0;
    std::uint64_t echo_replies_sent = 0;
  };

  EthernetService(Platform& platform, Device& device, const NeighbourParams& params = {});

  /// The body of a thread of its own, which returns after stop().
  void run();
  void stop() { mailbox_.stop(); }

  /// Asks from entry `source_index` of the port's table, unless the answer is known. Empty if
  /// nobody answers. Throws DriverError if that entry is empty or of the other IP version.
  std::optional<protocol::MacAddress> resolve(const protocol::Gid& neighbour,
                                              std::uint8_t source_index = 0);
  /// A neighbour that need not be asked for, on the VLAN of the port's first address.
  void add_neighbour(const PortAddress& neighbour);
  void forget_neighbours() { neighbours_.clear(); }

  [[nodiscard]] const Counters& counters() const { return counters_; }

 private:
  [[nodiscard]] bool is_ours(const protocol::Gid& address, std::uint32_t vlan) const;
  void handle(const HostFrame& frame);

  Platform& platform_;
  Device& device_;
  NeighbourParams params_;
  Mailbox mailbox_;
  std::map<std::pair<std::uint32_t, protocol::Gid>, protocol::MacAddress> neighbours_;  // by VLAN
  Counters counters_;
};

}  // namespace rnicsim::testbench::net
