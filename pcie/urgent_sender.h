#pragma once

#include "model/sim/block.h"
#include "model/sim/channel.h"
#include "pcie/config_space.h"
#include "pcie/dma_jobs.h"
#include "pcie/msix_table.h"
#include "pcie/virtual_functions.h"

namespace rnicsim::pcie {

/// Feeds the DMA engine's urgent channel with the device's own TLPs: answers to the CPU's reads,
/// and MSI-X messages. They share a queue, so an answer never passes an earlier message.
class UrgentSender final : public sim::Process {
 public:
  static constexpr std::uint32_t kDepth = 4;

  /// Adds the first channel to `jobs`.
  UrgentSender(sim::Block& engine, DmaJobs& jobs, const ConfigSpace& config, MsixTable& msix,
               const VirtualFunctions& vfs, sim::Counter& refused);

  // Both cycles are in the future.
  void answer(Tlp&& completion, sim::Cycle cycle) { answers_.send(cycle, std::move(completion)); }
  void raise(DmaRequest&& interrupt, sim::Cycle cycle) {
    raised_.send(cycle, std::move(interrupt));
  }
  /// A mask may have been lifted.
  void recheck_pending() {
    check_pending_ = true;
    wake_next();
  }

 private:
  struct Vector {
    std::uint16_t function = 0;
    std::uint32_t number = 0;
  };

  void step() override;
  [[nodiscard]] std::optional<Vector> find_released() const;
  MsixTable& table_of(std::uint16_t function);
  [[nodiscard]] bool may_interrupt(std::uint16_t function) const;
  const DmaRequest* next_to_signal();
  void finish(bool ok);
  void send_message(std::uint16_t function, std::uint32_t vector, sim::Countdown* done);

  DmaJobs& jobs_;
  DmaChannel& channel_;
  const ConfigSpace& config_;
  MsixTable& msix_;
  const VirtualFunctions& vfs_;
  bool in_line_ = false;  // for a slot
  bool check_pending_ = false;
  sim::Channel<Tlp> answers_{*this, "completions to send"};
  sim::Channel<DmaRequest> raised_{*this, "interrupts to signal"};

  sim::Counter& refused_;
  sim::Counter interrupts_;
  sim::Counter masked_;
};

}  // namespace rnicsim::pcie
