#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

namespace rnicsim {

class VirtualPorts;

/// The port's on-chip tables. Firmware fills them through registers, and the datapath reads them.
struct PortTables {
  using Gid = std::array<std::uint8_t, 16>;
  static constexpr std::uint32_t kAddresses = 16;

  /// A source of datagrams (the address vector gives its index), and a destination that is ours.
  struct Address {
    bool valid = false;
    Gid gid{};
    std::uint8_t encapsulation = 0;  // as in rnic_path
    bool has_vlan = false;
    std::uint16_t vlan_id = 0;
  };
  /// One UD QP in one multicast group.
  struct Attachment {
    bool valid = false;
    Gid group{};
    std::uint32_t qpn = 0;
  };

  std::array<std::uint8_t, 6> mac{};
  std::array<Address, kAddresses> addresses{};
  std::vector<Attachment> multicast;
  /// Gets every frame that is not RoCE and is for `mac`, a multicast address or all.
  std::optional<std::uint32_t> ethernet_qp;
  /// In the PF's tables, if the NIC has VFs: theirs. All functions share the PF's `multicast`.
  VirtualPorts* virtual_ports = nullptr;
};

}  // namespace rnicsim
