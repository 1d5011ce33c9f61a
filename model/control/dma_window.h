#pragma once

#include <cstdint>

#include "model/registers/register_file.h"
#include "model/sim/block.h"
#include "pcie/dma_channel.h"

namespace rnicsim {

/// The hardware behind the DMA_* registers.
class DmaWindow final : public sim::Part {
 public:
  DmaWindow(sim::Block& owner, RegisterFile& registers, pcie::DmaChannel& channel)
      : Part(owner), owner_(owner), registers_(registers), channel_(channel) {}

  /// Does what can be done in this cycle, and sees to it that the owner is woken for the rest.
  void advance();
  void report(sim::Report& report) const override;

 private:
  enum class State : std::uint8_t { kIdle, kWaitsForSlot, kMoving };

  void start();
  void finish(bool failed);

  sim::Block& owner_;

  RegisterFile& registers_;
  pcie::DmaChannel& channel_;
  State state_ = State::kIdle;
  pcie::DmaRequest request_;
  sim::Countdown done_;
};

}  // namespace rnicsim
