#include "model/functions/virtual_ports.h"

#include <algorithm>
#include <string>

#include "model/protocol/ethernet.h"
#include "model/protocol/frame.h"

namespace rnicsim {
namespace {

constexpr std::uint32_t kGsiQpn = VirtualPort::kGsiQpn;
constexpr protocol::MacAddress kNoAddress{};

}  // namespace

sim::Cycle VirtualPort::earliest_send(std::uint32_t qpn) {
  if (!shaper.limits()) return 0;
  const sim::Time allowed = shaper.earliest(qpn, wheel().now());
  if (allowed <= wheel().now()) return 0;
  ++shaped_;
  return clock().at_or_after(allowed);
}

void VirtualPort::charge(std::uint32_t qpn, std::uint32_t wire_bytes) {
  ++tx_packets_;
  tx_bytes_ += wire_bytes;
  if (shaper.limits()) shaper.charge(qpn, wire_bytes);
}

VirtualPorts::VirtualPorts(sim::Clock& clock, std::uint16_t vfs) {
  ports_.emplace_back("pf", clock);
  for (unsigned vf = 1; vf <= vfs; ++vf) {
    const std::string name = "vf" + std::to_string(vf);
    ports_.emplace_back(name.c_str(), clock);
  }
}

void VirtualPorts::set_address(std::uint16_t vf, const protocol::MacAddress& address) {
  ports_[vf].tables.mac = address;
  std::vector<protocol::MacAddress> all;
  for (const VirtualPort& port : ports_) {
    if (port.tables.mac != kNoAddress) all.push_back(port.tables.mac);
  }
  on_addresses(all);
}

std::uint16_t VirtualPorts::function_at(const protocol::MacAddress& address) const {
  std::uint16_t function = address == kNoAddress ? 0 : vfs();
  while (function != 0 && ports_[function].tables.mac != address) --function;
  return function;
}

std::uint32_t VirtualPorts::steer(const protocol::PacketHeaders& headers) const {
  if (headers.destination_qp != kGsiQpn) return headers.destination_qp;
  const std::uint16_t function = function_at(headers.destination_mac);
  return function == 0 ? kGsiQpn : ports_[function].gsi_qp;
}

bool VirtualPorts::admit(std::uint16_t owner, const protocol::PacketHeaders& headers) {
  VirtualPort& port = ports_[owner];
  if (port.resetting) return false;
  if (owner == 0 ? function_at(headers.destination_mac) != 0
                 : port.tables.mac != headers.destination_mac) {
    ++port.foreign_;
    return false;
  }
  ++port.rx_packets_;
  port.rx_bytes_ += protocol::wire_bytes(protocol::frame_bytes(headers));
  return true;
}

bool vf_may_send(protocol::Bytes frame, const protocol::MacAddress& address) {
  return std::ranges::equal(frame.subspan(address.size(), address.size()), address) &&
         !protocol::is_roce(frame) && !protocol::is_mac_control(frame);
}

}  // namespace rnicsim
