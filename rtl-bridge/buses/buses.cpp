#include "rtl-bridge/buses/buses.h"

#include "rtl-bridge/buses/axi_slave.h"
#include "rtl-bridge/buses/doorbell_writes.h"
#include "rtl-bridge/buses/tlp_stream.h"

namespace rnicsim::rtl {

std::unique_ptr<Transactor> make_bus_transactor(const BusSetting& setting) {
  using Use = BusBinding::Use;
  const BusBinding& bus = setting.pins.binding();

  if (bus.type == BusBinding::Type::kTlp) {
    return setting.pins.master() ? make_tlp_monitor(setting) : make_tlp_driver(setting);
  }
  if (bus.use == Use::kDoorbells) return make_axi_doorbells(setting);
  return make_axi_slave(
      setting, bus.use == Use::kHostMemory ? make_host_memory(setting) : make_line_memory(setting));
}

}  // namespace rnicsim::rtl
