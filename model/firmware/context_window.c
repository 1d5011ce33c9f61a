/* Reads, writes, creates and destroys the contexts in host memory. */
#include "model/firmware/internal.h"

/* How much of a context, from its start and in whole words, the firmware works on. */
static uint32_t own_bytes(enum rnic_table table) {
  if (table == RNIC_TABLE_QPS) return sizeof(struct rnic_qp_config);
  if (table == RNIC_TABLE_CQS) return offsetof(struct rnic_cq_context, producer);
  if (table == RNIC_TABLE_SRQS) return offsetof(struct rnic_srq_context, reserved) + 1;
  return offsetof(struct rnic_key_context, reserved);
}

static bool is_live(const struct rnic_firmware* fw) {
  if (fw->table == RNIC_TABLE_QPS) return fw->context.qp.config.generation != 0;
  if (fw->table == RNIC_TABLE_CQS) return fw->context.cq.generation != 0;
  if (fw->table == RNIC_TABLE_SRQS) return fw->context.srq.valid != 0;
  return fw->context.key.generation != 0;
}

bool rnic_has_context_memory(struct rnic_firmware* fw) {
  return rnic_require(fw, fw->pf.numbers[RNIC_TABLE_QPS].end != 0, RNIC_STATUS_NO_CONTEXT_MEMORY,
                      NULL);
}

static void load(struct rnic_firmware* fw, enum rnic_table table, uint32_t number,
                 const void* argument, rnic_step next) {
  fw->table = table;
  fw->number = number;
  fw->argument = argument;
  fw->context_bytes = own_bytes(table);
  fw->next = next;
  rnic_write(
      fw->bus, RNIC_CONTEXT_INDEX,
      RNIC_PUT(RNIC_CONTEXT_INDEX_TABLE, table) | RNIC_PUT(RNIC_CONTEXT_INDEX_NUMBER, number));
  rnic_write(fw->bus, RNIC_CONTEXT_CONTROL, RNIC_CONTEXT_CONTROL_START);
}

void rnic_open(struct rnic_firmware* fw, enum rnic_table table, uint32_t number,
               const void* argument, rnic_step next) {
  if (rnic_has_context_memory(fw) &&
      rnic_require(fw, rnic_owns(fw, table, number), RNIC_STATUS_NO_SUCH_OBJECT, argument)) {
    load(fw, table, number, argument, next);
  }
}

void rnic_open_free(struct rnic_firmware* fw, enum rnic_table table, rnic_step next) {
  const struct rnic_numbers* numbers = &fw->self->numbers[table];
  const uint32_t number = numbers->freed != 0 ? numbers->freed : numbers->fresh;
  if (rnic_has_context_memory(fw) &&
      rnic_require(fw, number < numbers->end, RNIC_STATUS_EXHAUSTED, NULL)) {
    load(fw, table, number, NULL, next);
  }
}

static void read_window(struct rnic_firmware* fw, uint32_t* words, uint32_t count) {
  for (uint32_t i = 0; i < count; ++i) words[i] = rnic_read(fw->bus, RNIC_CONTEXT_DATA(i));
}

void rnic_read_whole_context(struct rnic_firmware* fw, uint32_t* words) {
  read_window(fw, words, RNIC_CONTEXT_DATA_COUNT);
}

bool rnic_context_done(struct rnic_firmware* fw) {
  const uint32_t status = rnic_read(fw->bus, RNIC_CONTEXT_STATUS);
  /* A reset has nobody to tell, and goes on. */
  const bool failed = (status & RNIC_CONTEXT_STATUS_FAILED) != 0 && !fw->reclaiming;
  const bool state_changed = (status & RNIC_CONTEXT_STATUS_GUARD_MISSED) != 0;
  if (!(rnic_require(fw, !failed, RNIC_STATUS_CONTEXT_MEMORY_FAULT, NULL) &&
        rnic_require(fw, !state_changed, RNIC_STATUS_BAD_QP_STATE, fw->argument))) {
    return false;
  }
  if (fw->context_bytes == 0) return true;
  read_window(fw, fw->context.words, fw->context_bytes / 4);
  return fw->argument == NULL ||
         rnic_require(fw, is_live(fw), RNIC_STATUS_NO_SUCH_OBJECT, fw->argument);
}

void rnic_stage(struct rnic_firmware* fw, const void* field, size_t bytes) {
  const size_t first = (size_t)((const uint8_t*)field - (const uint8_t*)&fw->context);
  for (size_t i = first; i < first + bytes; ++i) fw->staged[i / 32] |= 1U << (i % 32);
}

void rnic_store(struct rnic_firmware* fw, uint32_t mode, rnic_step next) {
  for (uint32_t group = 0; group < RNIC_CONTEXT_MASK_COUNT; ++group) {
    uint32_t mask = fw->staged[group];
    if (mask == 0) continue;
    fw->staged[group] = 0;
    rnic_write(fw->bus, RNIC_CONTEXT_MASK(group), mask);
    for (uint32_t word = group * 8; mask != 0; ++word, mask >>= 4U) {
      if ((mask & 0xFU) != 0) rnic_write(fw->bus, RNIC_CONTEXT_DATA(word), fw->context.words[word]);
    }
  }
  fw->context_bytes = 0;
  fw->next = next;
  rnic_write(fw->bus, RNIC_CONTEXT_CONTROL,
             mode | RNIC_CONTEXT_CONTROL_WRITE | RNIC_CONTEXT_CONTROL_START);
}

/* QP 1 is taken by its number, so it is on no list. */
static bool is_listed(const struct rnic_firmware* fw) {
  return fw->table != RNIC_TABLE_QPS || fw->number != RNIC_GSI_QPN;
}

static void take_number(struct rnic_firmware* fw) {
  struct rnic_numbers* numbers = &fw->self->numbers[fw->table];
  if (numbers->freed == 0) {
    ++numbers->fresh;
  } else {
    const uint32_t link = fw->context.words[0];
    numbers->freed = link < numbers->fresh ? link : 0;
  }
}

void rnic_create(struct rnic_firmware* fw) {
  if (is_listed(fw)) take_number(fw);
  rnic_zero(&fw->context, own_bytes(fw->table));
  rnic_stage(fw, &fw->context, own_bytes(fw->table));
}

void rnic_destroy(struct rnic_firmware* fw, rnic_step next) {
  struct rnic_numbers* numbers = &fw->self->numbers[fw->table];
  if (is_listed(fw)) {
    RNIC_SET(fw, fw->context.words[0], numbers->freed);
    numbers->freed = fw->number;
  }
  rnic_store(fw, RNIC_CONTEXT_CONTROL_CLEAR, next);
}

uint32_t rnic_new_generation(struct rnic_firmware* fw) {
  if (++fw->generation == 0) fw->generation = 1;
  return fw->generation;
}
