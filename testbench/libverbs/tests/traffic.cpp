// The extended calls for posting and polling, and datagrams.
#include <endian.h>

#include <vector>

#include "testbench/libverbs/tests/every_verb.h"

namespace {

/// Two RC QPs: the first reports to the rig's CQ, and the second to an extended one.
struct Pair : Rig {
  Pair() {
    ibv_cq_init_attr_ex its{
        .cqe = 8,
        .wc_flags = std::uint64_t{IBV_WC_STANDARD_FLAGS} | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP};
    arrivals = made(CALL(ibv_create_cq_ex, context, &its));
    ibv_qp_init_attr_ex wanted{nullptr,
                               cq,
                               cq,
                               nullptr,
                               {4, 4, 2, 2, 32},
                               IBV_QPT_RC,
                               1,
                               IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                               pd};
    wanted.send_ops_flags = (IBV_QP_EX_WITH_TSO - 1) | IBV_QP_EX_WITH_ATOMIC_WRITE;
    qp = made(CALL(ibv_qp_to_qp_ex, made(CALL(ibv_create_qp_ex, context, &wanted))));
    peer = create_qp(IBV_QPT_RC, ibv_cq_ex_to_cq(arrivals));
    connect(&qp->qp_base, peer);
    connect(peer, &qp->qp_base);
    CALL(ibv_wr_start, qp);
  }

  std::uint64_t at(std::size_t word) { return address_of(&words.at(word)); }
  void set_word(std::size_t word) { CALL(ibv_wr_set_sge, qp, mr->lkey, at(word), 8); }
  /// Posts the one request that has been built, and starts again.
  void finish(ibv_wc_opcode opcode) {
    OK(ibv_wr_complete, qp);
    CHECK(next_completion(cq).opcode == opcode);
    ibv_wr_start(qp);
  }

  ibv_cq_ex* arrivals;
  ibv_qp_ex* qp;
  ibv_qp* peer;
};

void check_one_sided(Pair& pair) {
  ibv_qp_ex* qp = pair.qp;
  auto& words = pair.words;
  const std::uint32_t key = pair.mr->rkey;
  words = {10, 11, 12};
  const std::array list{pair.entry(2), pair.entry(0)};
  CALL(ibv_wr_rdma_write, qp, key, pair.at(4));
  CALL(ibv_wr_set_sge_list, qp, list.size(), list.data());
  pair.finish(IBV_WC_RDMA_WRITE);
  CALL(ibv_wr_rdma_read, qp, key, pair.at(1));
  pair.set_word(6);
  pair.finish(IBV_WC_RDMA_READ);
  CHECK(words[4] == 12 && words[5] == 10 && words[6] == 11);
  CALL(ibv_wr_atomic_fetch_add, qp, key, pair.at(0), 5);
  pair.set_word(7);
  pair.finish(IBV_WC_FETCH_ADD);
  CALL(ibv_wr_atomic_cmp_swp, qp, key, pair.at(1), 11, 99);
  pair.set_word(8);
  pair.finish(IBV_WC_COMP_SWAP);
  CALL(ibv_wr_atomic_write, qp, key, pair.at(9), &words[1]);
  pair.finish(IBV_WC_ATOMIC_WRITE);
  CHECK(words[0] == 15 && words[7] == 10 && words[8] == 11 && words[9] == 99);

  // Neither an aborted batch nor one that does not fit posts anything.
  for (const int count : {1, 5}) {
    for (int i = 0; i < count; ++i) {
      ibv_wr_rdma_write(qp, key, pair.at(10));
      pair.set_word(0);
    }
    count == 1 ? CALL(ibv_wr_abort, qp) : CHECK(ibv_wr_complete(qp) == ENOMEM);
    ibv_wr_start(qp);
  }
  ibv_wr_rdma_read(qp, key, pair.at(10));
  pair.set_word(0);
  pair.finish(IBV_WC_RDMA_READ);
  CHECK(words[0] == 0);
}

void check_messages(Pair& pair) {
  ibv_qp_ex* qp = pair.qp;
  ibv_cq_ex* cq = pair.arrivals;
  ibv_mw* window = made(ibv_alloc_mw(pair.pd, IBV_MW_TYPE_2));
  const ibv_mw_bind_info range{pair.mr, pair.at(0), 8, IBV_ACCESS_REMOTE_READ};
  CALL(ibv_wr_bind_mw, qp, window, window->rkey + 1, &range);
  pair.finish(IBV_WC_BIND_MW);
  CALL(ibv_wr_local_inv, qp, window->rkey + 1);
  pair.finish(IBV_WC_LOCAL_INV);
  ibv_send_wr bind{.opcode = IBV_WR_BIND_MW};
  bind.bind_mw = {window, window->rkey + 2, range};
  ibv_send_wr* bad = nullptr;
  OK(ibv_post_send, pair.peer, &bind, &bad);

  for (std::size_t word = 20; word < 24; ++word) pair.post_receive(pair.peer, word);
  std::array<std::uint8_t, 3> bytes{1, 2, 3};
  const std::array<ibv_data_buf, 2> pieces{{{&bytes[2], 1}, {bytes.data(), 2}}};
  CALL(ibv_wr_send, qp);
  CALL(ibv_wr_set_inline_data_list, qp, pieces.size(), pieces.data());
  pair.finish(IBV_WC_SEND);
  CALL(ibv_wr_send_imm, qp, htobe32(77));
  CALL(ibv_wr_set_inline_data, qp, bytes.data(), bytes.size());
  pair.finish(IBV_WC_SEND);
  CALL(ibv_wr_rdma_write_imm, qp, pair.mr->rkey, pair.at(30), htobe32(78));
  pair.set_word(1);
  pair.finish(IBV_WC_RDMA_WRITE);
  CALL(ibv_wr_send_inv, qp, window->rkey + 2);
  pair.set_word(1);
  pair.finish(IBV_WC_SEND);
  CHECK(pair.words[20] == 0x020103 && pair.words[21] == 0x030201 && pair.words[30] == 99);

  ibv_poll_cq_attr none{};
  OK(ibv_start_poll, cq, &none);
  CHECK(cq->wr_id == 20 && CALL(ibv_wc_read_byte_len, cq) == 3);
  CHECK(CALL(ibv_wc_read_qp_num, cq) == pair.peer->qp_num);
  CHECK(CALL(ibv_wc_read_src_qp, cq) == qp->qp_base.qp_num);
  CHECK(CALL(ibv_wc_read_vendor_err, cq) == 0 && CALL(ibv_wc_read_slid, cq) == 0);
  CHECK(CALL(ibv_wc_read_sl, cq) == 0 && CALL(ibv_wc_read_dlid_path_bits, cq) == 0);
  const std::uint64_t first = CALL(ibv_wc_read_completion_ts, cq);
  OK(ibv_next_poll, cq);
  CHECK(be32toh(CALL(ibv_wc_read_imm_data, cq)) == 77 && ibv_wc_read_completion_ts(cq) > first);
  OK(ibv_next_poll, cq);
  CHECK(CALL(ibv_wc_read_opcode, cq) == IBV_WC_RECV_RDMA_WITH_IMM);
  while (ibv_next_poll(cq) == ENOENT) continue;
  CHECK(CALL(ibv_wc_read_wc_flags, cq) == IBV_WC_WITH_INV);
  CHECK(CALL(ibv_wc_read_invalidated_rkey, cq) == window->rkey + 2);
  CALL(ibv_end_poll, cq);
  CHECK(ibv_start_poll(cq, &none) == ENOENT);
}

// A list that is longer than one call to the simulator, and than the queue.
void check_long_list(Rig& rig) {
  ibv_qp_init_attr wanted{nullptr, rig.cq, rig.cq, nullptr, {1, 9000, 1, 1}, IBV_QPT_UD};
  ibv_qp* qp = made(ibv_create_qp(rig.pd, &wanted));
  rig.connect(qp, qp);
  ibv_sge place = rig.entry(0);
  std::vector<ibv_recv_wr> list(9010, {0, nullptr, &place, 1});
  for (std::size_t i = 1; i < list.size(); ++i) list[i - 1].next = &list[i];
  ibv_recv_wr* bad = nullptr;
  CHECK(ibv_post_recv(qp, list.data(), &bad) == ENOMEM && bad == &list[9000]);
  ibv_qp_attr attributes{};
  OK(ibv_query_qp, qp, &attributes, IBV_QP_STATE | IBV_QP_QKEY, &wanted);
  CHECK(attributes.qp_state == IBV_QPS_RTS && attributes.qkey == 7);
  CHECK(CALL(ibv_query_qp_data_in_order, qp, IBV_WR_SEND, 0) == 0);
}

void check_datagrams(Rig& rig) {
  ibv_qp_init_attr_ex wanted{
      nullptr,      rig.cq,     rig.cq, nullptr,
      {4, 4, 1, 1}, IBV_QPT_UD, 0,      IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
      rig.pd};
  wanted.send_ops_flags = IBV_QP_EX_WITH_SEND;
  ibv_qp* qp = made(ibv_create_qp_ex(rig.context, &wanted));
  rig.connect(qp, qp);
  const auto echo = [&](ibv_ah* ah, std::uint32_t qpn) {
    rig.post_receive(qp, 10, 48);
    ibv_qp_ex* builder = ibv_qp_to_qp_ex(qp);
    ibv_wr_start(builder);
    ibv_wr_send(builder);
    CALL(ibv_wr_set_ud_addr, builder, ah, qpn, 7);
    ibv_wr_set_sge(builder, rig.mr->lkey, address_of(&++rig.words[0]), 8);
    OK(ibv_wr_complete, builder);
    const ibv_wc arrival = next_completion(rig.cq);
    CHECK(arrival.src_qp == qp->qp_num && rig.words[15] == rig.words[0]);
    OK(ibv_destroy_ah, ah);
    return arrival;
  };
  ibv_ah_attr group = rig.self;
  group.grh.dgid.raw[12] = 239;
  OK(ibv_attach_mcast, qp, &group.grh.dgid, 0);
  CHECK(ibv_destroy_qp(qp) == EBUSY);
  ibv_wc arrival = echo(made(CALL(ibv_create_ah, rig.pd, &group)), 0xFFFFFF);
  OK(ibv_detach_mcast, qp, &group.grh.dgid, 0);
  auto* header = reinterpret_cast<ibv_grh*>(&rig.words[10]);
  OK(ibv_init_ah_from_wc, rig.context, 1, &arrival, header, &group);
  CHECK(group.grh.dgid.global.interface_id == rig.self.grh.dgid.global.interface_id);
  echo(made(CALL(ibv_create_ah_from_wc, rig.pd, &arrival, header, 1)), qp->qp_num);
  // Closing the context takes it out again.
  group.grh.dgid.raw[12] = 239;
  OK(ibv_attach_mcast, qp, &group.grh.dgid, 0);
}

}  // namespace

void check_traffic() {
  Pair pair;
  check_one_sided(pair);
  check_messages(pair);
  check_long_list(pair);
  check_datagrams(pair);
  ibv_wc none{};
  CHECK(CALL(ibv_poll_cq, pair.cq, 1, &none) == 0);
  OK(ibv_close_device, pair.context);
}
