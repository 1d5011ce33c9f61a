// What a QP's context means for its packets.
#pragma once

#include <cstring>

#include "model/mac/mac_params.h"
#include "model/protocol/frame.h"
#include "model/protocol/rc_rules.h"
#include "model/registers/contexts.h"

namespace rnicsim {

inline bool is_reliable(const rnic_qp_context& qp) {
  return qp.config.transport == RNIC_TRANSPORT_RC;
}
inline bool is_connected(const rnic_qp_context& qp) {
  return is_reliable(qp) || qp.config.transport == RNIC_TRANSPORT_UC;
}
/// Whether the QP's requester is at work: in RTS, or finishing what it started in SQD.
inline bool is_requesting(const rnic_qp_context& qp) {
  return qp.config.state == RNIC_QP_RTS || qp.config.state == RNIC_QP_SQD;
}
inline bool is_flushing_sends(const rnic_qp_context& qp) {
  return qp.config.state == RNIC_QP_SQE || qp.config.state == RNIC_QP_ERROR;
}

/// An Ethernet QP takes the same WQEs as a UD one, though without an address.
inline protocol::Transport transport_of(const rnic_qp_context& qp) {
  if (is_reliable(qp)) return protocol::Transport::Rc;
  return is_connected(qp) ? protocol::Transport::Uc : protocol::Transport::Ud;
}

/// The most payload in one packet.
inline std::uint32_t mtu_of(const rnic_qp_context& qp) {
  if (qp.config.transport == RNIC_TRANSPORT_ETHERNET) return MacParams::kJumboBytes;
  return qp.config.log_mtu == 0 ? protocol::kMaxPathMtu : 1U << qp.config.log_mtu;
}

/// Sets `headers` to what every packet of the QP has in common.
inline void address_packet(const rnic_qp_context& qp, protocol::PacketHeaders& headers) {
  const rnic_path& path = qp.path;
  // Copying a constant is several times faster than the string instruction that clears a struct.
  static constexpr protocol::PacketHeaders kBlank;
  std::memcpy(&headers, &kBlank, sizeof headers);
  headers.encapsulation = static_cast<protocol::Encapsulation>(path.encapsulation);
  std::memcpy(headers.destination_mac.data(), path.destination_mac, sizeof path.destination_mac);
  std::memcpy(headers.source_mac.data(), path.source_mac, sizeof path.source_mac);
  headers.has_vlan = path.has_vlan != 0;
  headers.vlan_tci = path.vlan_tci;
  std::memcpy(headers.source_gid.data(), path.source_gid, sizeof path.source_gid);
  std::memcpy(headers.destination_gid.data(), path.destination_gid, sizeof path.destination_gid);
  headers.traffic_class = path.traffic_class;
  headers.hop_limit = path.hop_limit;
  headers.udp_source_port = path.udp_source_port;
  headers.flow_label = path.flow_label;
  headers.mig_req = true;
  headers.pkey = qp.config.pkey;
  headers.destination_qp = qp.config.destination_qp;
}

inline unsigned priority_of(const rnic_path& path) {
  return protocol::priority_of({.has_vlan = path.has_vlan != 0,
                                .vlan_tci = path.vlan_tci,
                                .traffic_class = path.traffic_class});
}

/// Whether a received packet comes from the other end of the QP's connection.
inline bool is_from_peer(const rnic_qp_context& qp, const protocol::PacketHeaders& headers) {
  constexpr unsigned kVlanId = 0xFFF;
  const rnic_path& path = qp.path;
  return static_cast<std::uint8_t>(headers.encapsulation) == path.encapsulation &&
         (headers.vlan_tci & kVlanId) == (path.has_vlan != 0 ? path.vlan_tci & kVlanId : 0) &&
         std::memcmp(headers.destination_mac.data(), path.source_mac, sizeof path.source_mac) ==
             0 &&
         std::memcmp(headers.destination_gid.data(), path.source_gid, sizeof path.source_gid) ==
             0 &&
         std::memcmp(headers.source_gid.data(), path.destination_gid, sizeof path.source_gid) ==
             0 &&
         protocol::pkeys_match(headers.pkey, qp.config.pkey);
}

}  // namespace rnicsim
