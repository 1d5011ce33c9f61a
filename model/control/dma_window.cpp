#include "model/control/dma_window.h"

#include <algorithm>

#include "model/control/function_window.h"
#include "rnic_registers.h"

namespace rnicsim {

using Kind = pcie::DmaRequest::Kind;

void DmaWindow::advance() {
  if (state_ == State::kIdle && registers_.take(RNIC_DMA_CONTROL, RNIC_DMA_CONTROL_START)) start();
  if (state_ == State::kWaitsForSlot && channel_.slots().take(owner_, 1)) {
    channel_.submit(request_);
    state_ = State::kMoving;
  }
  if (state_ == State::kMoving && done_.done(owner_)) finish(done_.take_failure());
}

void DmaWindow::start() {
  const std::uint32_t control = registers_[RNIC_DMA_CONTROL];
  const std::uint32_t bytes = RNIC_GET(RNIC_DMA_CONTROL_BYTES, control);
  const auto window = registers_.bytes(RNIC_DMA_DATA(0));
  if (bytes == 0 || bytes > window.size()) {
    finish(true);
    return;
  }
  const bool write = (control & RNIC_DMA_CONTROL_WRITE) != 0;
  const std::uint64_t address =
      std::uint64_t{registers_[RNIC_DMA_ADDRESS_HIGH]} << 32U | registers_[RNIC_DMA_ADDRESS_LOW];
  request_ = {write ? Kind::kWrite : Kind::kRead, selected_function(registers_), address,
              owner_.buffers().slice(bytes), &done_};
  if (write) std::ranges::copy(window.first(bytes), request_.data.data());
  state_ = State::kWaitsForSlot;
}

void DmaWindow::finish(bool failed) {
  if (!failed && request_.kind == Kind::kRead) {
    std::ranges::copy(request_.data.bytes(), registers_.bytes(RNIC_DMA_DATA(0)).begin());
  }
  request_ = {};
  state_ = State::kIdle;
  registers_[RNIC_DMA_STATUS] = failed ? RNIC_DMA_STATUS_FAILED : 0;
  registers_[RNIC_CORE_EVENTS] |= RNIC_CORE_EVENTS_DMA_DONE;
}

void DmaWindow::report(sim::Report& report) const {
  if (state_ == State::kWaitsForSlot) report.waits_for("a DMA slot");
  if (state_ == State::kMoving) report.waits_for("a command's DMA");
}

}  // namespace rnicsim
