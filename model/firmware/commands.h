/* The command interface: all that a driver needs besides the registers (docs/registers.md).
 * It has mlx5's shape, but registers and commands are little-endian. Freestanding C.
 *
 * Bring-up
 *  1. Enable memory space and bus mastering. Read INIT_STATUS until INITIALIZING is clear.
 *  2. Allocate the command queue: RNIC_COMMAND_SLOTS zeroed entries, 4 KiB aligned. Write its DMA
 *     address to INIT_QUEUE_HIGH and INIT_QUEUE_LOW.
 *  3. QUERY_CAPABILITIES.
 *  4. QUERY_CONTEXT_MEMORY, allocate that much, zeroed and 4 KiB aligned, and LEND_CONTEXT_MEMORY.
 *  5. SET_PORT_MAC, then SET_GID for each source address.
 *  6. ALLOC_UAR, ALLOC_PD, CREATE_EQ (one of them `asynchronous`), CREATE_CQ, CREATE_KEY.
 *  7. CREATE_QP, then MODIFY_QP to INIT, RTR and RTS (qp_rules.h).
 * Objects are destroyed in the opposite order; one that is still used gives RNIC_STATUS_IN_USE.
 *
 * One command
 *  1. Fill a free entry. The first 16 bytes of the input struct go into `input`, and any more into
 *     a mailbox: plain memory at `input_mailbox`. Output is split in the same way. The lengths are
 *     the sizes of the structs. Set `type`, any `token`, and `status_own` to RNIC_OWNER_FIRMWARE.
 *  2. Write (1 << slot) to INIT_DOORBELL. Several slots may be rung; they are served one at a time,
 *     round robin.
 *  3. Poll the entry until RNIC_OWNER_FIRMWARE is clear. The output mailbox is written before that.
 *     `status_own >> 1` is an rnic_delivery; if it is 0, the output starts with an rnic_result.
 * A command that is refused changes nothing. Reserved fields are ignored. */
#ifndef RNICSIM_MODEL_FIRMWARE_COMMANDS_H
#define RNICSIM_MODEL_FIRMWARE_COMMANDS_H

#include <stdint.h>

#include "model/firmware/function_commands.h"
#include "model/firmware/qp_rules.h"
#include "model/registers/contexts.h"

/* NOLINTBEGIN(modernize-*) */

enum {
  RNIC_COMMAND_SLOTS = 32,
  RNIC_COMMAND_INLINE_BYTES = 16,
  RNIC_MAILBOX_BYTES = 512, /* no command needs more, so mailboxes are never chained */
  RNIC_COMMAND_TYPE = 7,
  RNIC_OWNER_FIRMWARE = 1,
  RNIC_PORT_NUMBER = 1,
  RNIC_GSI_QPN = 1,
  RNIC_FIRST_QPN = 2
};

struct rnic_command_entry {
  uint8_t type;
  uint8_t reserved0[3];
  uint32_t input_length;
  uint64_t input_mailbox;
  uint8_t input[RNIC_COMMAND_INLINE_BYTES];
  uint8_t output[RNIC_COMMAND_INLINE_BYTES];
  uint64_t output_mailbox;
  uint32_t output_length;
  uint8_t token; /* comes back unchanged */
  uint8_t reserved1[2];
  uint8_t status_own;
};

/* Whether the command reached the firmware whole. */
enum rnic_delivery {
  RNIC_DELIVERY_OK = 0,
  RNIC_DELIVERY_BAD_OUTPUT_MAILBOX = 4,
  RNIC_DELIVERY_BAD_INPUT_MAILBOX = 5,
  RNIC_DELIVERY_BAD_INPUT_LENGTH = 7,
  RNIC_DELIVERY_BAD_OUTPUT_LENGTH = 8,
  RNIC_DELIVERY_BAD_TYPE = 16
};

/* Input and output structs, without their "rnic_". */
enum rnic_opcode {
  RNIC_OP_QUERY_CAPABILITIES = 0x100,   /* object_in         capabilities_out */
  RNIC_OP_QUERY_CONTEXT_MEMORY = 0x107, /* context_memory_in context_memory_out */
  RNIC_OP_LEND_CONTEXT_MEMORY = 0x108,  /* context_memory_in result */
  RNIC_OP_CREATE_KEY = 0x200,           /* create_key_in     result: the lkey and rkey */
  RNIC_OP_DESTROY_KEY = 0x202,          /* object_in         result */
  RNIC_OP_MODIFY_KEY = 0x203,           /* modify_key_in     result */
  RNIC_OP_CREATE_EQ = 0x301,            /* create_eq_in      result: the EQ number */
  RNIC_OP_DESTROY_EQ = 0x302,           /* object_in         result */
  RNIC_OP_QUERY_EQ = 0x303,             /* object_in         result: 1 if it has lost events */
  RNIC_OP_CREATE_CQ = 0x400,            /* create_cq_in      result: the CQ number */
  RNIC_OP_DESTROY_CQ = 0x401,           /* object_in         result */
  RNIC_OP_MODIFY_CQ = 0x403,            /* modify_cq_in      result */
  RNIC_OP_RESIZE_CQ = 0x404,            /* resize_cq_in      result */
  RNIC_OP_CREATE_QP = 0x500,            /* create_qp_in      result: the QP number */
  RNIC_OP_DESTROY_QP = 0x501,           /* object_in         result */
  RNIC_OP_MODIFY_QP = 0x502,            /* modify_qp_in      result */
  RNIC_OP_QUERY_QP = 0x50B,             /* object_in         query_qp_out */
  RNIC_OP_CREATE_SRQ = 0x700,           /* create_srq_in     result: the SRQ number */
  RNIC_OP_DESTROY_SRQ = 0x701,          /* object_in         result */
  RNIC_OP_QUERY_SRQ = 0x702,            /* object_in         result: its limit */
  RNIC_OP_ARM_SRQ = 0x703,              /* arm_srq_in        result */
  RNIC_OP_QUERY_PORT = 0x750,           /* object_in         result: 1 if the link is up */
  RNIC_OP_SET_PORT_MAC = 0x755,         /* set_port_mac_in   result */
  RNIC_OP_SET_GID = 0x761,              /* set_gid_in        result */
  RNIC_OP_SET_VF = 0xB00,               /* set_vf_in         result */
  RNIC_OP_SET_VF_RATE = 0xB01,          /* set_vf_rate_in    result */
  RNIC_OP_ALLOC_PD = 0x800,             /* object_in         result: the PD */
  RNIC_OP_FREE_PD = 0x801,              /* object_in         result */
  RNIC_OP_ALLOC_UAR = 0x802,            /* object_in         result: the UAR page's index */
  RNIC_OP_FREE_UAR = 0x803,             /* object_in         result */
  RNIC_OP_ATTACH_MULTICAST = 0x806,     /* multicast_in      result */
  RNIC_OP_DETACH_MULTICAST = 0x807      /* multicast_in      result */
};

enum rnic_status {
  RNIC_STATUS_OK = 0,
  RNIC_STATUS_UNKNOWN_OPCODE = 1,
  RNIC_STATUS_SHORT_INPUT = 2,
  RNIC_STATUS_SHORT_OUTPUT = 3,
  RNIC_STATUS_OUT_OF_RANGE = 4,
  RNIC_STATUS_BAD_ADDRESS = 5, /* null, misaligned, or wraps round */
  RNIC_STATUS_NO_SUCH_OBJECT = 6,
  RNIC_STATUS_IN_USE = 7,
  RNIC_STATUS_EXHAUSTED = 8,
  RNIC_STATUS_BAD_QP_STATE = 9,
  RNIC_STATUS_NO_CONTEXT_MEMORY = 10,
  RNIC_STATUS_NO_PORT_MAC = 11,
  RNIC_STATUS_ADDRESS_FAMILY = 12,       /* one GID is IPv4 and the other is not */
  RNIC_STATUS_CONTEXT_MEMORY_FAULT = 13, /* the host refused a read of the lent memory */
  RNIC_STATUS_MISSING_ATTRIBUTE = 14,
  RNIC_STATUS_SURPLUS_ATTRIBUTE = 15,
  RNIC_STATUS_NOT_PERMITTED = 40, /* to a VF */
  RNIC_STATUS_UNSUPPORTED = 16
};

/* For messages: what an rnic_status means. */
static inline const char* rnic_status_text(uint8_t status) {
  switch (status) {
    case RNIC_STATUS_OK:
      return "success";
    case RNIC_STATUS_UNKNOWN_OPCODE:
      return "unknown opcode";
    case RNIC_STATUS_SHORT_INPUT:
      return "input too short";
    case RNIC_STATUS_SHORT_OUTPUT:
      return "no room for the output";
    case RNIC_STATUS_OUT_OF_RANGE:
      return "argument out of range";
    case RNIC_STATUS_BAD_ADDRESS:
      return "null, misaligned or wrapping address";
    case RNIC_STATUS_NO_SUCH_OBJECT:
      return "no such object";
    case RNIC_STATUS_NOT_PERMITTED:
      return "not permitted to a virtual function";
    case RNIC_STATUS_IN_USE:
      return "in use";
    case RNIC_STATUS_EXHAUSTED:
      return "none left";
    case RNIC_STATUS_BAD_QP_STATE:
      return "not allowed in the QP's state";
    case RNIC_STATUS_NO_CONTEXT_MEMORY:
      return "no context memory has been lent";
    case RNIC_STATUS_NO_PORT_MAC:
      return "the port has no MAC address";
    case RNIC_STATUS_ADDRESS_FAMILY:
      return "source and destination differ in IP version";
    case RNIC_STATUS_CONTEXT_MEMORY_FAULT:
      return "context memory cannot be read";
    case RNIC_STATUS_MISSING_ATTRIBUTE:
      return "an attribute that this change of state needs is missing";
    case RNIC_STATUS_SURPLUS_ATTRIBUTE:
      return "an attribute is not allowed in this change of state";
    case RNIC_STATUS_UNSUPPORTED:
      return "not supported";
    default:
      return "unknown status";
  }
}

/* Starts every output. */
struct rnic_result {
  uint8_t status;
  uint8_t reserved0;
  uint16_t argument; /* if refused: the offset in the input of the field at fault, or 0 */
  uint32_t reserved1;
  uint32_t value; /* what was created */
  uint32_t reserved2;
};

struct rnic_object_in {
  uint32_t opcode;
  uint32_t number; /* of the object concerned, if there is one; for a key, the whole key */
};

struct rnic_capabilities_out {
  struct rnic_result result;
  uint32_t max_qps;
  uint32_t max_cqs;
  uint32_t max_keys;
  uint32_t max_eqs;
  uint32_t max_pds;
  uint32_t max_uars;
  uint32_t max_gids;
  uint32_t interrupt_vectors;
  uint32_t core_khz; /* CQE timestamps count this clock */
  uint8_t max_log_sq_blocks;
  uint8_t max_log_rq_entries;
  uint8_t max_log_cq_entries;
  uint8_t max_log_eq_entries;
  uint8_t max_reads;
  uint8_t reserved[3];
  uint16_t max_srqs;
  uint16_t max_attachments; /* of a QP to a multicast group, in all */
};

/* The numbers of objects that may exist at once, each but `srqs` at least 1. QP 1 is not counted.
 * Memory is lent only once. */
struct rnic_context_memory_in {
  uint32_t opcode;
  uint32_t qps;
  uint32_t cqs;
  uint32_t keys;
  uint64_t address; /* this and the next are for LEND_CONTEXT_MEMORY alone */
  uint64_t bytes;
  uint32_t srqs;
  uint32_t reserved;
};

struct rnic_context_memory_out {
  struct rnic_result result;
  uint64_t bytes;
};

/* QPs take the address as their source when they go to RTR. */
struct rnic_set_port_mac_in {
  uint32_t opcode;
  uint8_t mac[6]; /* unicast, not zero */
  uint8_t reserved[2];
};

struct rnic_set_gid_in {
  uint32_t opcode;
  uint32_t index;
  uint8_t roce_version; /* 1 or 2; 0 clears the entry */
  uint8_t has_vlan;
  uint16_t vlan_id; /* up to 4094 */
  uint8_t gid[16];  /* not zero; IPv4 is ::ffff:a.b.c.d */
};

/* A new EQ is armed. Events that find it full are lost, so give it an entry for each of its CQs,
 * and spare ones. */
struct rnic_create_eq_in {
  uint32_t opcode;
  uint32_t uar;
  uint64_t address; /* of the ring, a multiple of 64, with every owner byte 1 */
  uint16_t vector;  /* MSI-X */
  uint8_t log_entries;
  uint8_t asynchronous; /* 1: QP and CQ errors go here; one EQ at most */
  uint32_t reserved;
};

/* An armed CQ raises its event after `count` completions, or `period_us` after the first of them.
 * A period of 0 turns moderation off; a count of 0 leaves it to the period. */
struct rnic_moderation {
  uint16_t count;
  uint16_t period_us;
};

struct rnic_create_cq_in {
  uint32_t opcode;
  uint32_t uar;
  uint64_t address;         /* of the ring, a multiple of 64, with every owner byte 0xF0 */
  uint64_t doorbell_record; /* a multiple of 8; zeroed */
  uint32_t eq;
  struct rnic_moderation moderation;
  uint8_t log_entries;
  uint8_t reserved[7];
};

struct rnic_modify_cq_in {
  uint32_t opcode;
  uint32_t cq;
  struct rnic_moderation moderation;
};

/* Later CQEs go to a new ring, and their count goes on. Those in the old ring are for the driver to
 * move. It is refused if the ones from `consumer` on would not fit. */
struct rnic_resize_cq_in {
  uint32_t opcode;
  uint32_t cq;
  uint64_t address; /* as for CREATE_CQ */
  uint32_t consumer;
  uint8_t log_entries;
  uint8_t reserved[3];
};

/* The fields are those of rnic_key_context. Remote write and atomic access need local write
 * access. A window takes only `pd`, and a fast region `max_pages` as well. */
struct rnic_create_key_in {
  uint32_t opcode;
  uint32_t pd;
  uint64_t start;
  uint64_t length;
  uint64_t page_list;
  uint8_t access;
  uint8_t log_page_bytes;
  uint8_t kind;
  uint8_t reserved;
  uint32_t max_pages;
};

/* Describes a region afresh. It keeps its key, and windows that were bound to it open nothing. */
struct rnic_modify_key_in {
  struct rnic_create_key_in region;
  uint32_t key;
  uint32_t reserved;
};

/* The fields are those of rnic_srq_context. The first message takes WQE 0. */
struct rnic_create_srq_in {
  uint32_t opcode;
  uint32_t pd;
  uint64_t address;         /* a multiple of the stride */
  uint64_t doorbell_record; /* a multiple of 8; zeroed */
  uint8_t log_entries;
  uint8_t log_stride;
  uint8_t reserved[6];
};

struct rnic_arm_srq_in {
  uint32_t opcode;
  uint32_t srq;
  uint32_t limit; /* below the number of entries */
};

/* The fields are those of rnic_qp_config. The QP starts in RESET. */
struct rnic_create_qp_in {
  uint32_t opcode;
  uint32_t pd;
  uint64_t sq_address;      /* a multiple of 64 */
  uint64_t rq_address;      /* a multiple of 16 */
  uint64_t doorbell_record; /* a multiple of 8; zeroed, and again after each move to RESET */
  uint32_t send_cq;
  uint32_t receive_cq;
  uint32_t uar;
  uint8_t log_sq_blocks;
  uint8_t log_rq_entries;
  uint8_t log_rq_stride;
  uint8_t type; /* rnic_qp_type */
  uint32_t srq; /* 0 for none; with one, the receive ring is ignored */
  uint32_t reserved;
};

/* Only the fields that `mask` names are used, with one exception: a QP that is not connected takes
 * log_mtu, gid_index, service_level and traffic_class as it leaves RESET. */
struct rnic_modify_qp_in {
  uint32_t opcode;
  uint32_t qpn;
  uint32_t mask; /* rnic_qp_attribute */
  uint32_t destination_qp;
  uint32_t receive_psn;
  uint32_t send_psn;
  uint32_t qkey;
  /* RNIC_ATTR_PATH: from here to hop_limit. */
  uint32_t flow_label; /* 20 bits; sets the UDP source port, which for 0 comes from the QPNs */
  uint8_t destination_gid[16];
  uint8_t destination_mac[6];
  uint8_t gid_index;     /* the source: it decides RoCE version and VLAN */
  uint8_t service_level; /* 0 to 7: the VLAN priority */
  uint8_t traffic_class; /* RoCEv2 replaces the ECN bits with ECT(0) */
  uint8_t hop_limit;
  uint16_t pkey_index; /* 0: the table has one entry, 0xFFFF */
  uint8_t state;
  uint8_t current_state; /* the command is refused if the QP is in another */
  uint8_t notify_drained;
  uint8_t access;       /* rnic_access */
  uint8_t port;         /* 1 */
  uint8_t log_mtu;      /* 8 to 12 */
  uint8_t max_reads_in; /* up to RNIC_MAX_READS, as is the next */
  uint8_t max_reads_out;
  uint8_t min_rnr_timer; /* 0 to 31, as is the next */
  uint8_t ack_timeout;
  uint8_t retry_count; /* 0 to 7, as is the next */
  uint8_t rnr_retry;
  uint8_t migration_state; /* 0, migrated: there are no alternate paths */
  uint8_t reserved[3];
};

/* For a UD QP other than QP 1. Attaching it again changes nothing. */
struct rnic_multicast_in {
  uint32_t opcode;
  uint32_t qpn;
  uint8_t group[16]; /* ff00::/8, or 224.0.0.0/4 as ::ffff:a.b.c.d */
};

struct rnic_query_qp_out {
  struct rnic_result result;
  struct rnic_qp_context context;
};

/* NOLINTEND(modernize-*) */

#endif
