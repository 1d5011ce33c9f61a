#include "model/control/native_processor.h"

#include "model/firmware/firmware.h"
#include "rnic_registers.h"

/// The firmware's bus, when the firmware is compiled into the model.
struct rnic_bus {
  rnicsim::FirmwareBus& registers;
  std::uint64_t accesses = 0;
};

std::uint32_t rnic_read(rnic_bus* bus, std::uint32_t offset) {
  ++bus->accesses;
  return bus->registers.firmware_read(offset);
}

void rnic_write(rnic_bus* bus, std::uint32_t offset, std::uint32_t value) {
  ++bus->accesses;
  bus->registers.firmware_write(offset, value);
}

namespace rnicsim {

NativeProcessor::NativeProcessor(FirmwareBus& bus, const ControlParams& params)
    : bus_(bus), params_(params), firmware_(std::make_unique_for_overwrite<rnic_firmware>()) {}

NativeProcessor::~NativeProcessor() = default;

sim::Cycle NativeProcessor::run(sim::Cycle now) {
  if (bus_.firmware_peek(RNIC_CORE_EVENTS) == 0) return now;
  rnic_bus bus{bus_};
  rnic_firmware_run(firmware_.get(), &bus);
  return now + params_.event_cycles + bus.accesses * params_.access_cycles;
}

}  // namespace rnicsim
