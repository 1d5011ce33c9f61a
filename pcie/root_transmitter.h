#pragma once

#include <vector>

#include "model/sim/block.h"
#include "model/sim/credit_pool.h"
#include "model/sim/ring.h"
#include "pcie/link.h"

namespace rnicsim::pcie {

/// The root complex's output: it cuts read data into completions and chooses each TLP that goes
/// down the link. Writes go first, then the CPU's reads, then completions in the order in which
/// their data became ready. Nothing passes an earlier write; anything passes a blocked read.
///
/// Whatever it is handed spends the root latency in a pipeline first. So it knows its inputs that
/// far ahead, and one step places all the TLPs that start within that time.
class RootTransmitter final : public sim::Block {
 public:
  RootTransmitter(const sc_core::sc_module_name& name, sim::Clock& clock, const PcieParams& params,
                  Direction& down);

  /// Each memory write needs a place here, taken beforehand. It comes back as the write leaves.
  sim::CreditPool& write_queue() { return write_queue_; }
  /// A request of the CPU's.
  void request(Tlp&& tlp);
  /// Answers a read with `data`, in whole words, which memory yields at `time`. No data means
  /// Unsupported Request.
  void complete(const Request& read, sim::Slice&& data, sim::Time time, bool poisoned = false);

 private:
  struct Queued {
    sim::Time ready = 0;
    std::uint64_t order = 0;
    Tlp tlp;
  };
  /// What is left to send of one read.
  struct Answer {
    sim::Time ready = 0;
    Request read;
    sim::Slice data;
    bool poisoned = false;  // its next completion
  };

  void step() override;
  void report(sim::Report& report) const override;
  void wake_before(sim::Time time);
  [[nodiscard]] sim::Time first_ready() const;
  // Each sends a TLP and returns `time`, or returns a later time at which to try again.
  sim::Time try_any(sim::Time time);
  sim::Time try_request(sim::Ring<Queued>& queue, sim::Time time);
  sim::Time try_completion(sim::Time time);
  sim::Time credits_at(FlowClass flow, std::uint32_t payload_bytes, sim::Time time);

  Direction& down_;
  sim::Time latency_;
  sim::Time horizon_;
  std::uint32_t rcb_;
  std::uint32_t mps_;
  bool split_at_rcb_;

  sim::Time decided_until_ = 0;
  std::uint64_t requests_ = 0;
  sim::Ring<Queued> writes_;
  sim::Ring<Queued> reads_;
  sim::Ring<Answer> answers_;  // by ready time
  std::array<bool, kFlowClasses> stalled_{};
  sim::CreditPool write_queue_;

  sim::Counter credit_stalls_{*this, "credit_stalls", "TLPs that waited for the device's credits"};
  sim::Counter reordered_{*this, "reordered", "reads answered ahead of an earlier one"};
};

}  // namespace rnicsim::pcie
