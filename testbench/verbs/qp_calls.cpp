// QPs and shared receive queues, but for posting.
#include <bit>

#include "model/protocol/opcode.h"
#include "testbench/verbs/call.h"

namespace rnicsim::verbs {
namespace {

using testbench::QpState;

constexpr std::uint32_t kKnownAttributes = 2 * IBV_QP_DEST_QPN - 1;

std::int64_t create_qp(Call& call) {
  const auto wanted = call.take<NewQp>();
  require(wanted.type >= IBV_QPT_RC && wanted.type <= IBV_QPT_UD, EOPNOTSUPP);
  const auto pd = call.objects.find<Pd>(wanted.pd);
  const auto send_cq = call.objects.find<Cq>(wanted.send_cq);
  const auto receive_cq = call.objects.find<Cq>(wanted.receive_cq);
  const auto srq = wanted.srq == 0 ? nullptr : call.objects.find<Srq>(wanted.srq);
  require(send_cq->context == pd->context && receive_cq->context == pd->context &&
          (!srq || srq->context == pd->context));
  const auto qp = std::make_shared<Qp>();
  qp->context = pd->context;
  qp->cookie = wanted.cookie;
  qp->qp = &call.kernel.device().create_qp({.pd = pd->pd,
                                            .send_cq = send_cq->cq,
                                            .receive_cq = receive_cq->cq,
                                            .max_send_wr = wanted.capacity.max_send_wr,
                                            .max_receive_wr = wanted.capacity.max_recv_wr,
                                            .max_send_sge = wanted.capacity.max_send_sge,
                                            .max_receive_sge = wanted.capacity.max_recv_sge,
                                            .max_inline = wanted.capacity.max_inline_data,
                                            .signal_all = wanted.signal_all != 0,
                                            .type = static_cast<testbench::QpType>(wanted.type),
                                            .srq = srq ? srq->srq : nullptr,
                                            .many_key_changes = wanted.many_key_changes != 0});
  call.kernel.qps[qp->qp->number()] = qp.get();
  call.give(qp->qp->number());
  return call.objects.add(qp);
}

QpState state_in(const ibv_qp_state& field) {
  require(number_in(field) <= IBV_QPS_ERR);
  return static_cast<QpState>(number_in(field));
}

void take_path(testbench::QpAttributes& attributes, const testbench::AhAttributes& path) {
  attributes.destination = path.destination;
  attributes.source_index = path.source_index;
  attributes.priority = path.priority;
  attributes.dscp = path.dscp;
  attributes.hop_limit = path.hop_limit;
  attributes.flow_label = path.flow_label;
}

std::int64_t modify_qp(Call& call) {
  const auto change = call.take<QpChange>();
  const ibv_qp_attr& wanted = change.attributes;
  const auto has = [&change](std::uint32_t bit) { return (change.mask & bit) != 0; };
  const auto qp = call.objects.find<Qp>(change.qp);
  require(!has(~kKnownAttributes), EOPNOTSUPP);
  require(!has(IBV_QP_PATH_MIG_STATE) || number_in(wanted.path_mig_state) == 0, EOPNOTSUPP);
  testbench::QpAttributes attributes{.access = wanted.qp_access_flags,
                                     .destination_qp = wanted.dest_qp_num,
                                     .receive_psn = wanted.rq_psn & protocol::kMask24,
                                     .max_reads_in = wanted.max_dest_rd_atomic,
                                     .min_rnr_timer = wanted.min_rnr_timer,
                                     .priority = 0,
                                     .dscp = 0,
                                     .send_psn = wanted.sq_psn & protocol::kMask24,
                                     .max_reads_out = wanted.max_rd_atomic,
                                     .ack_timeout = wanted.timeout,
                                     .retry_count = wanted.retry_cnt,
                                     .rnr_retry = wanted.rnr_retry,
                                     .qkey = wanted.qkey,
                                     .notify_drained = wanted.en_sqd_async_notify != 0,
                                     .pkey_index = wanted.pkey_index,
                                     .port = wanted.port_num};
  if (has(IBV_QP_STATE)) attributes.state = state_in(wanted.qp_state);
  if (has(IBV_QP_CUR_STATE)) attributes.current_state = state_in(wanted.cur_qp_state);
  if (has(IBV_QP_PATH_MTU)) {
    const std::uint32_t code = number_in(wanted.path_mtu);
    require(code >= IBV_MTU_256 && code <= IBV_MTU_4096);
    attributes.mtu = protocol::mtu_bytes(code);
  }
  if (has(IBV_QP_AV)) take_path(attributes, call.kernel.path_of(wanted.ah_attr));
  call.kernel.device().modify_qp(*qp->qp, attributes, change.mask);
  return 0;
}

std::int64_t query_qp(Call& call) {
  const auto qp = call.take_object<Qp>();
  const testbench::QpStatus status = call.kernel.device().query_qp(*qp->qp);
  ibv_qp_attr attributes = qp_attributes_of(status.attributes);
  attributes.sq_draining = status.draining ? 1 : 0;
  return call.give(attributes);
}

std::int64_t change_membership(Call& call) {
  const auto [handle, group] = call.take<Membership>();
  const auto qp = call.objects.find<Qp>(handle);
  if (call.op == Op::kAttach) {
    call.kernel.device().attach_multicast(*qp->qp, group);
  } else {
    call.kernel.device().detach_multicast(*qp->qp, group);
  }
  std::erase(qp->groups, group);
  if (call.op == Op::kAttach) qp->groups.push_back(group);
  return 0;
}

std::int64_t create_srq(Call& call) {
  const auto wanted = call.take<NewSrq>();
  const auto pd = call.objects.find<Pd>(wanted.pd);
  const auto srq = std::make_shared<Srq>();
  srq->context = pd->context;
  srq->cookie = wanted.cookie;
  srq->srq = &call.kernel.device().create_srq(
      {pd->pd, wanted.attributes.max_wr, wanted.attributes.max_sge});
  call.kernel.srqs[srq->srq->number()] = srq.get();
  return call.objects.add(srq);
}

std::int64_t arm_srq(Call& call) {
  const auto [handle, limit] = call.take<Target>();
  const auto srq = call.objects.find<Srq>(handle);
  call.kernel.device().arm_srq(*srq->srq, limit);
  return 0;
}

std::int64_t query_srq(Call& call) {
  const auto srq = call.take_object<Srq>();
  const testbench::SrqStatus status = call.kernel.device().query_srq(*srq->srq);
  return call.give(ibv_srq_attr{status.max_wr, status.max_sge, status.limit});
}

}  // namespace

ibv_ah_attr ah_attributes_of(const testbench::AhAttributes& path) {
  ibv_ah_attr attributes{.grh = {.flow_label = path.flow_label,
                                 .sgid_index = path.source_index,
                                 .hop_limit = path.hop_limit,
                                 .traffic_class = static_cast<std::uint8_t>(path.dscp << 2U)},
                         .sl = path.priority,
                         .is_global = 1,
                         .port_num = kPort};
  std::ranges::copy(path.destination.gid, attributes.grh.dgid.raw);
  return attributes;
}

ibv_qp_attr qp_attributes_of(const testbench::QpAttributes& attributes) {
  const int mtu_code = attributes.mtu == 0 ? 0 : std::countr_zero(attributes.mtu / 128);
  return {.qp_state = static_cast<ibv_qp_state>(attributes.state),
          .cur_qp_state = static_cast<ibv_qp_state>(attributes.state),
          .path_mtu = static_cast<ibv_mtu>(mtu_code),
          .qkey = attributes.qkey,
          .rq_psn = attributes.receive_psn,
          .sq_psn = attributes.send_psn,
          .dest_qp_num = attributes.destination_qp,
          .qp_access_flags = attributes.access,
          .ah_attr = ah_attributes_of({attributes.destination, attributes.source_index,
                                       attributes.priority, attributes.dscp, attributes.hop_limit,
                                       attributes.flow_label}),
          .en_sqd_async_notify = static_cast<std::uint8_t>(attributes.notify_drained),
          .max_rd_atomic = attributes.max_reads_out,
          .max_dest_rd_atomic = attributes.max_reads_in,
          .min_rnr_timer = attributes.min_rnr_timer,
          .port_num = kPort,
          .timeout = attributes.ack_timeout,
          .retry_cnt = attributes.retry_count,
          .rnr_retry = attributes.rnr_retry};
}

void Qp::release(Kernel& kernel) {
  for (; abandoned && !groups.empty(); groups.pop_back()) {
    kernel.device().detach_multicast(*qp, groups.back());
  }
  const std::uint32_t number = qp->number();
  kernel.device().destroy_qp(*qp);
  kernel.qps.erase(number);
}

void Srq::release(Kernel& kernel) {
  const std::uint32_t number = srq->number();
  kernel.device().destroy_srq(*srq);
  kernel.srqs.erase(number);
}

std::int64_t serve_qp(Call& call) {
  switch (call.op) {
    case Op::kCreateQp:
      return create_qp(call);
    case Op::kModifyQp:
      return modify_qp(call);
    case Op::kQueryQp:
      return query_qp(call);
    case Op::kAttach:
    case Op::kDetach:
      return change_membership(call);
    case Op::kCreateSrq:
      return create_srq(call);
    case Op::kArmSrq:
      return arm_srq(call);
    case Op::kQuerySrq:
      return query_srq(call);
    default:
      return -ENOSYS;
  }
}

}  // namespace rnicsim::verbs
