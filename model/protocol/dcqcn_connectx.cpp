#include "model/protocol/dcqcn_connectx.h"

#include <algorithm>
#include <bit>

namespace rnicsim::protocol {
namespace {

constexpr uint32_t kOne = 1024;

constexpr uint32_t ten_bits(uint32_t fraction) {
  constexpr uint32_t kUnit = kDcqcnOne / kOne;
  return (fraction + kUnit / 2) / kUnit;
}

/// Moves a periodic timer past `until`, and returns how often it ticked.
uint64_t take_ticks(uint64_t& next, uint64_t period, uint64_t until) {
  const uint64_t ticks = until < next ? 0 : (until - next) / period + 1;
  next += ticks * period;
  return ticks;
}

}  // namespace

ConnectxRules::ConnectxRules(const DcqcnConfig& common, const ConnectxConfig& own)
    : common_(common),
      own_(own),
      pacer_(common.pacer()),
      ceiling_(own.max_rate == 0 ? common.line_rate
                                 : std::clamp(own.max_rate, common.min_rate, common.line_rate)),
      keep_(kOne - ten_bits(common.gain)),
      monitor_period_(std::max<uint64_t>(common.cut_interval, 1)) {}

FlowResult ConnectxRules::handle(const FlowEvent& event, FlowState& state) const {
  auto flow = std::bit_cast<ConnectxState>(state);
  FlowResult result{.steps = 1};
  if (event.kind == FlowEvent::Kind::kMark) {
    result.acted = notify(flow.notify_at, event.now, common_.cnp_interval);
  } else {
    result.steps += catch_up(flow, event.now);
    if (event.kind == FlowEvent::Kind::kCnp) on_cnp(flow, event.now);
    result.acted = flow.current_rate != 0;
    if (event.kind == FlowEvent::Kind::kSend && result.acted) {
      result.steps += on_send(flow, event.now, event.bytes);
    }
  }
  state = std::bit_cast<FlowState>(flow);
  return result;
}

void ConnectxRules::on_cnp(ConnectxState& flow, uint64_t now) const {
  flow.cut_flag = 1;
  if (flow.current_rate != 0) {
    flow.alpha_flag = 1;
    return;
  }
  const uint32_t first = own_.rate_to_set_on_first_cnp;
  flow.current_rate = first == 0 ? ceiling_ : std::clamp(first, common_.min_rate, ceiling_);
  flow.target_rate = flow.current_rate;
  flow.alpha = static_cast<uint16_t>(std::min(kOne - 1, ten_bits(common_.initial_alpha)));
  flow.alpha_at = now + common_.alpha_period;
  flow.monitor_at = now + monitor_period_;
}

uint32_t ConnectxRules::on_send(ConnectxState& flow, uint64_t now, uint32_t wire_bytes) const {
  pacer_.schedule(flow, flow.current_rate, now, wire_bytes);
  if (flow.increase_at == 0) return 0;
  const uint64_t bytes = uint64_t{flow.bytes} + wire_bytes;
  flow.bytes = static_cast<uint32_t>(bytes % common_.increase_bytes);
  if (bytes < common_.increase_bytes) return 0;
  flow.byte_stage = 1;
  return 1 + increase(flow, bytes / common_.increase_bytes, false);
}

uint32_t ConnectxRules::catch_up(ConnectxState& flow, uint64_t now) const {
  uint32_t steps = 1;
  if (flow.cut_flag != 0 && flow.monitor_at <= now) {
    steps += 1 + run_timers(flow, flow.monitor_at);
    cut(flow);
  }
  if (flow.current_rate == 0) return steps;
  take_ticks(flow.monitor_at, monitor_period_, now);
  return steps + run_timers(flow, now);
}

uint32_t ConnectxRules::run_timers(ConnectxState& flow, uint64_t until) const {
  // Rounding down takes at least 1 from alpha in each period, so this ends within 1,024.
  for (uint64_t ticks = take_ticks(flow.alpha_at, common_.alpha_period, until); ticks != 0;
       --ticks) {
    const uint32_t rise = flow.alpha_flag != 0 ? kOne - keep_ : 0;
    flow.alpha = static_cast<uint16_t>(std::min(kOne - 1, keep_ * flow.alpha / kOne + rise));
    flow.alpha_flag = 0;
    if (flow.alpha == 0 || keep_ == kOne) break;
  }
  if (flow.increase_at == 0) return 0;
  return increase(flow, take_ticks(flow.increase_at, common_.increase_period, until), true);
}

uint32_t ConnectxRules::increase(ConnectxState& flow, uint64_t count, bool by_timer) const {
  const uint32_t threshold = common_.fast_recovery_stages;
  uint32_t steps = 0;
  while (count != 0) {
    ++steps;
    const uint32_t stage = flow.timer_stage;
    const uint32_t above = stage == threshold ? common_.additive_step : common_.hyper_step;
    const bool counts = by_timer && stage <= threshold;
    count -= raise_rates(flow.current_rate, flow.target_rate, stage < threshold ? 0 : above,
                         ceiling_, counts ? 1 : count);
    if (counts) ++flow.timer_stage;
    if (release_if_recovered(flow)) break;
  }
  return steps;
}

void ConnectxRules::cut(ConnectxState& flow) const {
  if (own_.clamp_tgt_rate || flow.byte_stage != 0 ||
      (flow.timer_stage != 0 && own_.clamp_tgt_rate_after_time_inc)) {
    flow.target_rate = flow.current_rate;
  }
  const uint64_t rate = flow.current_rate;
  const uint64_t loss =
      std::min(rate * flow.alpha >> own_.gd, rate * (100 - own_.min_dec_fac) / 100);
  flow.current_rate = std::max(common_.min_rate, static_cast<uint32_t>(rate - loss));
  flow.increase_at = flow.monitor_at + common_.increase_period;
  flow.bytes = flow.timer_stage = flow.cut_flag = flow.byte_stage = 0;
  release_if_recovered(flow);
}

bool ConnectxRules::release_if_recovered(ConnectxState& flow) const {
  if (flow.current_rate != ceiling_ || flow.cut_flag != 0) return false;
  flow = {.notify_at = flow.notify_at};
  return true;
}

}  // namespace rnicsim::protocol
