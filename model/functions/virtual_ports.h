#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "model/functions/shaper.h"
#include "model/protocol/headers.h"
#include "model/registers/port_tables.h"
#include "model/sim/block.h"
#include "model/sim/probe.h"

namespace rnicsim {

/// One function's side of the Ethernet port: its addresses, its rate limit and its counters.
class VirtualPort : public sim::Block {
 public:
  static constexpr std::uint32_t kGsiQpn = 1;

  using Block::Block;

  // For the send engines.
  /// The cycle from which the rate limit lets the QP start a packet.
  sim::Cycle earliest_send(std::uint32_t qpn);
  void charge(std::uint32_t qpn, std::uint32_t wire_bytes);
  /// The number by which others know the QP.
  [[nodiscard]] std::uint32_t on_wire(std::uint32_t qpn) const {
    return qpn == gsi_qp ? kGsiQpn : qpn;
  }
  void end_turn(std::uint32_t qpn) {
    if (shaper.limits()) shaper.end_turn(qpn, wheel().now());
  }

  // Firmware's, through registers. The PF leaves them unused.
  PortTables tables;
  std::uint32_t gsi_qp = 0;  // stands for QP 1, or is 0
  bool resetting = false;
  Shaper shaper;

  sim::Counter doorbells{*this, "command_doorbells", "writes to the function's command doorbell"};
  sim::Counter resets{*this, "resets",
                      "resets of the VF that the firmware finished, one at enabling"};

 private:
  friend class VirtualPorts;

  sim::Counter tx_packets_{*this, "tx_packets", "packets made, other than ACKs and CNPs"};
  sim::Counter tx_bytes_{*this, "tx_wire_bytes", "their bytes, with preamble and gap"};
  sim::Counter shaped_{*this, "shaped", "times that a send engine was held by the rate limit"};
  sim::Counter rx_packets_{*this, "rx_packets", "unicast RoCE packets for the function's QPs"};
  sim::Counter rx_bytes_{*this, "rx_wire_bytes", "their bytes, with preamble and gap"};
  sim::Counter foreign_{
      *this, "foreign_packets",
      "packets dropped: for a QP of this function, at an address that is not its"};
};

/// The switch between the port and the functions of a NIC that has VFs. See docs/sriov.md.
class VirtualPorts {
 public:
  /// Makes the blocks "pf", "vf1", "vf2" and so on.
  VirtualPorts(sim::Clock& clock, std::uint16_t vfs);

  [[nodiscard]] std::uint16_t vfs() const { return static_cast<std::uint16_t>(ports_.size() - 1); }
  VirtualPort& operator[](std::uint16_t function) { return ports_[function]; }

  void set_address(std::uint16_t vf, const protocol::MacAddress& address);
  /// The QP that a packet is for: each function has a QP 1 of its own.
  [[nodiscard]] std::uint32_t steer(const protocol::PacketHeaders& headers) const;
  /// Whether a packet is addressed to the function that owns its QP. Counts it either way.
  bool admit(std::uint16_t owner, const protocol::PacketHeaders& headers);

  /// Fires with the addresses of all VFs when one changes.
  sim::Probe<const std::vector<protocol::MacAddress>&> on_addresses;

 private:
  /// The PF gets what is for no VF.
  [[nodiscard]] std::uint16_t function_at(const protocol::MacAddress& address) const;

  std::deque<VirtualPort> ports_;
};

/// The tables of one of the functions that share `port`.
inline const PortTables& tables_of(const PortTables& port, std::uint16_t function) {
  return function == 0 ? port : (*port.virtual_ports)[function].tables;
}

/// Whether a VF may send a frame that it built itself: only from its own address, and neither RoCE
/// nor a pause.
bool vf_may_send(protocol::Bytes frame, const protocol::MacAddress& address);

}  // namespace rnicsim
