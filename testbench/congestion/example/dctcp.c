/* DCTCP's window, as an example of one's own congestion control:
 *
 *     rnicsim run ecn --set nic.cc=dctcp.c
 *
 * nic.congestion.p0 is the largest window in bytes; 0 is 32 packets. */
#include <rnic_cc.h>

enum { ALPHA, ACKED, MARKED };         /* places in flow->state */
enum { ONE = 1 << 16, GAIN_BITS = 4 }; /* of alpha, the share of bytes that are marked */

static void end_round(const struct rnic_cc_event* event, struct rnic_cc_flow* flow) {
  uint32_t* state = flow->state;
  const uint32_t share = (uint32_t)((uint64_t)state[MARKED] * ONE / state[ACKED]);
  state[ALPHA] += (share >> GAIN_BITS) - (state[ALPHA] >> GAIN_BITS);
  if (state[MARKED] == 0) {
    flow->window_bytes += event->mtu_bytes;
  } else {
    flow->window_bytes -= (uint32_t)((uint64_t)flow->window_bytes * state[ALPHA] / ONE / 2);
  }
  state[ACKED] = state[MARKED] = 0;
}

static void on_event(const struct rnic_cc_event* event, struct rnic_cc_flow* flow) {
  const uint32_t most =
      event->parameters[0] != 0 ? (uint32_t)event->parameters[0] : 32 * event->mtu_bytes;
  if (event->kind == RNIC_CC_START) {
    flow->state[ALPHA] = ONE;
  } else if (event->kind == RNIC_CC_ACK) {
    flow->state[ACKED] += event->bytes;
    if (event->ecn) flow->state[MARKED] += event->bytes;
    if (flow->state[ACKED] >= flow->window_bytes) end_round(event, flow);
  } else {
    flow->window_bytes /= 2; /* a loss, a trim or a timeout */
  }
  if (flow->window_bytes > most) flow->window_bytes = most;
  if (flow->window_bytes < event->mtu_bytes) flow->window_bytes = event->mtu_bytes;
}

RNIC_CC_ALGORITHM(RNIC_CC_WANTS_ECN_ECHO, on_event)
