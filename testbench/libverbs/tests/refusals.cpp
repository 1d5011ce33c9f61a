// What is not supported, and what is wrong.
#include <rdma/rsocket.h>
#include <sys/mman.h>

#include <random>

#include "testbench/libverbs/tests/every_verb.h"

namespace {

void check_missing_features(Rig& rig) {
  ibv_context* context = rig.context;
  ibv_qp* qp = rig.create_qp(IBV_QPT_RC, rig.cq);
  ibv_srq_init_attr shared{nullptr, {1, 1}};
  ibv_srq* srq = made(ibv_create_srq(rig.pd, &shared));
  ibv_ops_wr operation{};
  ibv_ops_wr* bad = nullptr;
  ibv_ece options{};
  std::uint32_t number = 0;
  REFUSED(ibv_advise_mr, rig.pd, IBV_ADVISE_MR_ADVICE_PREFETCH, 0, nullptr, 0);
  REFUSED(ibv_alloc_null_mr, rig.pd);
  REFUSED(ibv_reg_dmabuf_mr, rig.pd, 0, 1, 0, 0, 0);
  REFUSED(ibv_alloc_dm, context, nullptr);
  REFUSED(ibv_reg_dm_mr, rig.pd, nullptr, 0, 1, 0);
  REFUSED(ibv_open_xrcd, context, nullptr);
  REFUSED(ibv_open_qp, context, nullptr);
  REFUSED(ibv_get_srq_num, srq, &number);
  REFUSED(ibv_post_srq_ops, srq, &operation, &bad);
  REFUSED(ibv_create_flow, qp, nullptr);
  REFUSED(ibv_create_flow_action_esp, context, nullptr);
  REFUSED(ibv_create_counters, context, nullptr);
  REFUSED(ibv_create_wq, context, nullptr);
  REFUSED(ibv_create_rwq_ind_table, context, nullptr);
  REFUSED(ibv_modify_qp_rate_limit, qp, nullptr);
  REFUSED(ibv_import_device, context->cmd_fd);
  REFUSED(ibv_import_pd, context, rig.pd->handle);
  REFUSED(ibv_import_mr, rig.pd, rig.mr->handle);
  REFUSED(ibv_import_dm, context, 0);
  REFUSED(ibv_query_ece, qp, &options);
  REFUSED(ibv_set_ece, qp, &options);
  rdma_cm_id* id = nullptr;
  CHECK(is_refusal(rdma_create_id(nullptr, &id, nullptr, RDMA_PS_IB)));
  OK(rdma_create_id, nullptr, &id, nullptr, RDMA_PS_TCP);
  REFUSED(rdma_set_local_ece, id, &options);
  REFUSED(rdma_get_remote_ece, id, &options);
  REFUSED(rdma_reject_ece, id, nullptr, 0);
  REFUSED(rsocket, AF_INET, SOCK_STREAM, 0);

  CHECK(is_refusal(ibv_reg_mr(rig.pd, &number, 4, int{IBV_ACCESS_ON_DEMAND})));
  for (const ibv_qp_type type : {IBV_QPT_RAW_PACKET, IBV_QPT_XRC_SEND, IBV_QPT_DRIVER}) {
    ibv_qp_init_attr wanted{nullptr, rig.cq, rig.cq, nullptr, {1, 1, 1, 1}, type};
    CHECK(is_refusal(ibv_create_qp(rig.pd, &wanted)));
  }
  for (const std::uint64_t field :
       {IBV_WC_EX_WITH_CVLAN, IBV_WC_EX_WITH_FLOW_TAG, IBV_WC_EX_WITH_TM_INFO,
        IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK}) {
    ibv_cq_init_attr_ex wanted{.cqe = 1, .wc_flags = field};
    CHECK(is_refusal(ibv_create_cq_ex(context, &wanted)));
  }
}

void check_bad_memory(const Rig& rig) {
  void* page = mmap(nullptr, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  munmap(static_cast<char*>(page) + 4096, 4096);
  CHECK(ibv_reg_mr(rig.pd, page, 4096, int{IBV_ACCESS_LOCAL_WRITE}) == nullptr && errno == EFAULT);
  CHECK(ibv_reg_mr(rig.pd, page, 4097, 0) == nullptr && errno == EFAULT);
  CHECK(ibv_reg_mr(rig.pd, nullptr, 8, 0) == nullptr && errno == EFAULT);
  CHECK(ibv_reg_mr(rig.pd, page, SIZE_MAX, 0) == nullptr && errno == EINVAL);
  ibv_device_attr device{};
  CHECK(ibv_query_device(rig.context, &device) == 0);
  auto* vast = static_cast<char*>(
      mmap(nullptr, device.max_mr_size + 2, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  CHECK(ibv_reg_mr(rig.pd, vast, device.max_mr_size + 1, 0) == nullptr && errno == EINVAL);
  OK(ibv_dereg_mr, made(ibv_reg_mr(rig.pd, vast + 1, device.max_mr_size, 0)));
  CHECK(ibv_reg_mr_iova(rig.pd, page, 8, 1, 0) == nullptr && errno == EINVAL);
  OK(ibv_dereg_mr, made(ibv_reg_mr(rig.pd, page, 4096, int{IBV_ACCESS_REMOTE_READ})));
  ibv_pd stale{rig.context, rig.mr->handle};
  CHECK(ibv_reg_mr(&stale, page, 8, 0) == nullptr && errno == EINVAL);
}

/// Mostly small numbers, since those are the ones that get past the first check.
class Numbers {
 public:
  std::uint32_t operator()() {
    const auto kind = random_() % 8;
    return static_cast<std::uint32_t>(random_() % (kind < 5 ? 4 : kind < 7 ? 40 : 1ULL << 32U));
  }

 private:
  std::mt19937 random_{1};
};

void post_at_random(Rig& rig, ibv_qp* qp, ibv_ah* ah, Numbers& any) {
  std::array list{rig.entry(0, any() % 256), rig.entry(32, any() % 256)};
  list[1].lkey += any() / 3;
  ibv_send_wr send{0,
                   nullptr,
                   list.data(),
                   static_cast<int>(any() % 4) - 1,
                   static_cast<ibv_wr_opcode>(any() % 16),
                   any()};
  send.wr.rdma = {address_of(rig.words.data()) + any(), rig.mr->rkey + any() / 3};
  if (qp->qp_type == IBV_QPT_UD) send.wr.ud = {any() == 0 ? nullptr : ah, qp->qp_num + any(), 7};
  ibv_recv_wr receive{0, nullptr, list.data(), static_cast<int>(any() % 4) - 1};
  ibv_send_wr* bad_send = nullptr;
  ibv_recv_wr* bad_receive = nullptr;
  CHECK(ibv_post_recv(qp, &receive, &bad_receive) == 0 || bad_receive == &receive);
  CHECK(ibv_post_send(qp, &send, &bad_send) == 0 || bad_send == &send);
}

bool change_at_random(const Rig& rig, ibv_qp* qp, Numbers& any) {
  const auto byte = [&any] { return static_cast<std::uint8_t>(any()); };
  ibv_qp_attr attributes{.qp_state = static_cast<ibv_qp_state>(any() % 8),
                         .path_mtu = static_cast<ibv_mtu>(any() % 8),
                         .dest_qp_num = any(),
                         .qp_access_flags = any(),
                         .ah_attr = rig.self,
                         .max_rd_atomic = byte(),
                         .min_rnr_timer = byte(),
                         .port_num = byte(),
                         .timeout = byte()};
  attributes.ah_attr.grh.sgid_index = byte();
  return ibv_modify_qp(qp, &attributes, static_cast<int>(any() | 1U << (any() % 32))) == 0;
}

}  // namespace

void check_refusals() {
  Rig rig;
  check_missing_features(rig);
  check_bad_memory(rig);
}

// The simulator must survive it all, and free what is left when the program ends.
void check_bad_arguments() {
  Rig rig;
  Numbers any;
  ibv_ah* ah = made(ibv_create_ah(rig.pd, &rig.self));
  unsigned created = 0;
  unsigned changed = 0;
  for (int round = 0; round < 120; ++round) {
    ibv_cq* cq = ibv_create_cq(rig.context, static_cast<int>(any()), nullptr, nullptr,
                               static_cast<int>(any()));
    ibv_qp_init_attr wanted{nullptr,
                            cq,
                            rig.cq,
                            nullptr,
                            {any(), any(), any(), any(), any()},
                            static_cast<ibv_qp_type>(IBV_QPT_RC + any() % 4)};
    ibv_qp* qp = ibv_create_qp(rig.pd, &wanted);
    CHECK(qp != nullptr || errno == EINVAL || errno == EOPNOTSUPP);
    if (qp == nullptr) continue;
    ++created;
    rig.connect(qp, qp);
    for (int step = 0; step < 12; ++step) {
      post_at_random(rig, qp, ah, any);
      if (step % 4 == 3 && change_at_random(rig, qp, any)) ++changed;
      std::array<ibv_wc, 4> done{};
      CHECK(ibv_poll_cq(cq, 4, done.data()) >= 0 && ibv_poll_cq(rig.cq, 4, done.data()) >= 0);
    }
    if (any() != 0) OK(ibv_destroy_qp, qp);
  }
  CHECK(created >= 10 && changed >= 2);
}
