#include "model/control/error_queue.h"

#include "rnic_registers.h"

namespace rnicsim {

ErrorQueue::ErrorQueue(sim::Block& owner, RegisterFile& registers)
    : registers_(registers),
      arrivals_(owner, "errors on their way in"),
      errors_(owner, "errors", "failed reads and ECC errors that the hardware found") {}

void ErrorQueue::advance() {
  while (arrivals_.peek() != nullptr) {
    const HardwareError error = arrivals_.pop();
    if (!open_) continue;
    ++errors_;
    if (error.fatal || waiting_.size() < kDepth) waiting_.push(error);
    open_ = !error.fatal;
    if (error.fatal) on_fatal();
  }
  if (!waiting_.empty() && (registers_[RNIC_ERROR_CAUSE] & RNIC_ERROR_CAUSE_VALID) == 0) {
    show(waiting_.pop());
    registers_[RNIC_ERROR_CAUSE] |= RNIC_ERROR_CAUSE_VALID;
    registers_[RNIC_CORE_EVENTS] |= RNIC_CORE_EVENTS_ERROR;
  }
}

void ErrorQueue::close() {
  open_ = false;
  waiting_.clear();
  show({});
}

void ErrorQueue::show(const HardwareError& error) {
  registers_[RNIC_ERROR_CAUSE] = RNIC_PUT(RNIC_ERROR_CAUSE_SYNDROME, error.syndrome) |
                                 RNIC_PUT(RNIC_ERROR_CAUSE_SOURCE, error.source) |
                                 (error.fatal ? RNIC_ERROR_CAUSE_FATAL : 0);
  registers_[RNIC_ERROR_ADDRESS_LOW] = static_cast<std::uint32_t>(error.address);
  registers_[RNIC_ERROR_ADDRESS_HIGH] = static_cast<std::uint32_t>(error.address >> 32U);
}

}  // namespace rnicsim
