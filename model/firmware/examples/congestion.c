/* The reference firmware, and congestion control that runs on the management core:
 *
 *     rnicsim run victim-flow --firmware congestion
 *
 * A CNP takes a share off the rate, and each quiet period adds a step. The share follows how often
 * CNPs come. The core could not keep up with every packet, so it asks for few SEND events. */
#include "model/firmware/congestion.h"

#include "model/firmware/firmware.h"
#include "model/firmware/riscv/runtime.h"

enum { LAST_NS, SHARE }; /* places in flow->state */
enum {
  ONE = 1 << 12, /* of the share */
  MOST_SHARE = ONE / 2,
  PERIOD_NS = 55000,   /* just above the time between two CNPs */
  STEPS_TO_LINE = 200, /* periods from no rate to the line rate */
  LOG_SEND_PERIOD = 13 /* 8,192 cycles */
};

static void on_event(const struct rnic_cc_event* event, struct rnic_cc_flow* flow) {
  uint32_t* state = flow->state;
  const uint32_t now = (uint32_t)event->now_ns;
  const uint32_t step = event->line_rate_kbps / STEPS_TO_LINE;
  if (event->kind == RNIC_CC_START) {
    state[SHARE] = MOST_SHARE;
  } else if (event->kind == RNIC_CC_CNP) {
    flow->rate_kbps -= flow->rate_kbps / ONE * state[SHARE];
    if (flow->rate_kbps < step) flow->rate_kbps = step;
    state[SHARE] += (MOST_SHARE - state[SHARE]) / 8;
    state[LAST_NS] = now;
  } else if (now - state[LAST_NS] >= PERIOD_NS) {
    flow->rate_kbps += step;
    state[SHARE] -= state[SHARE] / 8;
    state[LAST_NS] += PERIOD_NS;
  }
}

RNIC_CC_ALGORITHM(RNIC_CC_WANTS_CNPS | RNIC_CC_WANTS_SENDS, on_event)

static struct rnic_firmware firmware;
static struct rnic_congestion congestion;

int main(void) {
  rnic_congestion_start(&congestion, RNIC_BUS, &rnic_cc, LOG_SEND_PERIOD);
  for (;;) {
    if ((rnic_read(RNIC_BUS, RNIC_CORE_EVENTS) & ~RNIC_CORE_EVENTS_CONGESTION) != 0) {
      rnic_firmware_run(&firmware, RNIC_BUS);
    }
    if (!rnic_congestion_serve(&congestion)) rnic_wait();
  }
}
