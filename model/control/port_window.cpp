#include "model/control/port_window.h"

#include <algorithm>

#include "model/control/function_window.h"
#include "rnic_registers.h"

namespace rnicsim {

void PortWindow::advance() {
  if (registers_.take(RNIC_PORT_MAC_HIGH, RNIC_PORT_MAC_HIGH_LOAD)) load_mac();
  if (registers_.take(RNIC_PORT_ADDRESS, RNIC_PORT_ADDRESS_LOAD)) load_address();
  if (registers_.take(RNIC_PORT_MULTICAST, RNIC_PORT_MULTICAST_LOAD)) load_attachment();
  if (registers_.take(RNIC_PORT_ETHERNET_QP, RNIC_PORT_ETHERNET_QP_LOAD)) load_ethernet_qp();
}

void PortWindow::load_mac() {
  const std::uint32_t high = RNIC_GET(RNIC_PORT_MAC_HIGH_BYTES, registers_[RNIC_PORT_MAC_HIGH]);
  protocol::store_be16(tables_.mac.data(), static_cast<std::uint16_t>(high));
  protocol::store_be32(&tables_.mac[2], registers_[RNIC_PORT_MAC_LOW]);
  if (mac_listener_) mac_listener_(tables_.mac);
}

PortTables& PortWindow::selected() {
  const std::uint16_t function = selected_function(registers_);
  return function == 0 ? tables_ : (*tables_.virtual_ports)[function].tables;
}

PortTables::Gid PortWindow::gid() {
  PortTables::Gid bytes{};
  std::ranges::copy(registers_.bytes(RNIC_PORT_GID(0)), bytes.begin());
  return bytes;
}

void PortWindow::load_address() {
  const std::uint32_t word = registers_[RNIC_PORT_ADDRESS];
  PortTables::Address& entry = selected().addresses.at(RNIC_GET(RNIC_PORT_ADDRESS_INDEX, word));
  entry.valid = (word & RNIC_PORT_ADDRESS_VALID) != 0;
  entry.gid = gid();
  entry.encapsulation = RNIC_GET(RNIC_PORT_ADDRESS_ENCAPSULATION, word);
  entry.has_vlan = (word & RNIC_PORT_ADDRESS_HAS_VLAN) != 0;
  entry.vlan_id = RNIC_GET(RNIC_PORT_ADDRESS_VLAN_ID, word);
}

void PortWindow::load_attachment() {
  const std::uint32_t word = registers_[RNIC_PORT_MULTICAST];
  const std::size_t index = RNIC_GET(RNIC_PORT_MULTICAST_INDEX, word);
  const std::uint32_t qpn = RNIC_GET(RNIC_PORT_MULTICAST_QP, word);
  if (index >= tables_.multicast.size()) tables_.multicast.resize(index + 1);
  tables_.multicast[index] = {qpn != 0, gid(), qpn};
}

void PortWindow::load_ethernet_qp() {
  const std::uint32_t qpn =
      RNIC_GET(RNIC_PORT_ETHERNET_QP_NUMBER, registers_[RNIC_PORT_ETHERNET_QP]);
  selected().ethernet_qp.reset();
  if (qpn != 0) selected().ethernet_qp = qpn;
}

}  // namespace rnicsim
