#include "model/firmware/congestion.h"

static uint64_t read_wide(struct rnic_bus* bus, uint32_t low_offset) {
  const uint64_t low = rnic_read(bus, low_offset);
  return low | (uint64_t)rnic_read(bus, low_offset + 4) << 32U;
}

void rnic_congestion_start(struct rnic_congestion* cc, struct rnic_bus* bus,
                           const struct rnic_cc_algorithm* algorithm, uint32_t log_send_period) {
  cc->bus = bus;
  cc->algorithm = algorithm;
  cc->event.line_rate_kbps = rnic_read(bus, RNIC_BOARD_LINK_GBPS) * 1000000;
  for (uint32_t i = 0; i < RNIC_CC_PARAMETERS; ++i) {
    cc->event.parameters[i] = read_wide(bus, RNIC_BOARD_PARAMETER(2 * i));
  }
  rnic_write(bus, RNIC_CC_CONTROL,
             RNIC_PUT(RNIC_CC_CONTROL_WANTS, algorithm->wants) |
                 RNIC_PUT(RNIC_CC_CONTROL_LOG_SEND_PERIOD, log_send_period) |
                 RNIC_CC_CONTROL_FIRMWARE | RNIC_CC_CONTROL_LOAD);
}

bool rnic_congestion_serve(struct rnic_congestion* cc) {
  struct rnic_bus* bus = cc->bus;
  rnic_write(bus, RNIC_CORE_EVENTS, RNIC_CORE_EVENTS_CONGESTION);
  const uint32_t word = rnic_read(bus, RNIC_CC_EVENT);
  if ((word & RNIC_CC_EVENT_VALID) == 0) return false;

  struct rnic_cc_event* event = &cc->event;
  event->now_ns = read_wide(bus, RNIC_CC_NOW_LOW);
  event->kind = RNIC_GET(RNIC_CC_EVENT_KIND, word);
  event->ecn = RNIC_GET(RNIC_CC_EVENT_ECN, word);
  event->bytes = rnic_read(bus, RNIC_CC_BYTES);
  event->rtt_ns = rnic_read(bus, RNIC_CC_RTT_NS);
  event->in_flight_bytes = rnic_read(bus, RNIC_CC_IN_FLIGHT);
  event->mtu_bytes = rnic_read(bus, RNIC_CC_MTU);
  struct rnic_cc_flow flow;
  flow.rate_kbps = rnic_read(bus, RNIC_CC_RATE);
  flow.window_bytes = rnic_read(bus, RNIC_CC_WINDOW);
  for (uint32_t i = 0; i < RNIC_CC_STATE_WORDS; ++i) {
    flow.state[i] = rnic_read(bus, RNIC_CC_STATE(i));
  }

  cc->algorithm->on_event(event, &flow);

  rnic_write(bus, RNIC_CC_RATE, flow.rate_kbps);
  rnic_write(bus, RNIC_CC_WINDOW, flow.window_bytes);
  for (uint32_t i = 0; i < RNIC_CC_STATE_WORDS; ++i) {
    rnic_write(bus, RNIC_CC_STATE(i), flow.state[i]);
  }
  rnic_write(bus, RNIC_CC_ANSWER, RNIC_CC_ANSWER_DONE);
  return true;
}
