// DCQCN as in Zhu et al., "Congestion Control for Large-Scale RDMA Deployments" (SIGCOMM 2015), in
// fixed point and without timers: a flow catches up from its timestamps when it is looked at.
// Time is in ticks of the caller's clock and never runs backwards. Rates are in kb/s.
#pragma once

#include <cstdint>
#include <type_traits>

#include "model/protocol/congestion.h"

namespace rnicsim::protocol {

/// 1.0 for alpha and g.
inline constexpr uint32_t kDcqcnOne = 1U << 31U;

struct DcqcnConfig {
  uint64_t ticks_per_second = 0;
  uint32_t line_rate = 0;
  uint32_t min_rate = 0;       ///< at least 1
  uint32_t additive_step = 0;  ///< Rai
  uint32_t hyper_step = 0;     ///< Rhai
  uint32_t gain = 0;           ///< g
  uint32_t initial_alpha = 0;
  uint32_t fast_recovery_stages = 0;  ///< F
  uint32_t increase_bytes = 0;        ///< B; at least 1
  uint64_t increase_period = 0;       ///< T; at least 1
  uint64_t alpha_period = 0;          ///< K; at least 1
  uint64_t cnp_interval = 0;          ///< N
  uint64_t cut_interval = 0;          ///< CNPs this soon after a cut are ignored
  uint64_t catch_up = 0;              ///< a packet no later than this keeps the flow's schedule
  uint64_t byte_time = 0;             ///< if not 0, stands for `ticks_per_second`; see Pacer

  Pacer pacer() const {
    return {byte_time != 0 ? byte_time : Pacer::byte_time_at(ticks_per_second), catch_up};
  }
};

/// alpha (1 - gain)^periods.
uint32_t decay(uint32_t alpha, uint32_t gain, uint64_t periods);

/// Raises `target` by `step`, up to `ceiling`, and `current` halfway to it: once, or up to `most`
/// times where that is a straight line. Returns how often.
uint64_t raise_rates(uint32_t& current, uint32_t& target, uint32_t step, uint32_t ceiling,
                     uint64_t most);

/// One QP, in both roles. All zero is a flow at line rate that never met congestion.
struct DcqcnState {
  uint32_t current_rate = 0;  ///< Rc, or 0 at line rate
  uint32_t send_fraction = 0;
  uint64_t send_at = 0;
  uint64_t notify_at = 0;
  uint32_t target_rate = 0;  ///< Rt
  uint32_t bytes = 0;        ///< towards the next byte stage
  uint64_t cut_at = 0;       ///< the last cut, from which both timers run
  uint64_t timer_stage = 0;
  uint64_t byte_stage = 0;
  uint32_t alpha = 0;  ///< just after the last cut
  uint32_t was_cut = 0;

  bool limited() const { return current_rate != 0; }
  bool operator==(const DcqcnState&) const = default;
};
static_assert(std::is_trivially_copyable_v<DcqcnState> && sizeof(DcqcnState) == sizeof(FlowState));

/// The rules, for any number of flows.
class DcqcnRules final : public CongestionController {
 public:
  explicit DcqcnRules(const DcqcnConfig& config) : config_(config), pacer_(config.pacer()) {}

  FlowResult handle(const FlowEvent& event, FlowState& state) const override;

  /// Receiver: a marked packet came. True if it draws a CNP.
  bool on_marked_packet(DcqcnState& flow, uint64_t now) const;
  /// Sender: a CNP came. False if it is ignored.
  bool on_cnp(DcqcnState& flow, uint64_t now) const;
  /// Sender: a packet leaves. Schedules the next one and advances the byte counter.
  void on_send(DcqcnState& flow, uint64_t now, uint32_t wire_bytes) const;

  /// Applies the timer's increases up to and including `now`, in a few hundred operations at most.
  /// Calling it more often changes nothing.
  void catch_up(DcqcnState& flow, uint64_t now) const;

  /// As of the last catch_up().
  uint32_t rate(const DcqcnState& flow) const {
    return flow.limited() ? flow.current_rate : config_.line_rate;
  }
  uint32_t alpha(const DcqcnState& flow, uint64_t now) const;

 private:
  FlowResult react(DcqcnState& flow, uint64_t now) const;
  FlowResult charge(DcqcnState& flow, uint64_t now, uint32_t wire_bytes) const;
  uint32_t run_timer(DcqcnState& flow, uint64_t now) const;
  uint32_t target_step(const DcqcnState& flow) const;
  uint32_t increase(DcqcnState& flow, uint64_t& stage, uint64_t until) const;

  DcqcnConfig config_;
  Pacer pacer_;
};

}  // namespace rnicsim::protocol
