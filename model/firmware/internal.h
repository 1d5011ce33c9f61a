/* What the firmware's files share. Each step of a command ends in exactly one of: rnic_succeed(),
 * a refusal, or a context operation that names the next step. */
#ifndef RNICSIM_MODEL_FIRMWARE_INTERNAL_H
#define RNICSIM_MODEL_FIRMWARE_INTERNAL_H

#include <stddef.h>

#include "model/firmware/firmware.h"

enum {
  RNIC_DOORBELL_RECORD_BYTES = 8,
  RNIC_ALL_ACCESS = RNIC_ACCESS_LOCAL_WRITE | RNIC_ACCESS_REMOTE_WRITE | RNIC_ACCESS_REMOTE_READ |
                    RNIC_ACCESS_REMOTE_ATOMIC | RNIC_ACCESS_BIND
};

static inline void rnic_copy(void* to, const void* from, size_t bytes) {
  for (size_t i = 0; i < bytes; ++i) ((uint8_t*)to)[i] = ((const uint8_t*)from)[i];
}
/* By words where it can: a command may wait behind the resets of all VFs, which are mostly this. */
static inline void rnic_zero(void* to, size_t bytes) {
  typedef uint32_t __attribute__((may_alias)) word;
  uint8_t* at = to;
  uint8_t* const end = at + bytes;
  if ((uintptr_t)at % sizeof(word) == 0) {
    for (uint8_t* const last = end - bytes % sizeof(word); at != last; at += sizeof(word)) {
      *(word*)at = 0;
    }
  }
  for (; at != end; ++at) *at = 0;
}
static inline bool rnic_is_zero(const uint8_t* from, size_t bytes) {
  uint8_t any = 0;
  for (size_t i = 0; i < bytes; ++i) any |= from[i];
  return any == 0;
}
static inline bool rnic_same(const uint8_t* one, const uint8_t* other, size_t bytes) {
  uint8_t difference = 0;
  for (size_t i = 0; i < bytes; ++i) difference |= one[i] ^ other[i];
  return difference == 0;
}
static inline uint32_t rnic_big_endian(const uint8_t* bytes, uint32_t count) {
  uint32_t value = 0;
  for (uint32_t i = 0; i < count; ++i) value = value << 8U | bytes[i];
  return value;
}
static inline bool rnic_is_unicast(const uint8_t* mac) {
  return (mac[0] & 1U) == 0 && !rnic_is_zero(mac, 6);
}

static inline bool rnic_is_ipv4(const uint8_t* gid) {
  return rnic_is_zero(gid, 10) && gid[10] == 0xFF && gid[11] == 0xFF;
}

/* As in rnic_path. */
enum rnic_encapsulation { RNIC_ROCE_V2_IPV4, RNIC_ROCE_V2_IPV6, RNIC_ROCE_V1 };
static inline uint8_t rnic_encapsulation_of(const struct rnic_gid_entry* source) {
  if (source->roce_version == 1) return RNIC_ROCE_V1;
  return rnic_is_ipv4(source->gid) ? RNIC_ROCE_V2_IPV4 : RNIC_ROCE_V2_IPV6;
}

/* command_queue.c. `argument` points into fw->in, or is null. */
void rnic_succeed(struct rnic_firmware* fw);
void rnic_refuse(struct rnic_firmware* fw, enum rnic_status status, const void* argument);

/* bring_up.c. The second is for the LINK event. */
void rnic_start_bring_up(struct rnic_firmware* fw);
void rnic_on_link(struct rnic_firmware* fw);

/* dispatch.c */
struct rnic_command {
  rnic_step start; /* null for an unknown opcode */
  uint32_t input_bytes;
  uint32_t output_bytes;
};
struct rnic_command rnic_find_command(uint32_t opcode);

/* Checks: each returns true, or refuses the command. Join them with &&. */
static inline bool rnic_require(struct rnic_firmware* fw, bool condition, enum rnic_status status,
                                const void* argument) {
  if (!condition) rnic_refuse(fw, status, argument);
  return condition;
}
static inline bool rnic_in_range(struct rnic_firmware* fw, uint32_t value, uint32_t least,
                                 uint32_t most, const void* argument) {
  return rnic_require(fw, value >= least && value <= most, RNIC_STATUS_OUT_OF_RANGE, argument);
}
#define RNIC_IN_RANGE(fw, field, least, most) rnic_in_range(fw, field, least, most, &(field))
static inline bool rnic_valid_memory(struct rnic_firmware* fw, const uint64_t* address,
                                     uint32_t alignment, uint64_t bytes) {
  const bool valid = *address != 0 && (*address & (alignment - 1)) == 0 && bytes <= 0 - *address;
  return rnic_require(fw, valid, RNIC_STATUS_BAD_ADDRESS, address);
}

static inline bool rnic_valid_record(struct rnic_firmware* fw, const uint64_t* address) {
  return rnic_valid_memory(fw, address, RNIC_DOORBELL_RECORD_BYTES, RNIC_DOORBELL_RECORD_BYTES);
}

/* functions.c and function_reset.c. */
static inline bool rnic_serves_vf(const struct rnic_firmware* fw) { return fw->self->number != 0; }
static inline struct rnic_vf* rnic_served_vf(struct rnic_firmware* fw) {
  return &fw->vfs[fw->self->number - 1];
}
static inline struct rnic_function* rnic_function_at(struct rnic_firmware* fw, uint32_t number) {
  return number == 0 ? &fw->pf : &fw->vfs[number - 1].function;
}
void rnic_boot_functions(struct rnic_firmware* fw);
/* Turns to the next function that waits. True if that may have a command to be started. */
bool rnic_choose_function(struct rnic_firmware* fw);
bool rnic_may_give(const struct rnic_firmware* fw, uint32_t opcode);
/* Whether the number is one that the function being served has used. */
bool rnic_owns(const struct rnic_firmware* fw, enum rnic_table table, uint32_t number);
/* A check: no function but `taker` has the address. */
bool rnic_mac_is_free(struct rnic_firmware* fw, const struct rnic_function* taker,
                      const uint8_t* mac);
void rnic_limit_capabilities(struct rnic_firmware* fw);
void rnic_reclaim(struct rnic_firmware* fw);
void rnic_set_vf(struct rnic_firmware* fw);
void rnic_set_vf_rate(struct rnic_firmware* fw);

/* resources.c: objects whose users are counted on the chip. */
enum rnic_resource { RNIC_PD, RNIC_UAR, RNIC_EQ, RNIC_SRQ };
bool rnic_exists(struct rnic_firmware* fw, enum rnic_resource kind, const uint32_t* number);
/* Checks too. The first puts the new number into the result. */
bool rnic_allocate(struct rnic_firmware* fw, enum rnic_resource kind);
bool rnic_free(struct rnic_firmware* fw, enum rnic_resource kind, const uint32_t* number);
void rnic_hold(struct rnic_firmware* fw, enum rnic_resource kind, uint32_t number);
void rnic_let_go(struct rnic_firmware* fw, enum rnic_resource kind, uint32_t number);
uint32_t rnic_resource_limit(struct rnic_firmware* fw, enum rnic_resource kind);

/* context_window.c: contexts in host memory. */
enum {
  RNIC_FIRST_CQN = 1,
  RNIC_FIRST_SRQN = 1,
  RNIC_FIRST_KEY_INDEX = 2 /* key 0x100 ends a receive list */
};
/* A check. */
bool rnic_has_context_memory(struct rnic_firmware* fw);
/* Loads firmware's part of an object into fw->context. Refuses the command if there is none. */
void rnic_open(struct rnic_firmware* fw, enum rnic_table table, uint32_t number,
               const void* argument, rnic_step next);
/* The QP that the input names, after its opcode. */
static inline void rnic_open_qp(struct rnic_firmware* fw, rnic_step next) {
  rnic_open(fw, RNIC_TABLE_QPS, fw->in.object.number, &fw->in.object.number, next);
}
/* Loads the free context that rnic_create() will use. */
void rnic_open_free(struct rnic_firmware* fw, enum rnic_table table, rnic_step next);
/* Copies all that the last rnic_open() found, hardware's part included. */
void rnic_read_whole_context(struct rnic_firmware* fw, uint32_t* words);
/* Marks a part of fw->context to be written. */
void rnic_stage(struct rnic_firmware* fw, const void* field, size_t bytes);
#define RNIC_STAGE(fw, field) rnic_stage(fw, &(field), sizeof(field))
#define RNIC_SET(fw, field, value) ((field) = (value), RNIC_STAGE(fw, field))
/* Writes what is staged. `mode` has CONTEXT_CONTROL's CLEAR and GUARDED bits. */
void rnic_store(struct rnic_firmware* fw, uint32_t mode, rnic_step next);
/* Takes the open free context off its list, and leaves fw->context all zero. */
void rnic_create(struct rnic_firmware* fw);
/* Puts the open context on its list, with nothing else in it but what is staged. */
void rnic_destroy(struct rnic_firmware* fw, rnic_step next);
uint32_t rnic_new_generation(struct rnic_firmware* fw);
/* At the CONTEXT_DONE event. A check. */
bool rnic_context_done(struct rnic_firmware* fw);

/* port.c */
bool rnic_is_attached(const struct rnic_firmware* fw, uint32_t qpn);
/* False if the QP is in none. */
bool rnic_leave_one_group(struct rnic_firmware* fw, uint32_t qpn);
void rnic_set_ethernet_qp(struct rnic_firmware* fw, uint32_t qpn);

/* qp_attributes.c: for MODIFY_QP, with its QP open. The first is a check. */
bool rnic_valid_attributes(struct rnic_firmware* fw);
void rnic_stage_attributes(struct rnic_firmware* fw);

/* The first step of each command. */
void rnic_query_capabilities(struct rnic_firmware* fw);
void rnic_query_context_memory(struct rnic_firmware* fw);
void rnic_lend_context_memory(struct rnic_firmware* fw);
void rnic_set_port_mac(struct rnic_firmware* fw);
void rnic_set_gid(struct rnic_firmware* fw);
void rnic_query_pfc(struct rnic_firmware* fw);
void rnic_set_pfc(struct rnic_firmware* fw);
void rnic_query_ets(struct rnic_firmware* fw);
void rnic_set_ets(struct rnic_firmware* fw);
void rnic_query_dcqcn(struct rnic_firmware* fw);
void rnic_set_dcqcn(struct rnic_firmware* fw);
void rnic_alloc_pd(struct rnic_firmware* fw);
void rnic_free_pd(struct rnic_firmware* fw);
void rnic_alloc_uar(struct rnic_firmware* fw);
void rnic_free_uar(struct rnic_firmware* fw);
void rnic_create_eq(struct rnic_firmware* fw);
void rnic_destroy_eq(struct rnic_firmware* fw);
void rnic_query_eq(struct rnic_firmware* fw);
void rnic_create_cq(struct rnic_firmware* fw);
void rnic_destroy_cq(struct rnic_firmware* fw);
void rnic_modify_cq(struct rnic_firmware* fw);
void rnic_resize_cq(struct rnic_firmware* fw);
void rnic_create_key(struct rnic_firmware* fw);
void rnic_modify_key(struct rnic_firmware* fw);
void rnic_destroy_key(struct rnic_firmware* fw);
void rnic_create_qp(struct rnic_firmware* fw);
void rnic_destroy_qp(struct rnic_firmware* fw);
void rnic_query_qp(struct rnic_firmware* fw);
void rnic_modify_qp(struct rnic_firmware* fw);
void rnic_create_srq(struct rnic_firmware* fw);
void rnic_destroy_srq(struct rnic_firmware* fw);
void rnic_query_srq(struct rnic_firmware* fw);
void rnic_arm_srq(struct rnic_firmware* fw);
void rnic_query_port(struct rnic_firmware* fw);
void rnic_attach_multicast(struct rnic_firmware* fw);
void rnic_detach_multicast(struct rnic_firmware* fw);

#endif
