#include "testbench/libverbs/tests/every_verb.h"

#include <endian.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cstring>
#include <string_view>

Rig::Rig() {
  int count = 0;
  ibv_device** devices = CALL(ibv_get_device_list, &count);
  CHECK(count == 1 && devices[1] == nullptr);
  context = made(CALL(ibv_open_device, devices[0]));
  CALL(ibv_free_device_list, devices);
  pd = made(CALL(ibv_alloc_pd, context));
  mr = made(CALL(ibv_reg_mr, pd, words.data(), sizeof words, kEveryRight));
  cq = made(CALL(ibv_create_cq, context, 16, nullptr, nullptr, 0));
  self = {.is_global = 1, .port_num = 1};
  OK(ibv_query_gid, context, 1, 0, &self.grh.dgid);
}

ibv_qp* Rig::create_qp(ibv_qp_type type, ibv_cq* its_cq, ibv_srq* srq) const {
  ibv_qp_init_attr wanted{nullptr, its_cq, its_cq, srq, {8, 8, 2, 2, 64}, type};
  return made(CALL(ibv_create_qp, pd, &wanted));
}

void Rig::connect(ibv_qp* qp, const ibv_qp* peer) const {
  ibv_qp_attr attributes{.path_mtu = IBV_MTU_1024,
                         .qkey = 7,
                         .dest_qp_num = peer->qp_num,
                         .qp_access_flags = kEveryRight,
                         .ah_attr = self,
                         .max_rd_atomic = 4,
                         .max_dest_rd_atomic = 4,
                         .min_rnr_timer = 1,
                         .port_num = 1,
                         .timeout = 14,
                         .retry_cnt = 7,
                         .rnr_retry = 7};
  const int connected = qp->qp_type != IBV_QPT_UD ? ~0 : 0;
  const int reliable = qp->qp_type == IBV_QPT_RC ? ~0 : 0;
  const std::array<int, 3> masks{
      IBV_QP_PKEY_INDEX | IBV_QP_PORT | (connected != 0 ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY),
      (connected & (IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN)) |
          (reliable & (IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)),
      IBV_QP_SQ_PSN | (reliable & (IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                                   IBV_QP_MAX_QP_RD_ATOMIC))};
  for (const int mask : masks) {
    attributes.qp_state = static_cast<ibv_qp_state>(attributes.qp_state + 1);
    OK(ibv_modify_qp, qp, &attributes, mask | IBV_QP_STATE);
  }
}

void Rig::post_receive(ibv_qp* qp, std::size_t word, std::uint32_t bytes) {
  ibv_sge place = entry(word, bytes);
  ibv_recv_wr request{word, nullptr, &place, 1};
  ibv_recv_wr* bad = nullptr;
  OK(ibv_post_recv, qp, &request, &bad);
}

void Rig::post_send(ibv_qp* qp, std::size_t word, unsigned flags) {
  ibv_sge data = entry(word);
  ibv_send_wr request{word, nullptr, &data, 1, IBV_WR_SEND, flags};
  ibv_send_wr* bad = nullptr;
  OK(ibv_post_send, qp, &request, &bad);
}

namespace {

bool readable(int fd, int timeout_ms) {
  pollfd one{fd, POLLIN};
  return poll(&one, 1, timeout_ms) == 1;
}

void check_device(const Rig& rig) {
  ibv_context* context = rig.context;
  CHECK(std::string_view(CALL(ibv_get_device_name, context->device)) == "rnic0");
  CHECK(CALL(ibv_get_device_index, context->device) == 0);
  // Host 0 is 02:00:00:00:00:01 and 192.0.2.1.
  CHECK(be64toh(CALL(ibv_get_device_guid, context->device)) == 0x0000'00FF'FE00'0001);
  CHECK(be64toh(rig.self.grh.dgid.global.interface_id) == 0xFFFF'C000'0201);
  ibv_device_attr device{};
  ibv_device_attr_ex extended{};
  OK(ibv_query_device, context, &device);
  OK(ibv_query_device_ex, context, nullptr, &extended);
  CHECK(device.phys_port_cnt == 1 && device.max_qp == extended.orig_attr.max_qp);
  ibv_port_attr port{};
  OK(ibv_query_port, context, 1, &port);
  CHECK(port.state == IBV_PORT_ACTIVE && ibv_query_port(context, 2, &port) == EINVAL);
  std::array<ibv_gid_entry, 2> gids{};
  CHECK(CALL(ibv_query_gid_table, context, gids.data(), 2, 0) == 1);
  OK(ibv_query_gid_ex, context, 1, 0, &gids[1], 0);
  CHECK(gids[0].gid_type == IBV_GID_TYPE_ROCE_V2 && gids[1].gid_type == IBV_GID_TYPE_ROCE_V2);
  __be16 pkey = 0;
  OK(ibv_query_pkey, context, 1, 0, &pkey);
  CHECK(pkey == 0xFFFF && CALL(ibv_get_pkey_index, context, 1, pkey) == 0);
  std::array<std::uint8_t, 6> mac{};
  ibv_ah_attr self = rig.self;
  OK(ibv_resolve_eth_l2_from_gid, context, &self, mac.data(), nullptr);
  CHECK(mac[0] == 2 && mac[5] == 1);
  OK(ibv_fork_init);
  CHECK(CALL(ibv_is_fork_initialized) == IBV_FORK_UNNEEDED);

  std::array<ibv_values_ex, 2> clock{{{IBV_VALUES_MASK_RAW_CLOCK}, {IBV_VALUES_MASK_RAW_CLOCK}}};
  for (ibv_values_ex& reading : clock) {
    usleep(100'000);
    OK(ibv_query_rt_values_ex, context, &reading);
  }
  const long khz = (clock[1].raw_clock.tv_nsec - clock[0].raw_clock.tv_nsec) / 100;
  CHECK(std::labs(khz - static_cast<long>(extended.hca_core_clock)) < khz / 100);
}

/// A WRITE of one word through a new pair of QPs.
void expect_write(Rig& rig, std::uint32_t rkey, std::uint64_t address, ibv_wc_status status) {
  ibv_qp* qp = rig.create_qp(IBV_QPT_RC, rig.cq);
  ibv_qp* peer = rig.create_qp(IBV_QPT_RC, rig.cq);
  rig.connect(qp, peer);
  rig.connect(peer, qp);
  ibv_sge data = rig.entry(0);
  ibv_send_wr write{1, nullptr, &data, 1, IBV_WR_RDMA_WRITE, IBV_SEND_SIGNALED};
  write.wr.rdma = {address, rkey};
  ibv_send_wr* bad = nullptr;
  OK(ibv_post_send, qp, &write, &bad);
  next_completion(rig.cq, status);
  if (status != IBV_WC_SUCCESS) {
    ibv_async_event event{};
    CHECK(readable(rig.context->async_fd, 1));
    OK(ibv_get_async_event, rig.context, &event);
    CHECK(event.event_type == IBV_EVENT_QP_ACCESS_ERR && event.element.qp == peer);
    CALL(ibv_ack_async_event, &event);
  }
  OK(ibv_destroy_qp, qp);
  OK(ibv_destroy_qp, peer);
}

void check_regions(Rig& rig) {
  alignas(4096) static std::array<std::uint64_t, 2> target{};
  rig.words[0] = 41;
  ibv_mr* mr = made(CALL(ibv_reg_mr_iova, rig.pd, target.data(), 8, 0x5000, kEveryRight));
  expect_write(rig, mr->rkey, 0x5000, IBV_WC_SUCCESS);
  CHECK(target[0] == 41 && target[1] == 0);
  OK(ibv_rereg_mr, mr, IBV_REREG_MR_CHANGE_TRANSLATION, nullptr, &target[1], 8, 0);
  expect_write(rig, mr->rkey, 0x5000, IBV_WC_REM_ACCESS_ERR);
  expect_write(rig, mr->rkey, address_of(&target[1]), IBV_WC_SUCCESS);
  CHECK(target[1] == 41);
  const std::uint32_t key = mr->rkey;
  OK(ibv_dereg_mr, mr);
  expect_write(rig, key, address_of(&target[1]), IBV_WC_REM_ACCESS_ERR);

  ibv_td_init_attr thread{};
  ibv_parent_domain_init_attr parent{rig.pd, made(CALL(ibv_alloc_td, rig.context, &thread))};
  ibv_pd* alias = made(CALL(ibv_alloc_parent_domain, rig.context, &parent));
  mr = made(CALL(ibv_reg_mr_iova2, alias, target.data(), 8, 0, kEveryRight));
  expect_write(rig, mr->rkey, 0, IBV_WC_SUCCESS);
  OK(ibv_dereg_mr, mr);
  OK(ibv_dealloc_pd, alias);
  OK(ibv_dealloc_td, parent.td);

  ibv_mw* window = made(CALL(ibv_alloc_mw, rig.pd, IBV_MW_TYPE_1));
  ibv_qp* qp = rig.create_qp(IBV_QPT_RC, rig.cq);
  rig.connect(qp, qp);
  ibv_mw_bind bind{
      5, IBV_SEND_SIGNALED, {rig.mr, address_of(&rig.words[1]), 8, IBV_ACCESS_REMOTE_WRITE}};
  OK(ibv_bind_mw, qp, window, &bind);
  CHECK(next_completion(rig.cq).opcode == IBV_WC_BIND_MW);
  expect_write(rig, window->rkey, address_of(&rig.words[1]), IBV_WC_SUCCESS);
  expect_write(rig, window->rkey, address_of(&rig.words[2]), IBV_WC_REM_ACCESS_ERR);
  CHECK(rig.words[1] == 41 && rig.words[2] == 0);
  OK(ibv_dealloc_mw, window);
  OK(ibv_destroy_qp, qp);
}

// The ring wraps between changes of size, and no completion is lost or repeated.
void check_resizing(Rig& rig) {
  ibv_cq* cq = made(ibv_create_cq(rig.context, 4, nullptr, nullptr, 0));
  ibv_qp* qp = rig.create_qp(IBV_QPT_UC, cq);
  rig.connect(qp, qp);
  std::size_t posted = 0;
  std::size_t polled = 0;
  for (const int entries : {32, 4, 8, 4, 16, 4}) {
    for (int i = 0; i < 3; ++i) rig.post_send(qp, posted++);
    usleep(100);
    CHECK(ibv_resize_cq(cq, 2) == EINVAL);
    OK(ibv_resize_cq, cq, entries);
    CHECK(cq->cqe == entries);
    rig.post_send(qp, posted++);
    while (polled != posted) CHECK(next_completion(cq).wr_id == polled++);
  }
  CHECK(ibv_destroy_cq(cq) == EBUSY);
  OK(ibv_destroy_qp, qp);
  OK(ibv_destroy_cq, cq);
}

void check_events(Rig& rig) {
  ibv_comp_channel* channel = made(CALL(ibv_create_comp_channel, rig.context));
  ibv_cq* cq = made(ibv_create_cq(rig.context, 8, &rig, channel, 1));
  ibv_srq_init_attr_ex shared{nullptr, {4, 1}, IBV_SRQ_INIT_ATTR_PD, IBV_SRQT_BASIC, rig.pd};
  OK(ibv_destroy_srq, made(CALL(ibv_create_srq_ex, rig.context, &shared)));
  ibv_srq_init_attr wanted{nullptr, {4, 1}};
  ibv_srq* srq = made(CALL(ibv_create_srq, rig.pd, &wanted));
  ibv_qp* qp = rig.create_qp(IBV_QPT_RC, rig.cq);
  ibv_qp* peer = rig.create_qp(IBV_QPT_RC, cq, srq);
  rig.connect(qp, peer);
  rig.connect(peer, qp);
  ibv_sge place = rig.entry(9);
  ibv_recv_wr receive{0, nullptr, &place, 1};
  ibv_recv_wr* bad = nullptr;
  for (int i = 0; i < 3; ++i) OK(ibv_post_srq_recv, srq, &receive, &bad);
  ibv_srq_attr limit{.srq_limit = 2};
  OK(ibv_modify_srq, srq, &limit, IBV_SRQ_LIMIT);
  limit = {};
  OK(ibv_query_srq, srq, &limit);
  CHECK(limit.max_wr == 4 && limit.srq_limit == 2);

  ibv_modify_cq_attr moderation{IBV_CQ_ATTR_MODERATE, {100, 1500}};
  OK(ibv_modify_cq, cq, &moderation);
  OK(ibv_req_notify_cq, cq, 1);
  rig.post_send(qp, 0, 0);
  ibv_cq* notified = nullptr;
  void* its_context = nullptr;
  fcntl(channel->fd, F_SETFL, O_NONBLOCK);
  CHECK(!readable(channel->fd, 5) && !readable(rig.context->async_fd, 0));
  CHECK(ibv_get_cq_event(channel, &notified, &its_context) == -1 && errno == EAGAIN);
  rig.post_send(qp, 0, IBV_SEND_SOLICITED);
  CHECK(!readable(channel->fd, 1) && readable(channel->fd, 1));
  OK(ibv_get_cq_event, channel, &notified, &its_context);
  CHECK(notified == cq && its_context == &rig);
  CALL(ibv_ack_cq_events, cq, 1);
  ibv_async_event event{};
  OK(ibv_get_async_event, rig.context, &event);
  CHECK(event.event_type == IBV_EVENT_SRQ_LIMIT_REACHED && event.element.srq == srq);
  ibv_ack_async_event(&event);

  // An event that nobody has taken goes with its CQ.
  OK(ibv_req_notify_cq, cq, 0);
  rig.post_send(qp, 0, 0);
  CHECK(readable(channel->fd, 5) && ibv_destroy_comp_channel(channel) == EBUSY);
  OK(ibv_destroy_qp, peer);
  OK(ibv_destroy_cq, cq);
  CHECK(!readable(channel->fd, 0));
  OK(ibv_destroy_comp_channel, channel);
}

}  // namespace

void check_objects() {
  Rig rig;
  check_device(rig);
  check_regions(rig);
  check_resizing(rig);
  check_events(rig);
  CHECK(ibv_dealloc_pd(rig.pd) == EBUSY);
  OK(ibv_close_device, rig.context);
}

int main() {
  check_objects();
  check_traffic();
  check_connections();
  check_refusals();
  check_bad_arguments();
  std::puts("all held");
}
