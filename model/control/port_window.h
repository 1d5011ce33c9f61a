#pragma once

#include <functional>
#include <utility>

#include "model/protocol/ethernet.h"
#include "model/registers/port_tables.h"
#include "model/registers/register_file.h"

namespace rnicsim {

/// The hardware behind the PORT_* registers that load the port's tables.
class PortWindow {
 public:
  using MacListener = std::function<void(const protocol::MacAddress&)>;

  PortWindow(RegisterFile& registers, MacListener mac_listener)
      : registers_(registers), mac_listener_(std::move(mac_listener)) {}

  void connect(VirtualPorts& ports) { tables_.virtual_ports = &ports; }
  [[nodiscard]] const PortTables& tables() const { return tables_; }
  /// Carries out the loads that the firmware has asked for.
  void advance();
  void reset() { tables_ = {.virtual_ports = tables_.virtual_ports}; }

 private:
  void load_mac();
  void load_address();
  void load_attachment();
  void load_ethernet_qp();
  PortTables::Gid gid();
  PortTables& selected();

  RegisterFile& registers_;
  MacListener mac_listener_;
  PortTables tables_;
};

}  // namespace rnicsim
