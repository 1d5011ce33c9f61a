#pragma once

#include <vector>

#include "model/sim/block.h"
#include "model/sim/channel.h"
#include "pcie/endpoint.h"
#include "pcie/read_faults.h"

namespace rnicsim::pcie {

/// The device's error logic: completion timers, the check for poisoned data, and the error bits of
/// configuration space. To the DMA engine, every read that goes wrong ends like a refused one.
/// Runs on the core clock, in Phase::kSoftware.
class ErrorMonitor final : public sim::Block, private TlpReceiver {
 public:
  ErrorMonitor(const sc_core::sc_module_name& name, sim::Clock& clock, const PcieParams& params,
               Link& link, ConfigSpace& config, DmaEngine& dma, Endpoint& endpoint);

  /// Follows each read from now on, which is before the first. A root complex that spoils nothing
  /// answers every read, and then this is not needed.
  void watch_reads();

  /// Fires in the cycle in which the request's owner sees it fail.
  sim::Probe<const ReadError&> on_error;

 private:
  struct Read {
    Request request;
    sim::Cycle deadline = sim::kNever;  // none if the tag is free
    std::uint32_t to_come = 0;          // bytes
    std::uint32_t owed = 0;             // to the DMA engine: more, once data was poisoned
  };
  struct Timer {
    sim::Cycle deadline = 0;
    std::uint16_t tag = 0;
  };
  struct Failure {
    ReadError error;
    std::uint32_t bytes = 0;
  };

  void start_timer(sim::Time sent, std::span<const std::uint8_t> header);
  void receive(Tlp&& tlp, sim::Time arrival) override;
  void give_up(Read& read, ReadFault cause, sim::Time arrival);
  void step() override;
  void expire_timers();
  void announce(Failure failure);

  Link& link_;
  ConfigSpace& config_;
  DmaEngine& dma_;
  Endpoint& endpoint_;
  sim::Time timeout_;
  sim::Time link_latency_;
  std::vector<Read> reads_;  // by tag
  sim::Ring<Timer> timers_;
  std::vector<ReadError> given_up_;  // reads whose requests have yet to end
  sim::Channel<Failure> failures_{*this, "failed reads to report"};

  sim::Counter timeouts_{*this, "completion_timeouts", "reads whose completion did not come"};
  sim::Counter poisoned_{*this, "poisoned_tlps", "completions whose data was marked as bad"};
  sim::Counter unexpected_{*this, "unexpected_completions", "completions that came too late"};
};

}  // namespace rnicsim::pcie
