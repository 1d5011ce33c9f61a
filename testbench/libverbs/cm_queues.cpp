// The QP, CQs and SRQ that an identifier may own.
#include <utility>

#include "testbench/libverbs/cm.h"

using namespace rnicsim::verbs;
using namespace rnicsim::verbs::library;

namespace {

/// Makes a CQ with a channel, unless the program has given one or the identifier has it.
bool provide_cq(rdma_cm_id& id, ibv_cq*& given, std::uint32_t entries, ibv_cq*& own,
                ibv_comp_channel*& channel) {
  if (given != nullptr) return true;
  if (channel == nullptr) channel = ibv_create_comp_channel(id.verbs);
  if (channel != nullptr && own == nullptr) {
    own = ibv_create_cq(id.verbs, entries == 0 ? 1 : static_cast<int>(entries), &id, channel, 0);
  }
  given = own;
  return own != nullptr;
}

void destroy_cqs(rdma_cm_id& id) {
  const int error = errno;
  for (ibv_cq** cq : {&id.recv_cq, &id.send_cq}) {
    if (*cq != nullptr) ibv_destroy_cq(std::exchange(*cq, nullptr));
  }
  for (ibv_comp_channel** channel : {&id.recv_cq_channel, &id.send_cq_channel}) {
    if (*channel != nullptr) ibv_destroy_comp_channel(std::exchange(*channel, nullptr));
  }
  errno = error;
}

}  // namespace

int CmId::change_qp(ibv_qp_state state, std::optional<std::uint8_t> reads) {
  if (qp == nullptr) return 0;
  ibv_qp_attr attributes{.qp_state = state};
  int mask = 0;
  if (rdma_init_qp_attr(this, &attributes, &mask) != 0) return -1;
  if (reads) attributes.max_dest_rd_atomic = attributes.max_rd_atomic = *reads;
  return ibv_modify_qp(qp, &attributes, mask) == 0 ? 0 : -1;
}

// INIT again, for the rights that the peer has asked for.
int CmId::start_qp(std::optional<std::uint8_t> reads_in, std::optional<std::uint8_t> reads_out) {
  if (change_qp(IBV_QPS_INIT) != 0 || change_qp(IBV_QPS_RTR, reads_in) != 0) return -1;
  return change_qp(IBV_QPS_RTS, reads_out);
}

int CmId::stop_qp() {
  ibv_qp_attr attributes{.qp_state = IBV_QPS_ERR};
  return qp == nullptr || ibv_modify_qp(qp, &attributes, IBV_QP_STATE) == 0 ? 0 : -1;
}

int rdma_init_qp_attr(rdma_cm_id* id, ibv_qp_attr* qp_attr, int* qp_attr_mask) {
  QpChange change;
  const Target request{CmId::of(id).handle, qp_attr->qp_state};
  if (status_of(ask(Op::kCmQpAttributes, request, change)) != 0) return -1;
  *qp_attr = change.attributes;
  *qp_attr_mask = static_cast<int>(change.mask);
  return 0;
}

int rdma_create_qp_ex(rdma_cm_id* id, ibv_qp_init_attr_ex* qp_init_attr) {
  ibv_qp_init_attr_ex& wanted = *qp_init_attr;
  if (id->qp != nullptr || id->verbs == nullptr) return status_of(-EINVAL);
  if ((wanted.comp_mask & IBV_QP_INIT_ATTR_PD) == 0 || wanted.pd == nullptr) wanted.pd = id->pd;
  wanted.comp_mask |= IBV_QP_INIT_ATTR_PD;
  if (wanted.pd->context != id->verbs) return status_of(-EINVAL);
  if (wanted.srq == nullptr) wanted.srq = id->srq;
  if (provide_cq(*id, wanted.recv_cq, wanted.cap.max_recv_wr, id->recv_cq, id->recv_cq_channel) &&
      provide_cq(*id, wanted.send_cq, wanted.cap.max_send_wr, id->send_cq, id->send_cq_channel)) {
    id->qp = ibv_create_qp_ex(id->verbs, &wanted);
  }
  CmId& own = CmId::of(id);
  if (id->qp == nullptr ||
      (id->qp_type == IBV_QPT_UD ? own.start_qp() : own.change_qp(IBV_QPS_INIT)) != 0) {
    rdma_destroy_qp(id);
    return -1;
  }
  id->pd = wanted.pd;
  return 0;
}

int rdma_create_qp(rdma_cm_id* id, ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  ibv_qp_init_attr& basic = *qp_init_attr;
  ibv_qp_init_attr_ex wanted{basic.qp_context, basic.send_cq,       basic.recv_cq,
                             basic.srq,        basic.cap,           basic.qp_type,
                             basic.sq_sig_all, IBV_QP_INIT_ATTR_PD, pd};
  if (rdma_create_qp_ex(id, &wanted) != 0) return -1;
  basic.send_cq = wanted.send_cq;
  basic.recv_cq = wanted.recv_cq;
  basic.srq = wanted.srq;
  basic.cap = wanted.cap;
  return 0;
}

void rdma_destroy_qp(rdma_cm_id* id) {
  if (id->qp != nullptr) ibv_destroy_qp(std::exchange(id->qp, nullptr));
  destroy_cqs(*id);
}

int rdma_create_srq_ex(rdma_cm_id* id, ibv_srq_init_attr_ex* attr) {
  if (id->srq != nullptr || id->verbs == nullptr) return status_of(-EINVAL);
  if ((attr->comp_mask & IBV_SRQ_INIT_ATTR_PD) == 0 || attr->pd == nullptr) attr->pd = id->pd;
  attr->comp_mask |= IBV_SRQ_INIT_ATTR_PD;
  id->srq = ibv_create_srq_ex(id->verbs, attr);
  if (id->srq == nullptr) return -1;
  id->pd = attr->pd;
  return 0;
}

int rdma_create_srq(rdma_cm_id* id, ibv_pd* pd, ibv_srq_init_attr* attr) {
  ibv_srq_init_attr_ex wanted{attr->srq_context, attr->attr, IBV_SRQ_INIT_ATTR_PD, IBV_SRQT_BASIC,
                              pd};
  const int status = rdma_create_srq_ex(id, &wanted);
  attr->attr = wanted.attr;
  return status;
}

void rdma_destroy_srq(rdma_cm_id* id) {
  if (id->srq != nullptr) ibv_destroy_srq(std::exchange(id->srq, nullptr));
}
