/* Commands that create, destroy and query queue pairs. */
#include "model/firmware/internal.h"

enum { SEND_BLOCK_BYTES = 64, MIN_LOG_RQ_STRIDE = 4, MAX_LOG_RQ_STRIDE = 8 };

/* Both creation and destruction end by counting the QP in or out of its two CQs. */
static void count_user(struct rnic_firmware* fw, rnic_step next) {
  const uint32_t users = fw->context.cq.users;
  RNIC_SET(fw, fw->context.cq.users,
           fw->in.object.opcode == RNIC_OP_CREATE_QP ? users + 1 : users - 1);
  rnic_store(fw, 0, next);
}

static void count_receive_cq(struct rnic_firmware* fw) { count_user(fw, rnic_succeed); }

static void open_receive_cq(struct rnic_firmware* fw) {
  rnic_open(fw, RNIC_TABLE_CQS, fw->receive_cq, NULL, count_receive_cq);
}

static void count_send_cq(struct rnic_firmware* fw) { count_user(fw, open_receive_cq); }

static void count_in_cqs(struct rnic_firmware* fw) {
  fw->receive_cq = fw->context.qp.config.receive_cq;
  rnic_open(fw, RNIC_TABLE_CQS, fw->context.qp.config.send_cq, NULL, count_send_cq);
}

/* A VF's QP 1 has a number like any other, which the port translates. */
static void set_gsi_qp(struct rnic_firmware* fw, uint32_t qpn) {
  if (!rnic_serves_vf(fw)) return;
  fw->self->gsi_qp = qpn;
  rnic_write(fw->bus, RNIC_FUNCTION_GSI_QP,
             RNIC_PUT(RNIC_FUNCTION_GSI_QP_NUMBER, qpn) | RNIC_FUNCTION_GSI_QP_LOAD);
}

static void fill_qp(struct rnic_firmware* fw) {
  const struct rnic_create_qp_in* in = &fw->in.create_qp;
  struct rnic_qp_config* config = &fw->context.qp.config;
  rnic_create(fw);
  config->transport = in->type == RNIC_QP_TYPE_GSI ? RNIC_TRANSPORT_UD : in->type;
  config->sq_address = in->sq_address;
  config->doorbell_record = in->doorbell_record;
  config->pd = in->pd;
  config->send_cq = in->send_cq;
  config->receive_cq = in->receive_cq;
  config->generation = rnic_new_generation(fw);
  config->uar = (uint16_t)in->uar;
  config->log_sq_blocks = in->log_sq_blocks;
  if (in->srq == 0) {
    config->rq_address = in->rq_address;
    config->log_rq_entries = in->log_rq_entries;
    config->log_rq_stride = in->log_rq_stride;
  } else {
    config->has_srq = 1;
    config->srq = in->srq;
    rnic_hold(fw, RNIC_SRQ, in->srq);
  }
  if (in->type == RNIC_TRANSPORT_ETHERNET) rnic_set_ethernet_qp(fw, fw->number);
  if (in->type == RNIC_QP_TYPE_GSI) set_gsi_qp(fw, fw->number);
  rnic_hold(fw, RNIC_PD, in->pd);
  rnic_hold(fw, RNIC_UAR, in->uar);
  fw->out.result.value = fw->number;
  rnic_store(fw, RNIC_CONTEXT_CONTROL_CLEAR, count_in_cqs);
}

static bool is_first_of_its_type(struct rnic_firmware* fw, bool first) {
  return rnic_require(fw, first, RNIC_STATUS_IN_USE, &fw->in.create_qp.type);
}

static void fill_gsi_qp(struct rnic_firmware* fw) {
  if (is_first_of_its_type(fw, fw->context.qp.config.generation == 0)) fill_qp(fw);
}

static void find_free_qp(struct rnic_firmware* fw) {
  const uint8_t type = fw->in.create_qp.type;
  const bool second = (type == RNIC_TRANSPORT_ETHERNET && fw->self->ethernet_qp != 0) ||
                      (type == RNIC_QP_TYPE_GSI && fw->self->gsi_qp != 0);
  if (type == RNIC_QP_TYPE_GSI && !rnic_serves_vf(fw)) {
    rnic_open(fw, RNIC_TABLE_QPS, RNIC_GSI_QPN, NULL, fill_gsi_qp);
  } else if (is_first_of_its_type(fw, !second)) {
    rnic_open_free(fw, RNIC_TABLE_QPS, fill_qp);
  }
}

static void check_receive_cq(struct rnic_firmware* fw) {
  const struct rnic_create_qp_in* in = &fw->in.create_qp;
  rnic_open(fw, RNIC_TABLE_CQS, in->receive_cq, &in->receive_cq, find_free_qp);
}

static bool valid_receive_queue(struct rnic_firmware* fw) {
  const struct rnic_create_qp_in* in = &fw->in.create_qp;
  if (in->srq != 0) {
    return rnic_require(fw, in->type != RNIC_TRANSPORT_ETHERNET, RNIC_STATUS_UNSUPPORTED,
                        &in->srq) &&
           rnic_exists(fw, RNIC_SRQ, &in->srq);
  }
  return RNIC_IN_RANGE(fw, in->log_rq_entries, 0, RNIC_MAX_LOG_WQ_ENTRIES) &&
         RNIC_IN_RANGE(fw, in->log_rq_stride, MIN_LOG_RQ_STRIDE, MAX_LOG_RQ_STRIDE) &&
         rnic_valid_memory(fw, &in->rq_address, 1U << MIN_LOG_RQ_STRIDE,
                           1U << in->log_rq_stride << in->log_rq_entries);
}

void rnic_create_qp(struct rnic_firmware* fw) {
  const struct rnic_create_qp_in* in = &fw->in.create_qp;
  if (rnic_exists(fw, RNIC_PD, &in->pd) && rnic_exists(fw, RNIC_UAR, &in->uar) &&
      RNIC_IN_RANGE(fw, in->type, 0, RNIC_QP_TYPE_GSI) &&
      RNIC_IN_RANGE(fw, in->log_sq_blocks, 0, RNIC_MAX_LOG_WQ_ENTRIES) &&
      rnic_valid_memory(fw, &in->sq_address, SEND_BLOCK_BYTES,
                        (uint32_t)SEND_BLOCK_BYTES << in->log_sq_blocks) &&
      valid_receive_queue(fw) && rnic_valid_record(fw, &in->doorbell_record)) {
    rnic_open(fw, RNIC_TABLE_CQS, in->send_cq, &in->send_cq, check_receive_cq);
  }
}

static void free_qp(struct rnic_firmware* fw) {
  const struct rnic_qp_config* config = &fw->context.qp.config;
  const bool attached = rnic_is_attached(fw, fw->number);
  if (!rnic_require(fw, !attached, RNIC_STATUS_IN_USE, &fw->in.object.number)) return;
  rnic_let_go(fw, RNIC_PD, config->pd);
  rnic_let_go(fw, RNIC_UAR, config->uar);
  if (config->has_srq != 0) rnic_let_go(fw, RNIC_SRQ, config->srq);
  if (fw->number == fw->self->ethernet_qp) rnic_set_ethernet_qp(fw, 0);
  if (fw->number == fw->self->gsi_qp) set_gsi_qp(fw, 0);
  rnic_destroy(fw, count_in_cqs);
}

void rnic_destroy_qp(struct rnic_firmware* fw) { rnic_open_qp(fw, free_qp); }

static void report_qp(struct rnic_firmware* fw) {
  rnic_read_whole_context(fw, &fw->out.words[offsetof(struct rnic_query_qp_out, context) / 4]);
  rnic_succeed(fw);
}

void rnic_query_qp(struct rnic_firmware* fw) { rnic_open_qp(fw, report_qp); }
