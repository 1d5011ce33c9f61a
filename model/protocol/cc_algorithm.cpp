#include "model/protocol/cc_algorithm.h"

#include <algorithm>
#include <bit>

namespace rnicsim::protocol {
namespace {

using Kind = FlowEvent::Kind;

rnic_cc_kind kind_of(Kind kind) {
  switch (kind) {
    case Kind::kAck:
      return RNIC_CC_ACK;
    case Kind::kCnp:
      return RNIC_CC_CNP;
    case Kind::kLoss:
      return RNIC_CC_LOSS;
    case Kind::kTrim:
      return RNIC_CC_TRIM;
    case Kind::kTimeout:
      return RNIC_CC_TIMEOUT;
    default:
      return RNIC_CC_SEND;
  }
}

}  // namespace

FlowResult AlgorithmController::handle(const FlowEvent& event, FlowState& state) const {
  auto flow = std::bit_cast<AlgorithmState>(state);
  FlowResult result{true, 1};
  if (event.kind == Kind::kMark) {
    result.acted = notify(flow.notify_at, event.now, config_.cnp_interval);
  } else {
    if (flow.window == 0) call(RNIC_CC_START, event, flow);
    if (event.kind != Kind::kSend || (config_.wants & RNIC_CC_WANTS_SENDS) != 0) {
      call(kind_of(event.kind), event, flow);
      result.steps = config_.steps;
    }
    if (event.kind == Kind::kSend) {
      result.acted = flow.rate != 0;
      if (result.acted) config_.pacer.schedule(flow, flow.rate, event.now, event.bytes);
    }
  }
  state = std::bit_cast<FlowState>(flow);
  return result;
}

void AlgorithmController::call(rnic_cc_kind kind, const FlowEvent& event,
                               AlgorithmState& flow) const {
  rnic_cc_event told{
      .now_ns = nanoseconds(event.now),
      .kind = kind,
      .bytes = event.bytes,
      .rtt_ns = static_cast<uint32_t>(std::min<uint64_t>(nanoseconds(event.rtt), UINT32_MAX)),
      .ecn = event.ecn ? 1U : 0U,
      .in_flight_bytes = event.in_flight,
      .mtu_bytes = event.mtu,
      .line_rate_kbps = config_.line_rate};
  std::ranges::copy(config_.parameters, told.parameters);
  rnic_cc_flow seen{.rate_kbps = flow.rate == 0 ? config_.line_rate : flow.rate,
                    .window_bytes = flow.window == 0 ? RNIC_CC_NO_WINDOW : flow.window};
  std::ranges::copy(flow.own, seen.state);

  config_.on_event(told, seen);

  std::ranges::copy(seen.state, flow.own.begin());
  flow.window = std::max(seen.window_bytes, 1U);
  flow.rate = seen.rate_kbps >= config_.line_rate ? 0 : std::max(seen.rate_kbps, 1U);
  if (flow.rate == 0) flow.send_at = 0;
}

uint64_t AlgorithmController::nanoseconds(uint64_t ticks) const {
  return static_cast<uint64_t>(__uint128_t{ticks} * 1'000'000'000 / config_.ticks_per_second);
}

}  // namespace rnicsim::protocol
