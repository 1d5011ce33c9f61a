/* The command that changes a QP's state. It writes only the fields that it sets, since the
 * datapath may be changing others. */
#include "model/firmware/internal.h"

/* Writes what is staged, unless hardware has changed the state since it was read. */
static void move_to(struct rnic_firmware* fw, uint8_t state) {
  struct rnic_qp_config* config = &fw->context.qp.config;
  rnic_write(fw->bus, RNIC_CONTEXT_GUARD,
             RNIC_PUT(RNIC_CONTEXT_GUARD_OFFSET, offsetof(struct rnic_qp_context, config.state)) |
                 RNIC_PUT(RNIC_CONTEXT_GUARD_VALUE, config->state));
  if (state != config->state) {
    const struct rnic_modify_qp_in* in = &fw->in.modify_qp;
    const bool notify = (in->mask & RNIC_ATTR_NOTIFY_DRAINED) != 0 && in->notify_drained != 0;
    RNIC_SET(fw, config->notify_drained, notify);
    RNIC_SET(fw, config->state, state);
  }
  rnic_store(fw, RNIC_CONTEXT_CONTROL_GUARDED, rnic_succeed);
}

static void enter_error(struct rnic_firmware* fw) {
  RNIC_SET(fw, fw->context.qp.config.state, RNIC_QP_ERROR);
  rnic_store(fw, 0, rnic_succeed);
}

/* Keeps what CREATE_QP gave it, and begins a new life. */
static void enter_reset(struct rnic_firmware* fw) {
  struct rnic_qp_config* config = &fw->context.qp.config;
  RNIC_STAGE(fw, config->sq_address);
  RNIC_STAGE(fw, config->rq_address);
  RNIC_STAGE(fw, config->doorbell_record);
  RNIC_STAGE(fw, config->pd);
  RNIC_STAGE(fw, config->send_cq);
  RNIC_STAGE(fw, config->receive_cq);
  RNIC_STAGE(fw, config->uar);
  RNIC_STAGE(fw, config->log_sq_blocks);
  RNIC_STAGE(fw, config->log_rq_entries);
  RNIC_STAGE(fw, config->log_rq_stride);
  RNIC_STAGE(fw, config->transport);
  RNIC_STAGE(fw, config->has_srq);
  RNIC_STAGE(fw, config->srq);
  RNIC_SET(fw, config->generation, rnic_new_generation(fw));
  rnic_store(fw, RNIC_CONTEXT_CONTROL_CLEAR, rnic_succeed);
}

static bool follows_rule(struct rnic_firmware* fw, uint8_t to) {
  const struct rnic_modify_qp_in* in = &fw->in.modify_qp;
  const struct rnic_qp_config* config = &fw->context.qp.config;
  const uint32_t type = fw->number == fw->self->gsi_qp ? RNIC_QP_TYPE_GSI : config->transport;
  const struct rnic_qp_rule rule = rnic_qp_rule_for(type, config->state, to);
  const uint32_t missing = rule.required & ~in->mask;
  const uint32_t surplus = in->mask & ~(rule.required | rule.optional | RNIC_ATTR_STATE);
  const bool as_expected =
      (in->mask & RNIC_ATTR_CURRENT_STATE) == 0 || in->current_state == config->state;
  return rnic_require(fw, rule.legal, RNIC_STATUS_BAD_QP_STATE, &in->qpn) &&
         rnic_require(fw, missing == 0, RNIC_STATUS_MISSING_ATTRIBUTE, &in->mask) &&
         rnic_require(fw, surplus == 0, RNIC_STATUS_SURPLUS_ATTRIBUTE, &in->mask) &&
         rnic_require(fw, as_expected, RNIC_STATUS_BAD_QP_STATE, &in->current_state);
}

static void change_qp(struct rnic_firmware* fw) {
  const struct rnic_modify_qp_in* in = &fw->in.modify_qp;
  const uint8_t to = (in->mask & RNIC_ATTR_STATE) != 0 ? in->state : fw->context.qp.config.state;
  if (!follows_rule(fw, to)) return;
  if (to == RNIC_QP_RESET) {
    enter_reset(fw);
  } else if (to == RNIC_QP_ERROR) {
    enter_error(fw);
  } else if (rnic_valid_attributes(fw)) {
    rnic_stage_attributes(fw);
    move_to(fw, to);
  }
}

void rnic_modify_qp(struct rnic_firmware* fw) { rnic_open_qp(fw, change_qp); }
