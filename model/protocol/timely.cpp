#include "model/protocol/timely.h"

#include <algorithm>
#include <cstring>

namespace rnicsim::protocol {
namespace {

constexpr uint32_t kHyperAfter = 5;
constexpr uint32_t kHyperSteps = 5;
constexpr int64_t kNanosecond = 256;

struct State {
  uint64_t updated_at;
  int64_t slope;  // the smoothed change of the RTT, in 1/kNanosecond
  uint32_t previous_rtt;
  uint32_t increases;  // in a row
};
static_assert(sizeof(State) <= sizeof(rnic_cc_flow::state));

/// The share of the rate to give up, of kOne; negative if the rate is to rise.
int64_t cut_for(const Timely& timely, uint32_t rtt, int64_t slope) {
  if (rtt < timely.low_ns) return -1;
  if (rtt > timely.high_ns) return timely.beta * (rtt - timely.high_ns) / rtt;
  if (slope <= 0) return -1;
  const __int128_t cut = __int128_t{timely.beta} * slope / (timely.min_rtt_ns * kNanosecond);
  return static_cast<int64_t>(std::min<__int128_t>(cut, Timely::kOne));
}

}  // namespace

void Timely::operator()(const rnic_cc_event& event, rnic_cc_flow& flow) const {
  State state;
  std::memcpy(&state, flow.state, sizeof state);
  const uint32_t rtt = event.rtt_ns;
  // Once a round trip: only a packet that left after the last update counts.
  if (event.kind != RNIC_CC_ACK || rtt == 0 || event.now_ns < state.updated_at + rtt) return;

  if (state.previous_rtt != 0) {
    const int64_t change = (int64_t{rtt} - state.previous_rtt) * kNanosecond;
    state.slope = static_cast<int64_t>(
        (__int128_t{state.slope} * (kOne - gain) + __int128_t{change} * gain) / kOne);
    int64_t rate = flow.rate_kbps;
    if (const int64_t cut = cut_for(*this, rtt, state.slope); cut < 0) {
      rate += int64_t{step} * (state.increases < kHyperAfter ? 1 : kHyperSteps);
      state.increases = std::min(state.increases + 1, kHyperAfter);
    } else {
      rate = std::max<int64_t>(min_rate, rate - rate * cut / kOne);
      state.increases = 0;
    }
    flow.rate_kbps = static_cast<uint32_t>(std::min<int64_t>(rate, event.line_rate_kbps));
  }
  state.previous_rtt = rtt;
  state.updated_at = event.now_ns;
  std::memcpy(flow.state, &state, sizeof state);
}

}  // namespace rnicsim::protocol
