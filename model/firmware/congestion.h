/* Runs an algorithm that is written against rnic_cc.h in firmware. See docs/congestion.md. */
#ifndef RNICSIM_MODEL_FIRMWARE_CONGESTION_H
#define RNICSIM_MODEL_FIRMWARE_CONGESTION_H

#include <stdbool.h>

#include "model/protocol/rnic_cc.h"
#include "rnic_registers.h"

struct rnic_congestion {
  struct rnic_bus* bus;
  const struct rnic_cc_algorithm* algorithm;
  struct rnic_cc_event event; /* its constant fields are read once */
};

/* Call it before any QP sends. See CC_CONTROL.LOG_SEND_PERIOD. */
void rnic_congestion_start(struct rnic_congestion* cc, struct rnic_bus* bus,
                           const struct rnic_cc_algorithm* algorithm, uint32_t log_send_period);
/* Answers one event, or returns false. Ask it after every rnic_firmware_run(), which clears
 * CORE_EVENTS.CONGESTION with the rest, and sleep only when it has returned false. */
bool rnic_congestion_serve(struct rnic_congestion* cc);

#endif
