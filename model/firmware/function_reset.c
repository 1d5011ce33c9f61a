/* Takes back all that a VF owned when it was reset: one context in each of its turns, so that the
 * commands of the other functions go on. It keeps its address, quotas and rate. */
#include "model/firmware/internal.h"

static void end_turn(struct rnic_firmware* fw) { fw->next = NULL; }

static void clear_context(struct rnic_firmware* fw) {
  /* The port takes one change at a time, so a QP comes round again for each of its groups. */
  if (fw->table != RNIC_TABLE_QPS || !rnic_leave_one_group(fw, fw->number)) {
    --fw->self->numbers[fw->table].fresh;
  }
  /* A peer may still hold the key, which must open nothing in the VF's next life. */
  if (fw->table == RNIC_TABLE_KEYS) RNIC_STAGE(fw, fw->context.key.variant);
  if (fw->table == RNIC_TABLE_SRQS) fw->srq_references[fw->number] = 0;
  rnic_store(fw, RNIC_CONTEXT_CONTROL_CLEAR, end_turn);
}

static void finish(struct rnic_firmware* fw) {
  struct rnic_vf* vf = rnic_served_vf(fw);
  struct rnic_function* function = &vf->function;
  for (uint32_t table = 0; table < RNIC_TABLES; ++table) function->numbers[table].freed = 0;
  rnic_zero(function->gids, sizeof function->gids);
  function->ethernet_qp = function->gsi_qp = function->asynchronous_eqs = 0;
  rnic_zero(&vf->references, sizeof vf->references);
  rnic_write(fw->bus, RNIC_FUNCTION_RESET, RNIC_FUNCTION_RESET_DONE);
}

/* QPs go first, as they use all the others. */
void rnic_reclaim(struct rnic_firmware* fw) {
  for (uint32_t table = 0; table < RNIC_TABLES; ++table) {
    const struct rnic_numbers* numbers = &fw->self->numbers[table];
    if (numbers->fresh == numbers->first) continue;
    rnic_open(fw, (enum rnic_table)table, numbers->fresh - 1, NULL, clear_context);
    return;
  }
  finish(fw);
}
