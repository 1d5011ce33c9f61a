#include "model/protocol/nscc.h"

#include <algorithm>
#include <cstring>

namespace rnicsim::protocol {
namespace {

// The network that the algorithm's constants are stated for.
constexpr uint64_t kReferenceBdp = 150'000;
constexpr uint64_t kReferenceRttNs = 12'000;

constexpr uint32_t kNoQueueNs = 1000;
constexpr uint32_t kAdjustMtus = 8;
constexpr int64_t kAverageWeight = 80;   // a gain of 0.0125
constexpr uint32_t kAverageScale = 64;   // of State::average
constexpr uint32_t kCreditScale = 1024;  // of State::credit
constexpr uint32_t kMostDelayNs = UINT32_MAX / kAverageScale;

/// Times are the low bits of the clock, and only their differences are used.
struct State {
  uint32_t base_rtt;  // the least seen
  uint32_t average;   // of the delay
  uint32_t credit;    // bytes times bytes: the window grows by this over the window
  uint32_t unadjusted_bytes;
  uint32_t unqueued_bytes;  // in a row
  uint32_t adjusted_at;
  uint32_t decreased_at;
  uint32_t period_at;  // of quick adapt, as are the next two
  uint32_t delivered : 31;
  uint32_t lost : 1;
};
static_assert(sizeof(State) == sizeof(rnic_cc_flow::state));

uint32_t at_most(__uint128_t value, uint32_t most) {
  return static_cast<uint32_t>(std::min<__uint128_t>(value, most));
}

/// The work on one event.
struct Update {
  void start() {
    window = most();
    state.base_rtt = config.base_rtt_ns;
    state.adjusted_at = state.period_at = now;
    state.decreased_at = now - config.base_rtt_ns;
  }

  void on_ack() {
    const uint32_t delay = measure_delay();
    state.delivered = at_most(uint64_t{state.delivered} + event.bytes, INT32_MAX);
    state.unadjusted_bytes += event.bytes;
    if (quick_adapt(delay > 4 * uint64_t{config.target_ns})) return;
    const bool unqueued = event.ecn == 0 && delay < kNoQueueNs;
    state.unqueued_bytes =
        unqueued ? at_most(uint64_t{state.unqueued_bytes} + event.bytes, UINT32_MAX) : 0;
    if (event.ecn == 0) {
      increase(delay);
    } else if (delay >= config.target_ns) {
      decrease();
    }
    adjust();
  }

  /// An ACK without a sample stands for the average.
  uint32_t measure_delay() {
    if (event.rtt_ns == 0) return state.average / kAverageScale;
    state.base_rtt = std::min(state.base_rtt, event.rtt_ns);
    const uint32_t delay = std::min(event.rtt_ns - state.base_rtt, kMostDelayNs);
    state.average += (int64_t{delay} * kAverageScale - state.average) / kAverageWeight;
    return delay;
  }

  void increase(uint32_t delay) {
    const __uint128_t scaled = __uint128_t{event.bytes} * bdp;  // over kReferenceBdp
    if (state.unqueued_bytes > window) {
      window += static_cast<uint64_t>(scaled / (4 * kReferenceBdp));
      return;
    }
    const uint64_t gain =
        delay < config.target_ns ? 4 * uint64_t{config.target_ns - delay} : 5 * kReferenceRttNs;
    const __uint128_t credit =
        scaled * event.mtu_bytes * gain / (kReferenceBdp * kReferenceRttNs * kCreditScale);
    state.credit = at_most(state.credit + credit, UINT32_MAX);
  }

  void decrease() {
    const uint64_t target = uint64_t{config.target_ns} * kAverageScale;
    if (state.average <= target || now - state.decreased_at < state.base_rtt) return;
    window -= std::min(window / 2, window * (state.average - target) / state.average * 4 / 5);
    window = std::max<uint64_t>(window, event.mtu_bytes);
    state.decreased_at = now;
  }

  void adjust() {
    const bool round_trip = now - state.adjusted_at >= state.base_rtt;
    if (!round_trip && state.unadjusted_bytes < kAdjustMtus * event.mtu_bytes) return;
    window += (uint64_t{state.credit} * kCreditScale + window / 2) / window;
    state.credit = state.unadjusted_bytes = 0;
    if (!round_trip) return;
    window += bdp * event.mtu_bytes * 15 / (100 * kReferenceBdp);
    state.adjusted_at = now;
  }

  /// True if it has set the window.
  bool quick_adapt(bool delayed) {
    if (now - state.period_at < state.base_rtt + config.target_ns) return false;
    const bool collapse = (delayed || state.lost != 0) && state.delivered < most() / 8;
    if (collapse) {
      window = state.delivered;
      state.credit = state.unadjusted_bytes = 0;
      state.decreased_at = now;
    }
    state.delivered = state.lost = 0;
    state.period_at = now;
    return collapse;
  }

  uint32_t most() const { return std::max(at_most(bdp * 3 / 2, INT32_MAX), event.mtu_bytes); }

  const Nscc& config;
  const rnic_cc_event& event;
  uint64_t window;
  uint32_t now = static_cast<uint32_t>(event.now_ns);
  uint64_t bdp = uint64_t{event.line_rate_kbps} * config.base_rtt_ns / 8'000'000;
  State state{};
};

}  // namespace

void Nscc::operator()(const rnic_cc_event& event, rnic_cc_flow& flow) const {
  Update update{*this, event, flow.window_bytes};
  std::memcpy(&update.state, flow.state, sizeof(State));
  if (event.kind == RNIC_CC_START) {
    update.start();
  } else if (event.kind == RNIC_CC_ACK) {
    update.on_ack();
  } else {
    update.state.lost = 1;
    update.quick_adapt(false);
  }
  flow.window_bytes = std::max(at_most(update.window, update.most()), event.mtu_bytes);
  std::memcpy(flow.state, &update.state, sizeof(State));
}

}  // namespace rnicsim::protocol
