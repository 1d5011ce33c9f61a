#pragma once

#include "model/sim/block.h"
#include "model/sim/ring.h"
#include "pcie/config_space.h"
#include "pcie/datapath.h"
#include "pcie/dma.h"
#include "pcie/dma_arbiter.h"
#include "pcie/dma_jobs.h"
#include "pcie/link.h"
#include "pcie/msix_table.h"
#include "pcie/urgent_sender.h"

namespace rnicsim::pcie {

/// The device's transmitter, on the core clock: it gives the arbiter a turn whenever the datapath
/// is free, and moves the bytes. The queue to the link never blocks, and nothing in it is ever
/// passed. See docs/blocks/dma.md.
///
/// Only a job's last turn can be seen at once; any other first shows at the far end of the link. So
/// the engine may sleep through those, and then take them together, each with its own cycle.
class DmaEngine final : public sim::Block,
                        public Dma,
                        private DmaJobs::Owner,
                        private DmaArbiter::Credits {
 public:
  /// From a write to configuration space until the arbiter follows it.
  static constexpr sim::Cycle kSettingCycles = 2;
  /// From a read's end, behind the pipeline, until its tag and buffer can be used again.
  static constexpr sim::Cycle kReleaseCycles = 2;
  /// The least depth of the pipeline each way.
  static constexpr sim::Cycle kLeastDepth = 3;

  /// The cycles through the pipeline, either way. One more is counted in the request port's.
  static sim::Cycle depth_for(const PcieParams& params) {
    return std::max<sim::Cycle>(params.dma_pipeline_cycles, kLeastDepth + 1) - 1;
  }

  /// Something else, such as RTL, that makes the engine's decisions and moves its bytes.
  class StandIn {
   public:
    virtual ~StandIn() = default;
    virtual void job_submitted() = 0;
    virtual void set(const DmaSettings& settings) = 0;
    virtual void complete(const Tlp& tlp, sim::Cycle cycle) = 0;
  };

  DmaEngine(const sc_core::sc_module_name& name, sim::Clock& clock, std::uint32_t width_bytes,
            const PcieParams& params, Link& link, const ConfigSpace& config, MsixTable& msix,
            const VirtualFunctions& vfs);

  DmaChannel& add_channel(const std::string& name, std::uint32_t depth) override;

  // For the endpoint. Both cycles are in the future.
  /// A completion whose last beat has come in before `cycle`.
  void complete(const Tlp& tlp, sim::Cycle cycle);
  /// The answer to a read of the CPU's, which is ready in `cycle`.
  void send_completion(Tlp&& tlp, sim::Cycle cycle);
  /// Configuration space or the MSI-X table has been written.
  void reconfigure();

  /// Until this is called, it wakes for every turn.
  void allow_sleep() { longest_sleep_ = harmless_sleep_; }
  /// Takes the turns before cycle `end` that it has slept through.
  void take_turns_before(sim::Cycle end);

  /// While it is held, the engine refuses requests as if bus mastering were off.
  void hold(bool held) {
    held_ = held;
    reconfigure();
  }
  [[nodiscard]] bool is_master() const { return config_.bus_master() && !held_; }

  // For a stand-in.
  void hand_over(StandIn& stand_in) { stand_in_ = &stand_in; }
  DmaJobs& jobs() { return jobs_; }
  DmaArbiter& arbiter() { return arbiter_; }
  Direction& link() { return up_; }
  [[nodiscard]] const Datapath& datapath() const { return datapath_; }
  [[nodiscard]] sim::Cycle depth() const { return depth_; }
  [[nodiscard]] std::uint32_t transmit_buffer_bytes() const { return buffer_limit_; }
  /// Hands the link a TLP that was chosen in the given cycle. Returns when it has left.
  sim::Time transmit(Tlp&& tlp, sim::Cycle chosen);
  /// Ends a job that awaits no completion.
  void end(std::uint32_t id, sim::Cycle cycle, bool refused);

 private:
  struct Buffered {
    sim::Time sent = 0;
    std::uint32_t bytes = 0;
  };
  template <class T>
  struct Dated {
    sim::Cycle cycle = 0;
    T value{};
  };

  void step() override;
  void report(sim::Report& report) const override;
  void job_submitted(const DmaJob& job) override;
  [[nodiscard]] bool may_master(std::uint16_t function) const override {
    return vfs_.may_master(function);
  }
  void interrupt_due(DmaRequest&& request, sim::Cycle cycle) override;
  bool cover(FlowClass flow, std::uint32_t payload_bytes) override;

  [[nodiscard]] sim::Cycle harmless_sleep(const PcieParams& params) const;
  void retry_at(sim::Cycle cycle) {
    next_turn_ = std::min(next_turn_, std::max(cycle, next_choice_));
  }
  void take_turn();
  void take_inputs();
  [[nodiscard]] sim::Slice payload_of(const DmaPiece& piece) const;
  void carry_out(DmaPiece& piece);
  sim::Time send(Tlp&& tlp, sim::Cycle through, sim::Time chosen);
  void wait_for_room();
  void wait_for_change();

  Direction& up_;
  const sim::Clock& link_clock_;
  const ConfigSpace& config_;
  const VirtualFunctions& vfs_;
  Datapath datapath_;
  sim::Cycle depth_;
  std::uint32_t buffer_limit_;
  sim::Time crossing_time_;
  DmaSettings settings_;
  StandIn* stand_in_ = nullptr;
  bool held_ = false;

  sim::Cycle harmless_sleep_;
  sim::Cycle longest_sleep_ = 0;
  sim::Cycle turn_cycle_ = 0;  // of the turn being taken, which may be past
  sim::Time turn_time_ = 0;
  sim::Cycle next_turn_ = sim::kNever;  // no earlier one could choose anything
  sim::Cycle next_choice_ = 0;          // also waits for room in the transmit buffer
  sim::Ring<Buffered> buffered_;        // the latest TLPs, up to the buffer's limit
  std::uint32_t buffered_bytes_ = 0;
  sim::Ring<Dated<DmaSettings>> new_settings_;
  sim::Ring<Dated<std::uint16_t>> ended_reads_;
  bool awaits_read_ = false;

  sim::Counter refused_{*this, "refused",
                        "requests dropped: bus mastering or MSI-X was off, or no such vector"};
  DmaArbiter arbiter_{*this};
  DmaJobs jobs_{*this, *this, refused_};
  UrgentSender urgent_;
};

}  // namespace rnicsim::pcie
