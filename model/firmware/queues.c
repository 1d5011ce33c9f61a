/* Commands for event queues and completion queues. */
#include "model/firmware/internal.h"

enum { ENTRY_BYTES = 64 };

static bool valid_ring(struct rnic_firmware* fw, const uint64_t* address,
                       const uint8_t* log_entries) {
  return RNIC_IN_RANGE(fw, *log_entries, 0, RNIC_MAX_LOG_RING_ENTRIES) &&
         rnic_valid_memory(fw, address, ENTRY_BYTES, (uint32_t)ENTRY_BYTES << *log_entries);
}

static void load_eq(struct rnic_firmware* fw, uint32_t number, uint32_t control) {
  rnic_write(fw->bus, RNIC_EQ_CONTROL,
             control | RNIC_PUT(RNIC_EQ_CONTROL_NUMBER, number) | RNIC_EQ_CONTROL_LOAD);
}

void rnic_create_eq(struct rnic_firmware* fw) {
  const struct rnic_create_eq_in* in = &fw->in.create_eq;
  const bool second_asynchronous = in->asynchronous != 0 && fw->self->asynchronous_eqs != 0;
  if (!(rnic_exists(fw, RNIC_UAR, &in->uar) && valid_ring(fw, &in->address, &in->log_entries) &&
        RNIC_IN_RANGE(fw, in->vector, 0, rnic_read(fw->bus, RNIC_CORE_VECTORS) - 1) &&
        RNIC_IN_RANGE(fw, in->asynchronous, 0, 1) &&
        rnic_require(fw, !second_asynchronous, RNIC_STATUS_IN_USE, &in->asynchronous) &&
        rnic_allocate(fw, RNIC_EQ))) {
    return;
  }
  const uint32_t number = fw->out.result.value;
  rnic_hold(fw, RNIC_UAR, in->uar);
  fw->self->eq_uars[number] = (uint16_t)in->uar;
  fw->self->asynchronous_eqs |= (uint32_t)in->asynchronous << number;
  rnic_write(fw->bus, RNIC_EQ_ADDRESS_LOW, (uint32_t)in->address);
  rnic_write(fw->bus, RNIC_EQ_ADDRESS_HIGH, (uint32_t)(in->address >> 32U));
  rnic_write(fw->bus, RNIC_EQ_BINDING,
             RNIC_PUT(RNIC_EQ_BINDING_UAR, in->uar) | RNIC_PUT(RNIC_EQ_BINDING_VECTOR, in->vector));
  load_eq(fw, number,
          RNIC_EQ_CONTROL_VALID | RNIC_PUT(RNIC_EQ_CONTROL_LOG_ENTRIES, in->log_entries) |
              RNIC_PUT(RNIC_EQ_CONTROL_ASYNCHRONOUS, in->asynchronous));
  rnic_succeed(fw);
}

void rnic_destroy_eq(struct rnic_firmware* fw) {
  if (!rnic_free(fw, RNIC_EQ, &fw->in.object.number)) return;
  const uint32_t number = fw->in.object.number;
  rnic_let_go(fw, RNIC_UAR, fw->self->eq_uars[number]);
  fw->self->asynchronous_eqs &= ~(1U << number);
  load_eq(fw, number, 0);
  rnic_succeed(fw);
}

void rnic_query_eq(struct rnic_firmware* fw) {
  if (!rnic_exists(fw, RNIC_EQ, &fw->in.object.number)) return;
  fw->out.result.value = rnic_read(fw->bus, RNIC_EQ_OVERFLOW) >> fw->in.object.number & 1U;
  rnic_succeed(fw);
}

static void stage_moderation(struct rnic_firmware* fw, const struct rnic_moderation* moderation) {
  RNIC_SET(fw, fw->context.cq.moderation_count, moderation->count);
  RNIC_SET(fw, fw->context.cq.moderation_period_us, moderation->period_us);
}

static void fill_cq(struct rnic_firmware* fw) {
  const struct rnic_create_cq_in* in = &fw->in.create_cq;
  struct rnic_cq_context* cq = &fw->context.cq;
  rnic_create(fw);
  cq->address = in->address;
  cq->doorbell_record = in->doorbell_record;
  cq->generation = rnic_new_generation(fw);
  cq->uar = (uint16_t)in->uar;
  cq->eq = (uint8_t)in->eq;
  cq->log_entries = in->log_entries;
  stage_moderation(fw, &in->moderation);
  if (rnic_serves_vf(fw)) RNIC_SET(fw, cq->function, (uint8_t)fw->self->number);
  rnic_hold(fw, RNIC_UAR, in->uar);
  rnic_hold(fw, RNIC_EQ, in->eq);
  fw->out.result.value = fw->number;
  rnic_store(fw, RNIC_CONTEXT_CONTROL_CLEAR, rnic_succeed);
}

void rnic_create_cq(struct rnic_firmware* fw) {
  const struct rnic_create_cq_in* in = &fw->in.create_cq;
  if (rnic_exists(fw, RNIC_UAR, &in->uar) && rnic_exists(fw, RNIC_EQ, &in->eq) &&
      valid_ring(fw, &in->address, &in->log_entries) &&
      rnic_valid_record(fw, &in->doorbell_record)) {
    rnic_open_free(fw, RNIC_TABLE_CQS, fill_cq);
  }
}

static void free_cq(struct rnic_firmware* fw) {
  const struct rnic_cq_context* cq = &fw->context.cq;
  if (!rnic_require(fw, cq->users == 0, RNIC_STATUS_IN_USE, &fw->in.object.number)) return;
  rnic_let_go(fw, RNIC_UAR, cq->uar);
  rnic_let_go(fw, RNIC_EQ, cq->eq);
  rnic_destroy(fw, rnic_succeed);
}

void rnic_destroy_cq(struct rnic_firmware* fw) {
  rnic_open(fw, RNIC_TABLE_CQS, fw->in.object.number, &fw->in.object.number, free_cq);
}

static void change_moderation(struct rnic_firmware* fw) {
  stage_moderation(fw, &fw->in.modify_cq.moderation);
  rnic_store(fw, 0, rnic_succeed);
}

void rnic_modify_cq(struct rnic_firmware* fw) {
  rnic_open(fw, RNIC_TABLE_CQS, fw->in.modify_cq.cq, &fw->in.modify_cq.cq, change_moderation);
}

static void change_ring(struct rnic_firmware* fw) {
  const struct rnic_resize_cq_in* in = &fw->in.resize_cq;
  const uint32_t producer =
      rnic_read(fw->bus, RNIC_CONTEXT_DATA(offsetof(struct rnic_cq_context, producer) / 4));
  const bool fits = producer - in->consumer <= 1U << in->log_entries;
  if (!rnic_require(fw, fits, RNIC_STATUS_OUT_OF_RANGE, &in->log_entries)) return;
  RNIC_SET(fw, fw->context.cq.address, in->address);
  RNIC_SET(fw, fw->context.cq.log_entries, in->log_entries);
  rnic_store(fw, 0, rnic_succeed);
}

void rnic_resize_cq(struct rnic_firmware* fw) {
  const struct rnic_resize_cq_in* in = &fw->in.resize_cq;
  if (valid_ring(fw, &in->address, &in->log_entries)) {
    rnic_open(fw, RNIC_TABLE_CQS, in->cq, &in->cq, change_ring);
  }
}
