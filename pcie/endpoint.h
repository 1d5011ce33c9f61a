#pragma once

#include "model/sim/block.h"
#include "model/sim/channel.h"
#include "pcie/config_space.h"
#include "pcie/dma_engine.h"
#include "pcie/doorbell_unit.h"
#include "pcie/link.h"
#include "pcie/msix_table.h"
#include "pcie/register_target.h"
#include "pcie/virtual_functions.h"

namespace rnicsim::pcie {

/// The device's receiver, on the core clock. TLPs come out of the crossing FIFO in order, at the
/// core's width. Completions go to the DMA engine; requests go to configuration space, to the
/// registers and MSI-X table in BAR0, or to the doorbell unit in BAR2. Nothing here ever stalls.
class Endpoint final : public sim::Block, public TlpReceiver {
 public:
  Endpoint(const sc_core::sc_module_name& name, sim::Clock& clock, std::uint32_t width_bytes,
           const PcieParams& params, Direction& down, ConfigSpace& config, MsixTable& msix,
           VirtualFunctions& vfs, DmaEngine& dma, DoorbellUnit& doorbells);

  void connect(RegisterTarget& registers) { registers_ = &registers; }
  void receive(Tlp&& tlp, sim::Time arrival) override;
  /// A completion without data that the device has made itself, to end a read.
  void complete_locally(const Tlp& tlp, sim::Time arrival) {
    datapath_free_ = std::max(datapath_free_, sim::after_crossing(clock(), arrival)) + 1;
    dma_.complete(tlp, datapath_free_);
  }

  /// Fires when the host resets the physical function. Its configuration is reset by then.
  sim::Probe<> on_reset;

 private:
  using Place = VirtualFunctions::Place;

  void step() override;
  void write_memory(const Request& request, const sim::Slice& words);
  [[nodiscard]] std::optional<Place> decode(std::uint64_t address) const;
  MsixTable& table_of(std::uint16_t function);
  void write_bar0(std::uint16_t function, std::uint32_t offset, std::span<const std::uint8_t> data);
  void read_memory(const Request& request);
  [[nodiscard]] std::uint32_t read_bar0(std::uint16_t function, std::uint32_t offset);
  void access_config(const Request& request, const sim::Slice& words);
  void reset();
  void answer(const Request& request, CompletionStatus status, std::uint16_t function = 0,
              sim::Slice data = {});

  Direction& down_;
  ConfigSpace& config_;
  MsixTable& msix_;
  VirtualFunctions& vfs_;
  DmaEngine& dma_;
  DoorbellUnit& doorbells_;
  RegisterTarget* registers_ = nullptr;
  Datapath datapath_;
  sim::Cycle register_cycles_;
  sim::Cycle datapath_free_ = 0;
  sim::Channel<Tlp> requests_{*this, "requests on their way in"};

  sim::Counter register_reads_{*this, "register_reads", "words read from BAR0"};
  sim::Counter register_writes_{*this, "register_writes", "words written to BAR0"};
  sim::Counter partial_writes_{*this, "partial_writes",
                               "writes to BAR0 dropped because they were not of whole words"};
  sim::Counter unsupported_{*this, "unsupported", "requests that no function or BAR claimed"};
};

}  // namespace rnicsim::pcie
