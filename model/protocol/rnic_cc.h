/* A congestion-control algorithm for rnicsim, in one C or C++ file that includes only this header:
 *
 *     static void on_event(const struct rnic_cc_event* event, struct rnic_cc_flow* flow) { ... }
 *     RNIC_CC_ALGORITHM(RNIC_CC_WANTS_ACKS, on_event)
 *
 * It is called for every QP of every NIC, so it keeps all that it knows in `flow`. There are no
 * timers: it catches up from timestamps when it is next called. See docs/congestion.md. */
#ifndef RNICSIM_MODEL_PROTOCOL_RNIC_CC_H
#define RNICSIM_MODEL_PROTOCOL_RNIC_CC_H

#include <stdint.h>

/* NOLINTBEGIN(modernize-*) */

enum { RNIC_CC_VERSION = 1, RNIC_CC_STATE_WORDS = 9, RNIC_CC_PARAMETERS = 4 };

enum rnic_cc_kind {
  RNIC_CC_START,  /* once in each life of a QP, before its first other event */
  RNIC_CC_SEND,   /* a packet of `bytes` is queued */
  RNIC_CC_ACK,    /* `bytes` more are acknowledged */
  RNIC_CC_CNP,    /* a congestion notification packet came */
  RNIC_CC_LOSS,   /* a NAK, or a gap in the responses, shows that a packet was lost */
  RNIC_CC_TRIM,   /* a switch cut a packet down to its headers */
  RNIC_CC_TIMEOUT /* no response came in time */
};

enum rnic_cc_wants {
  RNIC_CC_WANTS_SENDS = 1,
  RNIC_CC_WANTS_ACKS = 2,    /* with losses, trims and timeouts; every packet asks for an ACK */
  RNIC_CC_WANTS_CNPS = 4,    /* packets are ECN-capable, and marks draw CNPs */
  RNIC_CC_WANTS_ECN_ECHO = 8 /* packets are ECN-capable, and ACKs report marks; implies ACKS */
};

/* Bytes are those that a packet holds the wire for: headers, preamble and gap count. */
struct rnic_cc_event {
  uint64_t now_ns;
  uint32_t kind; /* an rnic_cc_kind */
  uint32_t bytes;
  uint32_t rtt_ns; /* of the packet that an ACK names; 0 if it is not known */
  uint32_t ecn;    /* 1 if an ACK reports a mark */
  uint32_t in_flight_bytes;
  uint32_t mtu_bytes;
  uint32_t line_rate_kbps;
  uint64_t parameters[RNIC_CC_PARAMETERS]; /* the settings nic.congestion.p0 to p3 */
};

#define RNIC_CC_NO_WINDOW UINT32_MAX

/* Part of the QP's context. It starts at line rate, with no window and a state of zeros. */
struct rnic_cc_flow {
  uint32_t rate_kbps;    /* the NIC holds it between 1 and the line rate */
  uint32_t window_bytes; /* no packet starts while this much is in flight; needs ACKS */
  uint32_t state[RNIC_CC_STATE_WORDS];
};

struct rnic_cc_algorithm {
  uint32_t version;
  uint32_t wants; /* rnic_cc_wants, or-ed */
  void (*on_event)(const struct rnic_cc_event* event, struct rnic_cc_flow* flow);
};

#ifdef __cplusplus
#define RNIC_CC_EXPORT extern "C" __attribute__((visibility("default")))
#else
#define RNIC_CC_EXPORT __attribute__((visibility("default")))
#endif

#define RNIC_CC_ALGORITHM(wants, on_event) \
  RNIC_CC_EXPORT const struct rnic_cc_algorithm rnic_cc = {RNIC_CC_VERSION, (wants), (on_event)};

/* NOLINTEND(modernize-*) */

#endif
