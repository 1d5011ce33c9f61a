#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "model/mac/ets_arbiter.h"
#include "model/registers/contexts.h"
#include "model/scheduler/doorbell_prefetcher.h"
#include "model/scheduler/ready_line.h"
#include "model/sim/block.h"
#include "model/sim/channel.h"
#include "model/sim/probe.h"
#include "model/sim/timer_table.h"
#include "model/wqe_fetcher/wqe_fetcher.h"
#include "pcie/doorbells.h"

namespace rnicsim {

/// A send engine as the scheduler sees it.
class TurnTaker {
 public:
  virtual ~TurnTaker() = default;
  virtual void start_turn(std::uint16_t function, std::uint32_t qpn) = 0;
  /// Something that it may be waiting for has changed.
  virtual void nudge() = 0;
};

/// Gives QPs turns on the send engines: round robin within a priority, and the highest priority
/// first. A few bytes of every QP are on chip, so that a doorbell never waits for a context and
/// nothing scans. See docs/blocks/scheduler.md.
class Scheduler : public sim::Block {
 public:
  static constexpr std::uint32_t kPriorities = protocol::kPriorities;

  Scheduler(const sc_core::sc_module_name& name, sim::Clock& clock, pcie::Doorbells& doorbells,
            WqeFetcher& fetcher);

  /// The first kPriorities engines serve one priority each, so that a paused priority cannot shut
  /// out the others. The rest, up to 64 in all, are shared.
  void add_engine(TurnTaker& engine);
  /// Priorities with a weight share the engines by it, after those without.
  void set_weights(const EtsArbiter::Weights& weights) { weights_ = weights; }
  /// While it is off, QPs wait for their turns.
  void set_enabled(bool enabled) {
    enabled_ = enabled;
    if (enabled && ready_priorities_ != 0) wake_next();
  }
  DoorbellPrefetcher& prefetcher() { return prefetcher_; }
  /// Without this it is first come, first served.
  void set_policy(const SchedulerParams& params, const ContextCache& contexts) {
    params_ = params;
    contexts_ = &contexts;
  }
  /// Firmware has changed the QP.
  void configure(std::uint16_t function, std::uint32_t qpn, const rnic_qp_context& context);

  [[nodiscard]] std::uint16_t producer(std::uint32_t qpn) const { return qps_[qpn].producer; }
  [[nodiscard]] bool in_use(std::uint32_t qpn) const {
    return qpn < qps_.size() && qps_[qpn].in_use;
  }
  [[nodiscard]] std::uint16_t function_of(std::uint32_t qpn) const { return qps_[qpn].function; }

  /// The QP may have something to send, now or from a later cycle.
  void wake(std::uint32_t qpn);
  void wake_later(std::uint32_t qpn, sim::Cycle cycle) { sleepers_.arm(qpn, cycle); }

  /// Whether a QP waits for an engine.
  [[nodiscard]] bool contended() const {
    return ready_priorities_ != 0 && free_ >> kPriorities == 0;
  }
  /// The engine only waits, and wants a nudge if there is contention.
  void park(std::uint32_t engine) { parked_ |= 1ULL << engine; }
  void end_turn(std::uint32_t engine, std::uint32_t qpn, bool has_more);

  /// Fires with the QP and its new producer index for each doorbell that is accepted.
  sim::Probe<std::uint32_t, std::uint16_t> on_doorbell;
  /// Fires with the QP that is given an engine.
  sim::Probe<std::uint32_t> on_turn;
  /// Fires when a QP wants a turn while the scheduler is off.
  sim::Probe<> on_disabled_use;

 private:
  enum class Status : std::uint8_t { kIdle, kReady, kRunning };
  struct Qp {
    std::uint16_t producer = 0;
    std::uint16_t page = 0;
    std::uint16_t function = 0;
    std::uint8_t priority = 0;
    std::uint8_t engine = 0;
    Status status = Status::kIdle;
    bool in_use = false;
  };

  void step() override;
  void ring(pcie::SendDoorbell doorbell);
  void enqueue(std::uint32_t qpn);
  [[nodiscard]] std::uint32_t servable_priorities() const;
  [[nodiscard]] std::uint32_t most_deserving(std::uint32_t priorities) const;
  void grant(std::uint32_t priority);
  void report(sim::Report& report) const override;

  WqeFetcher& fetcher_;
  SchedulerParams params_;
  const ContextCache* contexts_ = nullptr;
  DoorbellPrefetcher prefetcher_;
  sim::CreditPool& push_buffers_;
  sim::Channel<pcie::SendDoorbell> doorbells_{*this, "doorbells queued"};
  std::vector<Qp> qps_;
  std::array<ReadyLine, kPriorities> ready_;
  std::uint32_t ready_priorities_ = 0;
  sim::TimerTable sleepers_{*this};
  std::vector<TurnTaker*> engines_;
  EtsArbiter::Weights weights_{};
  std::array<std::uint64_t, kPriorities> busy_{};  // the engines at work for each priority
  std::uint64_t free_ = 0;                         // a bit for each engine
  std::uint64_t parked_ = 0;
  bool stepping_ = false;
  bool enabled_ = true;

  sim::Counter rung_{*this, "doorbells", "send doorbells accepted"};
  sim::Counter refused_{*this, "bad_doorbells",
                        "doorbells for an unused QP or from a foreign page"};
  sim::Counter turns_{*this, "turns", "turns given to QPs"};
  sim::Counter promoted_{*this, "promoted", "turns given out of order, to a context on chip"};
  sim::Counter ready_peak_{*this, "ready_peak", "most QPs of one priority waiting for a turn"};
};

}  // namespace rnicsim
