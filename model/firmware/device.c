/* Commands for the device as a whole: capabilities and context memory. */
#include "model/firmware/internal.h"

enum { TABLE_ALIGNMENT = 4096 };

void rnic_query_capabilities(struct rnic_firmware* fw) {
  struct rnic_capabilities_out* out = &fw->out.capabilities;
  out->max_qps = RNIC_MAX_OBJECTS;
  out->max_cqs = RNIC_MAX_OBJECTS;
  out->max_keys = RNIC_MAX_OBJECTS;
  out->max_eqs = rnic_resource_limit(fw, RNIC_EQ);
  out->max_pds = rnic_resource_limit(fw, RNIC_PD);
  out->max_uars = rnic_resource_limit(fw, RNIC_UAR);
  out->max_gids = RNIC_MAX_GIDS;
  out->interrupt_vectors = rnic_read(fw->bus, RNIC_CORE_VECTORS);
  out->core_khz = rnic_read(fw->bus, RNIC_CORE_KHZ);
  out->max_log_sq_blocks = RNIC_MAX_LOG_WQ_ENTRIES;
  out->max_log_rq_entries = RNIC_MAX_LOG_WQ_ENTRIES;
  out->max_log_cq_entries = RNIC_MAX_LOG_RING_ENTRIES;
  out->max_log_eq_entries = RNIC_MAX_LOG_RING_ENTRIES;
  out->max_reads = RNIC_MAX_READS;
  out->max_srqs = RNIC_MAX_SRQS;
  out->max_attachments = RNIC_MAX_ATTACHMENTS;
  if (rnic_serves_vf(fw)) rnic_limit_capabilities(fw);
  rnic_succeed(fw);
}

struct table_shape {
  uint32_t first; /* numbers below it are reserved */
  uint32_t objects;
  uint32_t entry_bytes;
};

static struct table_shape shape_of(const struct rnic_context_memory_in* in, uint32_t table) {
  switch (table) {
    case RNIC_TABLE_QPS:
      return (struct table_shape){RNIC_FIRST_QPN, in->qps, sizeof(struct rnic_qp_context)};
    case RNIC_TABLE_READS:
      return (struct table_shape){RNIC_FIRST_QPN, in->qps, RNIC_READ_TABLE_BYTES};
    case RNIC_TABLE_CQS:
      return (struct table_shape){RNIC_FIRST_CQN, in->cqs, sizeof(struct rnic_cq_context)};
    case RNIC_TABLE_SRQS:
      return (struct table_shape){RNIC_FIRST_SRQN, in->srqs, sizeof(struct rnic_srq_context)};
    default:
      return (struct table_shape){RNIC_FIRST_KEY_INDEX, in->keys, sizeof(struct rnic_key_context)};
  }
}

/* Where a table starts in the lent memory; for RNIC_TABLES, the size of it all. */
static uint32_t table_offset(const struct rnic_context_memory_in* in, uint32_t table) {
  uint32_t offset = 0;
  for (uint32_t before = 0; before < table; ++before) {
    const struct table_shape shape = shape_of(in, before);
    const uint32_t bytes = (shape.first + shape.objects) * shape.entry_bytes;
    offset += (bytes + TABLE_ALIGNMENT - 1) / TABLE_ALIGNMENT * TABLE_ALIGNMENT;
  }
  return offset;
}

static bool valid_counts(struct rnic_firmware* fw) {
  const struct rnic_context_memory_in* in = &fw->in.context_memory;
  return RNIC_IN_RANGE(fw, in->qps, 1, RNIC_MAX_OBJECTS) &&
         RNIC_IN_RANGE(fw, in->cqs, 1, RNIC_MAX_OBJECTS) &&
         RNIC_IN_RANGE(fw, in->keys, 1, RNIC_MAX_OBJECTS) &&
         RNIC_IN_RANGE(fw, in->srqs, 0, RNIC_MAX_SRQS);
}

/* A VF is asked for none: its contexts are in the PF's memory, where it cannot forge them. */
void rnic_query_context_memory(struct rnic_firmware* fw) {
  if (!rnic_serves_vf(fw)) {
    if (!valid_counts(fw)) return;
    fw->out.context_memory.bytes = table_offset(&fw->in.context_memory, RNIC_TABLES);
  }
  rnic_succeed(fw);
}

void rnic_lend_context_memory(struct rnic_firmware* fw) {
  const struct rnic_context_memory_in* in = &fw->in.context_memory;
  if (rnic_serves_vf(fw)) {
    rnic_succeed(fw);
    return;
  }
  if (!(rnic_require(fw, fw->self->numbers[RNIC_TABLE_QPS].end == 0, RNIC_STATUS_IN_USE, NULL) &&
        valid_counts(fw) &&
        rnic_require(fw, in->bytes >= table_offset(in, RNIC_TABLES), RNIC_STATUS_OUT_OF_RANGE,
                     &in->bytes) &&
        rnic_valid_memory(fw, &in->address, TABLE_ALIGNMENT, in->bytes))) {
    return;
  }
  for (uint32_t table = 0; table < RNIC_TABLES; ++table) {
    const struct table_shape shape = shape_of(in, table);
    const uint64_t address = in->address + table_offset(in, table);
    struct rnic_numbers* numbers = &fw->self->numbers[table];
    numbers->first = numbers->fresh = shape.first;
    numbers->end = shape.first + shape.objects;
    rnic_write(fw->bus, RNIC_TABLE_ADDRESS_LOW(table), (uint32_t)address);
    rnic_write(fw->bus, RNIC_TABLE_ADDRESS_HIGH(table), (uint32_t)(address >> 32U));
    rnic_write(fw->bus, RNIC_TABLE_CONTROL(table),
               RNIC_PUT(RNIC_TABLE_CONTROL_ENTRIES, numbers->end) | RNIC_TABLE_CONTROL_LOAD);
  }
  rnic_succeed(fw);
}
