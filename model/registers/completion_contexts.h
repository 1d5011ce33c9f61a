/* The contexts of completion and event queues, in the manner of contexts.h. Freestanding C. */
#ifndef RNICSIM_MODEL_REGISTERS_COMPLETION_CONTEXTS_H
#define RNICSIM_MODEL_REGISTERS_COMPLETION_CONTEXTS_H

#include <stdint.h>

/* NOLINTBEGIN(modernize-*) */

enum { RNIC_MAX_EQS = 32 };

enum rnic_cq_arm_state {
  RNIC_CQ_IDLE = 0,
  RNIC_CQ_ARMED = 1,
  RNIC_CQ_ARMED_SOLICITED = 2,
  RNIC_CQ_FIRED = 3
};

/* In host memory, behind the CQ cache. */
struct rnic_cq_context {
  /* Firmware's. */
  uint64_t address;
  uint64_t doorbell_record;
  uint32_t generation; /* differs in each life of a CQ number; 0 while it is free */
  uint32_t users;      /* send and receive queues that complete here */
  uint16_t moderation_count;
  uint16_t moderation_period_us;
  uint16_t uar; /* the only doorbell page that may arm this CQ */
  uint8_t eq;
  uint8_t log_entries;

  /* Hardware's. */
  uint32_t producer;       /* CQEs written */
  uint32_t consumer;       /* as last read from the doorbell record; widened to 32 bits */
  uint32_t last_solicited; /* `producer` just after the latest solicited or error CQE */
  uint32_t held;           /* completions whose event moderation is holding back */
  uint8_t arm_state;
  uint8_t arm_sequence; /* of the latest arming */
  uint8_t failure;      /* the syndrome of the CQ error event that stopped it, or 0 */

  uint8_t function; /* firmware's: whose doorbell page `uar` is */
  uint8_t reserved[12];
};

/* On the chip. */
struct rnic_eq_context {
  uint64_t address;
  uint32_t producer;
  uint32_t consumer; /* 24 bits, from the latest doorbell */
  uint16_t function;
  uint16_t uar;
  uint16_t vector;
  uint8_t log_entries;
  uint8_t valid;
  uint8_t asynchronous; /* it receives its function's QP and CQ errors */
  uint8_t armed;
  uint8_t overflowed; /* it has lost an event */
};

/* NOLINTEND(modernize-*) */

#endif
