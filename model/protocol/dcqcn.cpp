#include "model/protocol/dcqcn.h"

#include <algorithm>
#include <bit>

namespace rnicsim::protocol {
namespace {

constexpr uint32_t multiply(uint32_t value, uint32_t fraction) {
  return static_cast<uint32_t>((uint64_t{value} * fraction + kDcqcnOne / 2) / kDcqcnOne);
}

/// Forgets all but alpha, which goes on decaying, and the receiver's role.
void release(DcqcnState& flow) {
  flow = {.notify_at = flow.notify_at,
          .cut_at = flow.cut_at,
          .alpha = flow.alpha,
          .was_cut = flow.was_cut};
}

}  // namespace

uint32_t decay(uint32_t alpha, uint32_t gain, uint64_t periods) {
  for (uint32_t factor = kDcqcnOne - gain; periods != 0; periods /= 2) {
    if (periods % 2 != 0) alpha = multiply(alpha, factor);
    factor = multiply(factor, factor);
  }
  return alpha;
}

uint64_t raise_rates(uint32_t& current, uint32_t& target, uint32_t step, uint32_t ceiling,
                     uint64_t most) {
  const uint32_t lag = target - current;
  const uint32_t room = ceiling - target;
  const uint32_t next_lag = (lag + std::min(step, room)) / 2;
  // Each increase halves the lag's distance from the step, so within 32 the lag stops changing.
  // From there both rates climb in a straight line.
  uint64_t count = 1;
  if (next_lag == lag && step <= room) {
    count = step == 0 ? most : std::min<uint64_t>(most, room / step);
  }
  target += static_cast<uint32_t>(count * std::min(step, room));
  current = target - next_lag;
  return count;
}

FlowResult DcqcnRules::handle(const FlowEvent& event, FlowState& state) const {
  auto flow = std::bit_cast<DcqcnState>(state);
  FlowResult result;
  if (event.kind == FlowEvent::Kind::kSend) result = charge(flow, event.now, event.bytes);
  if (event.kind == FlowEvent::Kind::kCnp) result = react(flow, event.now);
  if (event.kind == FlowEvent::Kind::kMark) result = {on_marked_packet(flow, event.now), 1};
  state = std::bit_cast<FlowState>(flow);
  return result;
}

bool DcqcnRules::on_marked_packet(DcqcnState& flow, uint64_t now) const {
  return notify(flow.notify_at, now, config_.cnp_interval);
}

bool DcqcnRules::on_cnp(DcqcnState& flow, uint64_t now) const { return react(flow, now).acted; }

void DcqcnRules::on_send(DcqcnState& flow, uint64_t now, uint32_t wire_bytes) const {
  charge(flow, now, wire_bytes);
}

void DcqcnRules::catch_up(DcqcnState& flow, uint64_t now) const { run_timer(flow, now); }

FlowResult DcqcnRules::react(DcqcnState& flow, uint64_t now) const {
  uint32_t steps = run_timer(flow, now) + 1;
  if (flow.was_cut != 0) {
    if (now - flow.cut_at < config_.cut_interval) return {false, steps};
    steps += std::bit_width((now - flow.cut_at) / config_.alpha_period);
  }
  const uint32_t severity = alpha(flow, now);
  const uint32_t before = rate(flow);
  flow.target_rate = before;
  flow.current_rate = std::max(config_.min_rate, before - multiply(before, severity / 2));
  flow.alpha = multiply(severity, kDcqcnOne - config_.gain) + config_.gain;
  flow.cut_at = now;
  flow.was_cut = 1;
  flow.timer_stage = flow.byte_stage = 0;
  flow.bytes = 0;
  if (flow.current_rate >= config_.line_rate) release(flow);
  return {true, steps + 1};
}

FlowResult DcqcnRules::charge(DcqcnState& flow, uint64_t now, uint32_t wire_bytes) const {
  uint32_t steps = run_timer(flow, now) + 1;
  if (!flow.limited()) return {false, steps};
  pacer_.schedule(flow, flow.current_rate, now, wire_bytes);
  const uint64_t bytes = uint64_t{flow.bytes} + wire_bytes;
  flow.bytes = static_cast<uint32_t>(bytes % config_.increase_bytes);
  if (bytes >= config_.increase_bytes) {
    steps += 1 + increase(flow, flow.byte_stage, flow.byte_stage + bytes / config_.increase_bytes);
  }
  return {true, steps};
}

/// Returns its steps.
uint32_t DcqcnRules::run_timer(DcqcnState& flow, uint64_t now) const {
  if (!flow.limited()) return 1;
  return 1 + increase(flow, flow.timer_stage, (now - flow.cut_at) / config_.increase_period);
}

uint32_t DcqcnRules::alpha(const DcqcnState& flow, uint64_t now) const {
  if (flow.was_cut == 0) return config_.initial_alpha;
  return decay(flow.alpha, config_.gain, (now - flow.cut_at) / config_.alpha_period);
}

/// What the next increase adds to the target.
uint32_t DcqcnRules::target_step(const DcqcnState& flow) const {
  const auto [fewer, more] = std::minmax(flow.timer_stage, flow.byte_stage);
  if (more < config_.fast_recovery_stages) return 0;
  return fewer > config_.fast_recovery_stages ? config_.hyper_step : config_.additive_step;
}

/// Makes increases until `stage`, one of the flow's two counts, is `until`. Returns its steps.
uint32_t DcqcnRules::increase(DcqcnState& flow, uint64_t& stage, uint64_t until) const {
  const uint64_t threshold = config_.fast_recovery_stages;
  uint32_t steps = 0;
  while (stage < until) {
    ++steps;
    // The kind of step can change only around the threshold.
    const uint64_t end =
        stage > threshold ? until : std::min(until, std::max(threshold, stage + 1));
    const uint32_t step = target_step(flow);
    stage += raise_rates(flow.current_rate, flow.target_rate, step, config_.line_rate, end - stage);
    if (flow.current_rate == config_.line_rate) {
      release(flow);
      break;
    }
  }
  return steps;
}

}  // namespace rnicsim::protocol
