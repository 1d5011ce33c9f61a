#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "model/sim/block.h"
#include "model/sim/probe.h"
#include "model/sim/ring.h"
#include "pcie/dma_channel.h"
#include "pcie/dma_job.h"

namespace rnicsim::pcie {

/// The core's side of the DMA engine. Requests of all channels pass one port into the engine, one a
/// cycle, as jobs; their bytes stay here until the engine fetches or places them.
class DmaJobs {
 public:
  /// From submit() until the arbiter can choose a job, if the port is free.
  static constexpr sim::Cycle kEntryCycles = 3;

  class Owner {
   public:
    virtual ~Owner() = default;
    virtual void job_submitted(const DmaJob& job) = 0;
    /// False for a VF whose bus mastering is off. The PF's is the arbiter's affair.
    [[nodiscard]] virtual bool may_master(std::uint16_t function) const = 0;
    /// An interrupt has passed its channel as a fence, by the future `cycle`.
    virtual void interrupt_due(DmaRequest&& request, sim::Cycle cycle) = 0;
  };

  DmaJobs(sim::Block& engine, Owner& owner, sim::Counter& refused);
  ~DmaJobs();

  /// Channels are numbered from 0 as they are added.
  DmaChannel& add_channel(const std::string& name, std::uint32_t depth);
  [[nodiscard]] std::size_t channels() const { return channels_.size(); }
  [[nodiscard]] const std::string& name_of(std::size_t channel) const;
  /// On the urgent channel, of which it needs a slot.
  void submit_answer(Tlp&& completion);

  /// The cycle from which the next job at the port can be chosen, or kNever.
  [[nodiscard]] sim::Cycle next_entry() const { return next_entry_; }
  DmaJob enter() {
    const DmaJob job = entering_.pop().job;
    port_free_ = next_entry_ + 1;
    next_entry_ =
        entering_.empty() ? sim::kNever : std::max(entering_.front().earliest, port_free_);
    return job;
  }

  /// Slow; for checking a stand-in.
  [[nodiscard]] bool is_open(std::uint32_t id) const {
    return id < requests_.size() && std::ranges::find(free_ids_, id) == free_ids_.end();
  }
  /// `id` is open.
  [[nodiscard]] const DmaRequest& request(std::uint32_t id) const { return requests_[id]; }
  // Both cycles are in the future.
  void free_slot(std::size_t channel, sim::Cycle cycle);
  void end(std::uint32_t id, sim::Cycle cycle, bool ok);

  [[nodiscard]] std::size_t unfinished() const { return requests_.size() - free_ids_.size(); }

  /// The name of a channel that has an unfinished read of `address`, or nothing. Slow.
  [[nodiscard]] std::string_view reader_of(std::uint64_t address) const;

  /// Fires with a read that fails, its channel's name, and the future cycle in which it ends.
  sim::Probe<const DmaRequest&, const std::string&, sim::Cycle> on_failed_read;

 private:
  class Channel;
  struct Entering {
    sim::Cycle earliest = 0;
    DmaJob job;
  };

  void refuse(DmaRequest& request);
  void submit(std::uint8_t channel, DmaJob::Kind kind, std::uint64_t address, DmaRequest&& request);

  sim::Block& engine_;
  Owner& owner_;
  sim::Counter& refused_;
  std::vector<std::unique_ptr<Channel>> channels_;
  sim::Ring<Entering> entering_;
  sim::Cycle port_free_ = 0;
  sim::Cycle next_entry_ = sim::kNever;
  std::vector<DmaRequest> requests_;      // by id
  std::vector<std::uint8_t> channel_of_;  // likewise
  std::vector<std::uint32_t> free_ids_;
};

}  // namespace rnicsim::pcie
