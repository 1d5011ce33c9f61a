/* Virtual functions: what each may do and owns, and the PF's commands that set them up. A VF's QPs,
 * CQs, keys and SRQs are each one range of numbers, cut from the PF's. */
#include "model/firmware/internal.h"

void rnic_boot_functions(struct rnic_firmware* fw) {
  const uint32_t vfs = rnic_read(fw->bus, RNIC_FUNCTION_VFS);
  fw->vf_count = vfs < RNIC_MAX_VFS ? vfs : RNIC_MAX_VFS;
  rnic_zero(fw->vfs, fw->vf_count * sizeof fw->vfs[0]);
  for (uint32_t i = 0; i < fw->vf_count; ++i) fw->vfs[i].function.number = i + 1;
  if (fw->vf_count != 0) rnic_write(fw->bus, RNIC_FUNCTION_SELECT, 0);
  fw->self = &fw->pf;
  fw->pf.slot = RNIC_COMMAND_SLOTS - 1;
  fw->pf.gsi_qp = RNIC_GSI_QPN;
}

bool rnic_choose_function(struct rnic_firmware* fw) {
  if (fw->vf_count == 0) return true;
  if (fw->awaits_lock) return false; /* the PF stays selected until it is declared ready */
  const uint32_t waiting = rnic_read(fw->bus, RNIC_FUNCTION_WAITING);
  if ((waiting & RNIC_FUNCTION_WAITING_ANY) == 0) return false;
  const uint32_t number = RNIC_GET(RNIC_FUNCTION_WAITING_NUMBER, waiting);
  fw->self = rnic_function_at(fw, number);
  rnic_write(fw->bus, RNIC_FUNCTION_SELECT, number);
  fw->reclaiming = (waiting & RNIC_FUNCTION_WAITING_RESET) != 0;
  if (fw->reclaiming) rnic_reclaim(fw);
  return !fw->reclaiming;
}

/* What is not listed concerns the whole device, or other functions. */
bool rnic_may_give(const struct rnic_firmware* fw, uint32_t opcode) {
  switch (opcode) {
    case RNIC_OP_QUERY_CAPABILITIES:
    case RNIC_OP_QUERY_CONTEXT_MEMORY:
    case RNIC_OP_LEND_CONTEXT_MEMORY:
    case RNIC_OP_CREATE_KEY:
    case RNIC_OP_DESTROY_KEY:
    case RNIC_OP_MODIFY_KEY:
    case RNIC_OP_CREATE_EQ:
    case RNIC_OP_DESTROY_EQ:
    case RNIC_OP_QUERY_EQ:
    case RNIC_OP_CREATE_CQ:
    case RNIC_OP_DESTROY_CQ:
    case RNIC_OP_MODIFY_CQ:
    case RNIC_OP_RESIZE_CQ:
    case RNIC_OP_CREATE_QP:
    case RNIC_OP_DESTROY_QP:
    case RNIC_OP_MODIFY_QP:
    case RNIC_OP_QUERY_QP:
    case RNIC_OP_CREATE_SRQ:
    case RNIC_OP_DESTROY_SRQ:
    case RNIC_OP_QUERY_SRQ:
    case RNIC_OP_ARM_SRQ:
    case RNIC_OP_QUERY_PORT:
    case RNIC_OP_QUERY_PFC:
    case RNIC_OP_QUERY_ETS:
    case RNIC_OP_QUERY_DCQCN:
    case RNIC_OP_SET_PORT_MAC:
    case RNIC_OP_SET_GID:
    case RNIC_OP_ALLOC_PD:
    case RNIC_OP_FREE_PD:
    case RNIC_OP_ALLOC_UAR:
    case RNIC_OP_FREE_UAR:
    case RNIC_OP_ATTACH_MULTICAST:
    case RNIC_OP_DETACH_MULTICAST:
      return true;
    default:
      return !rnic_serves_vf(fw);
  }
}

bool rnic_owns(const struct rnic_firmware* fw, enum rnic_table table, uint32_t number) {
  const struct rnic_numbers* numbers = &fw->self->numbers[table];
  if (number >= numbers->fresh) return false;
  if (rnic_serves_vf(fw)) return number >= numbers->first;
  for (uint32_t i = 0; i < fw->vf_count; ++i) {
    const struct rnic_vf* vf = &fw->vfs[i];
    if (number - vf->function.numbers[table].first < vf->room[table]) return false;
  }
  return true;
}

bool rnic_mac_is_free(struct rnic_firmware* fw, const struct rnic_function* taker,
                      const uint8_t* mac) {
  bool taken = false;
  for (uint32_t number = 0; number <= fw->vf_count; ++number) {
    const struct rnic_function* other = rnic_function_at(fw, number);
    taken = taken || (other != taker && rnic_same(other->port_mac, mac, sizeof other->port_mac));
  }
  return rnic_require(fw, !taken, RNIC_STATUS_IN_USE, mac);
}

static uint32_t quota(const struct rnic_function* function, enum rnic_table table) {
  return function->numbers[table].end - function->numbers[table].first;
}

void rnic_limit_capabilities(struct rnic_firmware* fw) {
  struct rnic_capabilities_out* out = &fw->out.capabilities;
  out->max_qps = quota(fw->self, RNIC_TABLE_QPS);
  out->max_cqs = quota(fw->self, RNIC_TABLE_CQS);
  out->max_keys = quota(fw->self, RNIC_TABLE_KEYS);
  out->max_srqs = (uint16_t)quota(fw->self, RNIC_TABLE_SRQS);
  out->max_attachments = RNIC_VF_ATTACHMENTS;
}

static uint32_t ever_used(const struct rnic_vf* vf, enum rnic_table table) {
  return vf->function.numbers[table].fresh - vf->function.numbers[table].first;
}

static bool valid_quota(struct rnic_firmware* fw, const struct rnic_vf* vf, enum rnic_table table,
                        const uint32_t* wanted) {
  const struct rnic_numbers* pool = &fw->pf.numbers[table];
  const uint32_t used = ever_used(vf, table);
  const bool moves = *wanted > vf->room[table];
  return rnic_require(fw, moves ? used == 0 : used <= *wanted, RNIC_STATUS_IN_USE, wanted) &&
         rnic_require(fw, !moves || *wanted <= pool->end - pool->fresh, RNIC_STATUS_EXHAUSTED,
                      wanted);
}

static void set_quota(struct rnic_firmware* fw, struct rnic_vf* vf, enum rnic_table table,
                      uint32_t wanted) {
  struct rnic_numbers* numbers = &vf->function.numbers[table];
  if (wanted > vf->room[table]) {
    numbers->first = numbers->fresh = fw->pf.numbers[table].fresh;
    fw->pf.numbers[table].fresh += wanted;
    vf->room[table] = wanted;
  }
  numbers->end = numbers->first + wanted;
}

/* Its QPs hold the address in their paths. */
static bool valid_address(struct rnic_firmware* fw, const struct rnic_vf* vf, const uint8_t* mac) {
  const bool kept = rnic_same(vf->function.port_mac, mac, sizeof vf->function.port_mac);
  return rnic_require(fw, rnic_is_unicast(mac), RNIC_STATUS_OUT_OF_RANGE, mac) &&
         rnic_mac_is_free(fw, &vf->function, mac) &&
         rnic_require(fw, kept || ever_used(vf, RNIC_TABLE_QPS) == 0, RNIC_STATUS_IN_USE, mac);
}

void rnic_set_vf(struct rnic_firmware* fw) {
  const struct rnic_set_vf_in* in = &fw->in.set_vf;
  if (!RNIC_IN_RANGE(fw, in->vf, 1, fw->vf_count)) return;
  struct rnic_vf* vf = &fw->vfs[in->vf - 1];
  if (!(rnic_has_context_memory(fw) && valid_address(fw, vf, in->mac) &&
        valid_quota(fw, vf, RNIC_TABLE_QPS, &in->qps) &&
        valid_quota(fw, vf, RNIC_TABLE_CQS, &in->cqs) &&
        valid_quota(fw, vf, RNIC_TABLE_KEYS, &in->keys) &&
        valid_quota(fw, vf, RNIC_TABLE_SRQS, &in->srqs))) {
    return;
  }
  set_quota(fw, vf, RNIC_TABLE_QPS, in->qps);
  set_quota(fw, vf, RNIC_TABLE_CQS, in->cqs);
  set_quota(fw, vf, RNIC_TABLE_KEYS, in->keys);
  set_quota(fw, vf, RNIC_TABLE_SRQS, in->srqs);
  rnic_copy(vf->function.port_mac, in->mac, sizeof in->mac);
  rnic_write(fw->bus, RNIC_FUNCTION_MAC_LOW, rnic_big_endian(in->mac + 2, 4));
  rnic_write(fw->bus, RNIC_FUNCTION_MAC_HIGH, rnic_big_endian(in->mac, 2));
  rnic_write(fw->bus, RNIC_FUNCTION_SETUP,
             RNIC_PUT(RNIC_FUNCTION_SETUP_NUMBER, in->vf) | RNIC_FUNCTION_SETUP_LOAD_MAC);
  rnic_succeed(fw);
}

void rnic_set_vf_rate(struct rnic_firmware* fw) {
  const struct rnic_set_vf_rate_in* in = &fw->in.set_vf_rate;
  if (!(RNIC_IN_RANGE(fw, in->vf, 1, fw->vf_count) &&
        RNIC_IN_RANGE(fw, in->mbps, 0, RNIC_MAX_VF_MBPS) &&
        RNIC_IN_RANGE(fw, in->burst_bytes, 0, RNIC_MAX_VF_BURST_BYTES))) {
    return;
  }
  rnic_write(fw->bus, RNIC_FUNCTION_RATE, in->mbps);
  rnic_write(fw->bus, RNIC_FUNCTION_BURST, in->burst_bytes);
  rnic_write(fw->bus, RNIC_FUNCTION_SETUP,
             RNIC_PUT(RNIC_FUNCTION_SETUP_NUMBER, in->vf) | RNIC_FUNCTION_SETUP_LOAD_RATE);
  rnic_succeed(fw);
}
