// The lives of QPs and shared receive queues.
#include "testbench/libverbs/qp.h"

#include <algorithm>

using namespace rnicsim::verbs;
using namespace rnicsim::verbs::library;

namespace {

constexpr std::uint64_t kUdOperations = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;
constexpr std::uint64_t kKeyChanges = IBV_QP_EX_WITH_LOCAL_INV | IBV_QP_EX_WITH_BIND_MW;
constexpr std::uint64_t kUcOperations =
    kUdOperations | kKeyChanges | IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
constexpr std::uint64_t kRcOperations = kUcOperations | IBV_QP_EX_WITH_RDMA_READ |
                                        IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
                                        IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD |
                                        IBV_QP_EX_WITH_SEND_WITH_INV | IBV_QP_EX_WITH_ATOMIC_WRITE;
/// What fits in the smallest WQE anyway, beside a remote address.
constexpr std::uint32_t kFreeInlineBytes = 12;

Handle handle_of(ibv_cq* cq) { return cq == nullptr ? 0 : Cq::of(cq)->handle; }

std::uint64_t operations_of(const ibv_qp_init_attr_ex& wanted) {
  return (wanted.comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) != 0 ? wanted.send_ops_flags : 0;
}

int refusal_of(const ibv_qp_init_attr_ex& wanted) {
  constexpr std::uint32_t kMasks =
      IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
  const std::uint64_t offered = wanted.qp_type == IBV_QPT_RC   ? kRcOperations
                                : wanted.qp_type == IBV_QPT_UC ? kUcOperations
                                                               : kUdOperations;
  const bool flags =
      (wanted.comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS) != 0 && wanted.create_flags != 0;
  if ((wanted.comp_mask & ~kMasks) != 0 || flags || (operations_of(wanted) & ~offered) != 0) {
    return EOPNOTSUPP;
  }
  return (wanted.comp_mask & IBV_QP_INIT_ATTR_PD) == 0 || wanted.pd == nullptr ? EINVAL : 0;
}

ibv_qp_cap capacity_for(const ibv_qp_init_attr_ex& wanted) {
  ibv_qp_cap capacity = wanted.cap;
  capacity.max_send_sge = std::max(capacity.max_send_sge, 1U);
  capacity.max_recv_sge = std::max(capacity.max_recv_sge, 1U);
  capacity.max_inline_data = std::max(capacity.max_inline_data, kFreeInlineBytes);
  if (wanted.srq != nullptr) capacity.max_recv_wr = capacity.max_recv_sge = 0;
  return capacity;
}

ibv_qp* create_qp_ex(ibv_context* context, ibv_qp_init_attr_ex* wanted) {
  if (const int error = refusal_of(*wanted)) return no_object(error);
  auto qp = std::make_unique<Qp>();
  ibv_qp& base = qp->qp_base;
  base = {context, wanted->qp_context, wanted->pd, wanted->send_cq, wanted->recv_cq, wanted->srq};
  base.qp_type = wanted->qp_type;
  qp->capacity = capacity_for(*wanted);
  qp->signal_all = wanted->sq_sig_all != 0;
  qp->extended = (wanted->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) != 0;
  offer_builders(*qp);
  const NewQp request{.pd = wanted->pd->handle,
                      .send_cq = handle_of(wanted->send_cq),
                      .receive_cq = handle_of(wanted->recv_cq),
                      .srq = wanted->srq == nullptr ? 0 : wanted->srq->handle,
                      .type = wanted->qp_type,
                      .signal_all = qp->signal_all,
                      .many_key_changes = (operations_of(*wanted) & kKeyChanges) != 0,
                      .capacity = qp->capacity,
                      .cookie = cookie_of(qp.get())};
  const std::int64_t result = ask(Op::kCreateQp, request, base.qp_num);
  if (adopt(std::move(qp), result) == nullptr) return nullptr;
  base.handle = static_cast<Handle>(result);
  wanted->cap = request.capacity;
  return &base;
}

ibv_srq* create_srq_ex(ibv_context* /*context*/, ibv_srq_init_attr_ex* wanted) {
  const bool typed = (wanted->comp_mask & IBV_SRQ_INIT_ATTR_TYPE) != 0;
  if (typed && wanted->srq_type != IBV_SRQT_BASIC) return no_object(EOPNOTSUPP);
  if ((wanted->comp_mask & IBV_SRQ_INIT_ATTR_PD) == 0) return no_object(EINVAL);
  ibv_srq_init_attr basic{wanted->srq_context, wanted->attr};
  ibv_srq* srq = ibv_create_srq(wanted->pd, &basic);
  wanted->attr = basic.attr;
  return srq;
}

}  // namespace

void rnicsim::verbs::library::offer_qps(verbs_context& context) {
  context.create_qp_ex = create_qp_ex;
  context.create_srq_ex = create_srq_ex;
}

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  const ibv_qp_init_attr& basic = *qp_init_attr;
  ibv_qp_init_attr_ex wanted{basic.qp_context, basic.send_cq,       basic.recv_cq,
                             basic.srq,        basic.cap,           basic.qp_type,
                             basic.sq_sig_all, IBV_QP_INIT_ATTR_PD, pd};
  ibv_qp* qp = create_qp_ex(pd->context, &wanted);
  qp_init_attr->cap = wanted.cap;
  return qp;
}

ibv_qp_ex* ibv_qp_to_qp_ex(ibv_qp* qp) { return Qp::of(qp)->extended ? Qp::of(qp) : nullptr; }

int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask) {
  const QpChange change{qp->handle, static_cast<std::uint32_t>(attr_mask), *attr};
  const int error = error_of(ask(Op::kModifyQp, change));
  if (error == 0 && (attr_mask & IBV_QP_STATE) != 0) qp->state = attr->qp_state;
  return error;
}

int ibv_query_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask, ibv_qp_init_attr* init_attr) {
  if (const int error = error_of(ask(Op::kQueryQp, Target{qp->handle}, *attr))) return error;
  const Qp& own = *Qp::of(qp);
  attr->cap = own.capacity;
  *init_attr = {qp->qp_context, qp->send_cq, qp->recv_cq,           qp->srq,
                own.capacity,   qp->qp_type, own.signal_all ? 1 : 0};
  if ((attr_mask & IBV_QP_STATE) != 0) qp->state = attr->qp_state;
  return 0;
}

// No promise: packets may be placed out of order.
int ibv_query_qp_data_in_order(ibv_qp* /*qp*/, ibv_wr_opcode /*op*/, std::uint32_t /*flags*/) {
  return 0;
}

int ibv_destroy_qp(ibv_qp* qp) { return destroy_after_events(Qp::of(qp)); }

int ibv_attach_mcast(ibv_qp* qp, const ibv_gid* gid, std::uint16_t /*lid*/) {
  return error_of(ask(Op::kAttach, Membership{qp->handle, gid_of(*gid)}));
}

int ibv_detach_mcast(ibv_qp* qp, const ibv_gid* gid, std::uint16_t /*lid*/) {
  return error_of(ask(Op::kDetach, Membership{qp->handle, gid_of(*gid)}));
}

ibv_srq* ibv_create_srq(ibv_pd* pd, ibv_srq_init_attr* srq_init_attr) {
  auto srq = std::make_unique<Srq>(Srq{{pd->context, srq_init_attr->srq_context, pd}});
  ibv_srq_attr& wanted = srq_init_attr->attr;
  wanted.max_sge = std::max(wanted.max_sge, 1U);
  const std::int64_t result = ask(Op::kCreateSrq, NewSrq{pd->handle, wanted, cookie_of(srq.get())});
  return adopt(std::move(srq), result);
}

// The device does not claim IBV_DEVICE_SRQ_RESIZE.
int ibv_modify_srq(ibv_srq* srq, ibv_srq_attr* srq_attr, int srq_attr_mask) {
  if ((srq_attr_mask & ~IBV_SRQ_LIMIT) != 0) return fail(EINVAL);
  if (srq_attr_mask == 0) return 0;
  return error_of(ask(Op::kArmSrq, Target{srq->handle, srq_attr->srq_limit}));
}

int ibv_query_srq(ibv_srq* srq, ibv_srq_attr* srq_attr) {
  return error_of(ask(Op::kQuerySrq, Target{srq->handle}, *srq_attr));
}

int ibv_destroy_srq(ibv_srq* srq) { return destroy_after_events(static_cast<Srq*>(srq)); }
