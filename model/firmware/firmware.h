/* The command processor: its whole state, and its one entry point. Freestanding C. */
#ifndef RNICSIM_MODEL_FIRMWARE_FIRMWARE_H
#define RNICSIM_MODEL_FIRMWARE_FIRMWARE_H

#include <stdbool.h>
#include <stdint.h>

#include "model/firmware/commands.h"
#include "model/firmware/settings_commands.h"
#include "model/registers/completion_contexts.h"
#include "model/registers/contexts.h"
#include "rnic_registers.h"

/* NOLINTBEGIN(modernize-*) */

#ifdef __cplusplus
extern "C" {
#endif

/* As numbered in the register map. */
enum rnic_table {
  RNIC_TABLE_QPS,
  RNIC_TABLE_READS,
  RNIC_TABLE_CQS,
  RNIC_TABLE_KEYS,
  RNIC_TABLE_SRQS,
  RNIC_TABLES
};

enum {
  RNIC_MAX_OBJECTS = 1 << 20, /* of each table but the SRQs' */
  RNIC_MAX_PDS = 1024,
  RNIC_MAX_UARS = 4096,
  RNIC_MAX_SRQS = 4096,
  RNIC_MAX_GIDS = 16,
  RNIC_MAX_ATTACHMENTS = 64,
  RNIC_MAX_LOG_WQ_ENTRIES = 15,
  RNIC_MAX_LOG_RING_ENTRIES = 22 /* of a CQ or EQ */
};

struct rnic_firmware;
/* A part of a command. It runs to completion, having named the step that follows its request. */
typedef void (*rnic_step)(struct rnic_firmware* fw);

/* The numbers of one table. Those that were used and freed form a list through the first word of
 * their contexts, so an object costs no memory here. */
struct rnic_numbers {
  uint32_t first;
  uint32_t fresh; /* the first that was never used */
  uint32_t end;
  uint32_t freed; /* head of the list, or 0 */
};

struct rnic_gid_entry {
  uint8_t gid[16];
  uint16_t vlan_id;
  uint8_t has_vlan;
  uint8_t roce_version; /* 0 if empty */
};

struct rnic_attachment {
  uint8_t group[16];
  uint32_t qpn; /* 0 if empty */
};

/* What the PF and each VF have for themselves. */
struct rnic_function {
  uint32_t number; /* 0 is the PF */
  uint32_t slot;   /* of its latest command */
  struct rnic_numbers numbers[RNIC_TABLES];
  uint8_t port_mac[6];
  struct rnic_gid_entry gids[RNIC_MAX_GIDS];
  uint32_t ethernet_qp;      /* or 0, as is the next */
  uint32_t gsi_qp;           /* QP 1 on the wire */
  uint32_t asynchronous_eqs; /* one bit for each EQ */
  uint16_t eq_uars[RNIC_MAX_EQS];
};

struct rnic_vf {
  struct rnic_function function;
  uint32_t room[RNIC_TABLES]; /* the numbers that are set aside for it, from `first` */
  struct {
    uint32_t eqs[RNIC_VF_EQS];
    uint32_t pds[RNIC_VF_PDS];
    uint32_t uars[RNIC_VF_UARS];
  } references;
};

struct rnic_firmware {
  struct rnic_bus* bus;

  /* The command in progress. */
  rnic_step next;             /* null between commands */
  struct rnic_function* self; /* whose it is */
  bool reclaiming;            /* it is no command, but a part of that function's reset */
  uint32_t output_bytes;
  union {
    struct rnic_command_entry fields;
    uint32_t words[16];
  } entry;
  union {
    struct rnic_object_in object;
    struct rnic_context_memory_in context_memory;
    struct rnic_set_port_mac_in set_port_mac;
    struct rnic_set_gid_in set_gid;
    struct rnic_set_pfc_in set_pfc;
    struct rnic_set_ets_in set_ets;
    struct rnic_set_dcqcn_in set_dcqcn;
    struct rnic_set_vf_in set_vf;
    struct rnic_set_vf_rate_in set_vf_rate;
    struct rnic_create_eq_in create_eq;
    struct rnic_create_cq_in create_cq;
    struct rnic_modify_cq_in modify_cq;
    struct rnic_resize_cq_in resize_cq;
    struct rnic_create_key_in create_key;
    struct rnic_modify_key_in modify_key;
    struct rnic_create_qp_in create_qp;
    struct rnic_modify_qp_in modify_qp;
    struct rnic_create_srq_in create_srq;
    struct rnic_arm_srq_in arm_srq;
    struct rnic_multicast_in multicast;
    uint32_t words[sizeof(struct rnic_modify_qp_in) / 4]; /* the longest */
  } in;
  union {
    struct rnic_result result;
    struct rnic_capabilities_out capabilities;
    struct rnic_context_memory_out context_memory;
    struct rnic_pfc_out pfc;
    struct rnic_ets_out ets;
    struct rnic_dcqcn_out dcqcn;
    struct rnic_query_qp_out query_qp;
    uint32_t words[sizeof(struct rnic_query_qp_out) / 4];
  } out;

  /* The context that it works on. */
  enum rnic_table table;
  uint32_t number;
  uint32_t context_bytes;                   /* to load when the operation is over */
  const void* argument;                     /* the input field that named it, if it must exist */
  uint32_t staged[RNIC_CONTEXT_MASK_COUNT]; /* one bit for each byte to write */
  union {
    struct rnic_qp_context qp;
    struct rnic_cq_context cq;
    struct rnic_key_context key;
    struct rnic_srq_context srq;
    uint32_t words[RNIC_CONTEXT_DATA_COUNT];
  } context;
  uint32_t receive_cq; /* of the QP that is being created or destroyed */

  /* The port. */
  struct rnic_pfc_settings pfc;
  struct rnic_ets_settings ets;
  struct rnic_dcqcn_settings dcqcn;
  bool awaits_lock;
  bool port_down; /* as the driver was last told */

  /* What outlives commands. A reference count is 0 while free, else 1 and the number of users. */
  uint32_t generation;
  struct rnic_function pf;
  struct rnic_attachment attachments[RNIC_MAX_ATTACHMENTS];
  uint32_t eq_references[RNIC_MAX_EQS];
  uint32_t pd_references[RNIC_MAX_PDS];
  uint32_t uar_references[RNIC_MAX_UARS];
  uint32_t srq_references[RNIC_MAX_SRQS + 1]; /* numbers start at 1 */

  /* Last, as only those that the chip has are ever touched. */
  uint32_t vf_count;
  struct rnic_vf vfs[RNIC_MAX_VFS];
};

/* Handles the events in CORE_EVENTS and returns. The reset event initialises `fw`. */
void rnic_firmware_run(struct rnic_firmware* fw, struct rnic_bus* bus);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*) */

#endif
