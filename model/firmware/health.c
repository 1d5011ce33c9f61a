#include "model/firmware/health.h"

#include "rnic_registers.h"

static void count_poll(struct rnic_bus* bus) {
  const uint32_t count = rnic_read(bus, RNIC_HEALTH_COUNTER);
  rnic_write(bus, RNIC_HEALTH_COUNTER, (count + 1) & RNIC_HEALTH_COUNTER_VALUE);
}

/* The driver may read at any time, so the count follows the record, and the status the count. */
static void record_error(struct rnic_bus* bus) {
  const uint32_t cause = rnic_read(bus, RNIC_ERROR_CAUSE);
  if ((cause & RNIC_ERROR_CAUSE_VALID) == 0) return;
  const uint32_t errors = rnic_read(bus, RNIC_HEALTH_ERRORS);
  const uint32_t record = errors % RNIC_HEALTH_CAUSE_COUNT;
  rnic_write(bus, RNIC_HEALTH_CAUSE(record), cause & ~RNIC_ERROR_CAUSE_VALID);
  rnic_write(bus, RNIC_HEALTH_ADDRESS_LOW(record), rnic_read(bus, RNIC_ERROR_ADDRESS_LOW));
  rnic_write(bus, RNIC_HEALTH_ADDRESS_HIGH(record), rnic_read(bus, RNIC_ERROR_ADDRESS_HIGH));
  rnic_write(bus, RNIC_HEALTH_ERRORS, errors + 1);
  if ((cause & RNIC_ERROR_CAUSE_FATAL) != 0) {
    rnic_write(bus, RNIC_HEALTH_STATUS, RNIC_HEALTH_STATUS_FATAL);
  }
  rnic_write(bus, RNIC_ERROR_CAUSE, RNIC_ERROR_CAUSE_VALID);
}

void rnic_serve_health(struct rnic_bus* bus, uint32_t events) {
  if ((events & RNIC_CORE_EVENTS_HEALTH_POLL) != 0) count_poll(bus);
  if ((events & RNIC_CORE_EVENTS_ERROR) != 0) record_error(bus);
}
