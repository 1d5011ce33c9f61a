// Control's share of a reset of the whole device.
#include "model/control/control.h"
#include "rnic_registers.h"

namespace rnicsim {
namespace {

std::uint32_t changeable(const AccessMasks& masks) {
  return masks.write | masks.one_clears | masks.one_sets | masks.self_clearing;
}

/// The bits that neither side can change show the hardware, such as the state of the link.
void reset_registers(RegisterFile& registers) {
  for (const RegisterInfo& info : register_table()) {
    const std::uint32_t bits = changeable(info.host) | changeable(info.firmware);
    for (std::uint32_t i = 0; i < info.count; ++i) {
      std::uint32_t& word = registers[info.offset + i * info.stride];
      word = (word & ~bits) | (info.reset & bits);
    }
  }
}

}  // namespace

void Control::begin_reset() {
  halt_processor();
  reset_registers(registers_);
  bring_up_.begin_reset();
  errors_.close();
  dma_window_jammed_ = false;
  functions_.reset();
  port_window_.reset();
  for (std::uint32_t number = 0; number < RNIC_MAX_EQS; ++number) {
    completion_.event_queues().load(number, {});
  }
  wake_next();
}

bool Control::windows_idle() const {
  sim::Report busy;
  dma_window_.report(busy);
  context_window_.report(busy);
  return busy.lines().empty();
}

void Control::end_reset() {
  reset_registers(registers_);
  bring_up_.reset();
  errors_.open();
  reset_processor();
}

}  // namespace rnicsim
