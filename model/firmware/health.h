/* The firmware's sign of life and its record of errors. See docs/faults.md. Freestanding C. */
#ifndef RNICSIM_MODEL_FIRMWARE_HEALTH_H
#define RNICSIM_MODEL_FIRMWARE_HEALTH_H

#include <stdint.h>

/* NOLINTBEGIN(modernize-*) */

#ifdef __cplusplus
extern "C" {
#endif

/* In ERROR_CAUSE and HEALTH_CAUSE, as is the next. */
enum rnic_syndrome {
  RNIC_SYNDROME_COMPLETION_TIMEOUT = 1,
  RNIC_SYNDROME_UNSUPPORTED_REQUEST = 2,
  RNIC_SYNDROME_POISONED_TLP = 3,
  RNIC_SYNDROME_ECC_CORRECTED = 4,
  RNIC_SYNDROME_ECC_UNCORRECTABLE = 5
};

enum rnic_error_source {
  /* The caches of contexts: a read that fails for one of these is fatal. */
  RNIC_SOURCE_QP_CACHE,
  RNIC_SOURCE_READ_CACHE,
  RNIC_SOURCE_CQ_CACHE,
  RNIC_SOURCE_KEY_CACHE,
  RNIC_SOURCE_SRQ_CACHE,
  /* The other caches. */
  RNIC_SOURCE_PAGE_CACHE,
  RNIC_SOURCE_SENT_WQE_CACHE,
  RNIC_SOURCE_RECEIVE_WQE_CACHE,
  /* The other DMA channels. */
  RNIC_SOURCE_SEND_QUEUES,
  RNIC_SOURCE_PAYLOAD_OUT,
  RNIC_SOURCE_PAYLOAD_IN, /* reads atomics' words, CQs' consumer indices, and commands */
  RNIC_SOURCE_DOORBELL_RECORDS,
  RNIC_SOURCE_OTHER
};

/* As in the names of the counters. */
static inline const char* rnic_source_name(uint32_t source) {
  const char* const names[RNIC_SOURCE_OTHER] = {
      "qp_cache",    "read_cache",  "cq_cache",       "key_cache",
      "srq_cache",   "page_cache",  "sent_wqe_cache", "receive_wqe_cache",
      "send_queues", "payload_out", "payload_in",     "doorbell_records"};
  return source < RNIC_SOURCE_OTHER ? names[source] : "another block";
}

struct rnic_bus;
/* Serves the HEALTH_POLL and ERROR bits of `events`. Its state is in the registers. */
void rnic_serve_health(struct rnic_bus* bus, uint32_t events);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*) */

#endif
