#include "model/protocol/dcqcn_connectx.h"

#include <algorithm>
#include <bit>

namespace rnicsim::protocol {
namespace {

/// The knobs count alpha in 1/1024. It is kept with more bits than that, or rounding would take
/// more from it between two CNPs than a CNP adds.
constexpr unsigned kExtraAlphaBits = 21;
constexpr uint32_t kMostAlpha = 1023U << kExtraAlphaBits;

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
    update_alpha(flow, now);
    flow.alpha_flag = 1;
    return;
  }
  const uint32_t first = own_.rate_to_set_on_first_cnp;
  flow.current_rate = first == 0 ? ceiling_ : std::clamp(first, common_.min_rate, ceiling_);
  flow.target_rate = flow.current_rate;
  flow.alpha = std::min(kMostAlpha, common_.initial_alpha);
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
    steps += 1 + run_timer(flow, flow.monitor_at);
    cut(flow);
  }
  if (flow.current_rate == 0) return steps;
  take_ticks(flow.monitor_at, monitor_period_, now);
  return steps + run_timer(flow, now);
}

/// Only at CNPs and cuts, so that rounding does not depend on when packets are sent.
void ConnectxRules::update_alpha(ConnectxState& flow, uint64_t until) const {
  uint64_t ticks = take_ticks(flow.alpha_at, common_.alpha_period, until);
  if (ticks != 0 && flow.alpha_flag != 0) {
    flow.alpha = std::min(kMostAlpha, decay(flow.alpha, common_.gain, 1) + common_.gain);
    flow.alpha_flag = 0;
    --ticks;
  }
  flow.alpha = decay(flow.alpha, common_.gain, ticks);
}

uint32_t ConnectxRules::run_timer(ConnectxState& flow, uint64_t until) const {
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
  update_alpha(flow, flow.monitor_at);
  const uint64_t rate = flow.current_rate;
  const uint64_t loss = std::min(rate * flow.alpha >> (kExtraAlphaBits + own_.gd),
                                 rate * (100 - own_.min_dec_fac) / 100);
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
