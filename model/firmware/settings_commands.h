/* The commands for PFC, ETS and DCQCN. Each SET replaces all that its QUERY gives, and takes effect
 * under traffic. The fields have the meanings and ranges of the parameters of the same names. */
#ifndef RNICSIM_MODEL_FIRMWARE_SETTINGS_COMMANDS_H
#define RNICSIM_MODEL_FIRMWARE_SETTINGS_COMMANDS_H

#include <stdint.h>

#include "model/firmware/commands.h"

/* NOLINTBEGIN(modernize-*) */

enum {
  RNIC_OP_QUERY_PFC = 0xC00,   /* object_in    pfc_out */
  RNIC_OP_SET_PFC = 0xC01,     /* set_pfc_in   result */
  RNIC_OP_QUERY_ETS = 0xC02,   /* object_in    ets_out */
  RNIC_OP_SET_ETS = 0xC03,     /* set_ets_in   result */
  RNIC_OP_QUERY_DCQCN = 0xC04, /* object_in    dcqcn_out */
  RNIC_OP_SET_DCQCN = 0xC05    /* set_dcqcn_in result */
};

enum { RNIC_PRIORITIES = 8, RNIC_CNP_FLOW_PRIORITY = 8 };
#define RNIC_DCQCN_ONE 0x80000000U

/* nic.mac.* */
struct rnic_pfc_settings {
  uint8_t enabled; /* nic.pfc */
  uint8_t priorities;
  uint8_t global_pause;
  uint8_t reserved;
  uint32_t pause_quanta;
  uint32_t xoff_bytes; /* at most BOARD_BUFFER_BYTES; the rest of that is the headroom */
  uint32_t xon_bytes;  /* below xoff_bytes */
  uint32_t storm_timeout_us;
};

/* nic.ets.prioN */
struct rnic_ets_settings {
  uint8_t weights[RNIC_PRIORITIES];
};

/* nic.dcqcn.* */
struct rnic_dcqcn_settings {
  uint32_t g; /* RNIC_DCQCN_ONE is 1, as for the next */
  uint32_t initial_alpha;
  uint32_t alpha_period_ns;
  uint32_t cut_interval_ns;
  uint32_t increase_period_ns;
  uint32_t increase_bytes;
  uint32_t fast_recovery_stages;
  uint32_t additive_mbps;
  uint32_t hyper_mbps;
  uint32_t min_rate_mbps; /* can rise only while no PD has a user, since a QP may be below it */
  uint32_t catch_up_ns;
  uint32_t cnp_interval_ns;
  uint8_t rp_priorities;
  uint8_t np_priorities;
  uint8_t cnp_dscp;
  uint8_t cnp_priority; /* or RNIC_CNP_FLOW_PRIORITY */
};

struct rnic_set_pfc_in {
  uint32_t opcode;
  struct rnic_pfc_settings settings;
};

struct rnic_set_ets_in {
  uint32_t opcode;
  struct rnic_ets_settings settings;
};

struct rnic_set_dcqcn_in {
  uint32_t opcode;
  struct rnic_dcqcn_settings settings;
};

struct rnic_pfc_out {
  struct rnic_result result;
  struct rnic_pfc_settings settings;
};

struct rnic_ets_out {
  struct rnic_result result;
  struct rnic_ets_settings settings;
};

struct rnic_dcqcn_out {
  struct rnic_result result;
  struct rnic_dcqcn_settings settings;
};

/* NOLINTEND(modernize-*) */

#endif
