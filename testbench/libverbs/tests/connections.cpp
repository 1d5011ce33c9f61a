// librdmacm, between identifiers of one host.
#include <arpa/inet.h>
#include <poll.h>
#include <rdma/rsocket.h>

#include <cstring>
#include <string_view>
#include <thread>

#include "testbench/libverbs/tests/every_verb.h"

namespace {

struct Address : sockaddr_in {
  Address(const char* text, std::uint16_t port)
      : sockaddr_in{AF_INET, htons(port), {inet_addr(text)}} {}
  sockaddr* get() { return reinterpret_cast<sockaddr*>(this); }
};

/// The next event, acknowledged. Its private data must start with `data`.
rdma_cm_event expect(rdma_event_channel* channel, rdma_cm_event_type type, int status = 0,
                     std::string_view data = {}) {
  rdma_cm_event* event = nullptr;
  OK(rdma_get_cm_event, channel, &event);
  const rdma_cm_event copy = *event;
  if (copy.event != type) std::puts(rdma_event_str(copy.event));
  CHECK(copy.event == type && copy.status == status);
  CHECK(data.empty() || std::memcmp(copy.param.conn.private_data, data.data(), data.size()) == 0);
  OK(rdma_ack_cm_event, event);
  return copy;
}

struct Ends {
  explicit Ends(rdma_port_space its_space) : space(its_space) {
    OK(rdma_create_id, server, &listener, nullptr, space);
    OK(rdma_bind_addr, listener, Address("0.0.0.0", 0).get());
    OK(rdma_listen, listener, 4);
    port = ntohs(CALL(rdma_get_src_port, listener));
  }
  [[nodiscard]] rdma_cm_id* routed(const char* host, std::uint16_t to_port) const {
    rdma_cm_id* id = nullptr;
    OK(rdma_create_id, client, &id, nullptr, space);
    OK(rdma_resolve_addr, id, nullptr, Address(host, to_port).get(), 10);
    expect(client, RDMA_CM_EVENT_ADDR_RESOLVED);
    OK(rdma_resolve_route, id, 10);
    expect(client, RDMA_CM_EVENT_ROUTE_RESOLVED);
    CHECK(ntohs(CALL(rdma_get_dst_port, id)) == to_port);
    return id;
  }

  rdma_port_space space;
  rdma_event_channel* server = made(CALL(rdma_create_event_channel));
  rdma_event_channel* client = made(rdma_create_event_channel());
  rdma_cm_id* listener = nullptr;
  std::uint16_t port = 0;
};

void check_failures(const Ends& ends) {
  rdma_cm_id* id = nullptr;
  OK(rdma_create_id, ends.client, &id, nullptr, RDMA_PS_TCP);
  CHECK(rdma_connect(id, nullptr) == -1 && errno == EINVAL);
  CHECK(rdma_bind_addr(id, Address("0.0.0.0", ends.port).get()) == -1 && errno == EADDRINUSE);
  CHECK(rdma_bind_addr(id, Address("192.0.2.200", 0).get()) == -1 && errno == ENODEV);
  OK(rdma_resolve_addr, id, nullptr, Address("192.0.2.200", 1).get(), 10);
  expect(ends.client, RDMA_CM_EVENT_ADDR_ERROR, -ETIMEDOUT);
  OK(rdma_destroy_id, id);

  rdma_conn_param offer{"hello", 5};
  OK(rdma_connect, ends.routed("127.0.0.1", 9), &offer);
  expect(ends.client, RDMA_CM_EVENT_REJECTED, 8);
  OK(rdma_connect, ends.routed("192.0.2.1", ends.port), &offer);
  OK(rdma_reject, expect(ends.server, RDMA_CM_EVENT_CONNECT_REQUEST, 0, "hello").id, "busy", 4);
  expect(ends.client, RDMA_CM_EVENT_REJECTED, 28, "busy");
  // No program runs on host 1, so nobody answers there.
  OK(rdma_connect, ends.routed("192.0.2.2", 9), &offer);
  expect(ends.client, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
}

// The client's QP is its own, and the server's takes its receives from an SRQ.
void check_own_qp(const Ends& ends) {
  Rig rig;
  ibv_qp* qp = rig.create_qp(IBV_QPT_RC, rig.cq);
  rdma_cm_id* id = ends.routed("192.0.2.1", ends.port);
  std::uint8_t timeout = 9;
  OK(rdma_set_option, id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, 1);
  rdma_conn_param offer{.responder_resources = 2, .initiator_depth = 3, .qp_num = qp->qp_num};
  OK(rdma_connect, id, &offer);
  const rdma_cm_event request = expect(ends.server, RDMA_CM_EVENT_CONNECT_REQUEST);
  CHECK(request.listen_id == ends.listener && request.param.conn.responder_resources == 3);
  rdma_cm_id* passive = request.id;
  CHECK(std::memcmp(CALL(rdma_get_peer_addr, passive), CALL(rdma_get_local_addr, id), 8) == 0);
  rdma_event_channel* own = rdma_create_event_channel();
  OK(rdma_migrate_id, passive, own);

  ibv_srq_init_attr_ex extended{.attr = {4, 1}};
  OK(rdma_create_srq_ex, passive, &extended);
  CALL(rdma_destroy_srq, passive);
  ibv_srq_init_attr shared{nullptr, {4, 1}};
  OK(rdma_create_srq, passive, nullptr, &shared);
  ibv_qp_init_attr_ex wanted{.cap = {1, 4, 1, 1}, .qp_type = IBV_QPT_RC};
  OK(rdma_create_qp_ex, passive, &wanted);
  std::uint64_t word = 0;
  OK(rdma_post_recv, passive, nullptr, &word, 8, made(rdma_reg_msgs(passive, &word, 8)));
  OK(rdma_accept, passive, nullptr);
  expect(ends.client, RDMA_CM_EVENT_CONNECT_RESPONSE);
  for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
    ibv_qp_attr attributes{.qp_state = state};
    int mask = 0;
    OK(rdma_init_qp_attr, id, &attributes, &mask);
    CHECK(attributes.timeout == 9 && attributes.max_rd_atomic == 3);
    OK(ibv_modify_qp, qp, &attributes, mask);
  }
  // Data come before the RTU.
  rig.words[0] = 6;
  rig.post_send(qp, 0);
  next_completion(passive->recv_cq);
  CHECK(word == 6);
  OK(rdma_notify, passive, IBV_EVENT_COMM_EST);
  pollfd readable{own->fd, POLLIN};
  fd_set set;
  FD_ZERO(&set);
  FD_SET(own->fd, &set);
  CHECK(CALL(rpoll, &readable, 1, -1) == 1);
  CHECK(CALL(rselect, own->fd + 1, &set, nullptr, nullptr, nullptr) == 1);
  expect(own, RDMA_CM_EVENT_ESTABLISHED);
  OK(rdma_establish, id);
  OK(rdma_destroy_id, id);
  expect(own, RDMA_CM_EVENT_DISCONNECTED);
  CALL(rdma_destroy_qp, passive);
  OK(rdma_destroy_id, passive);
  CALL(rdma_destroy_event_channel, own);
  OK(ibv_close_device, rig.context);
}

void check_datagram_service() {
  const Ends ends(RDMA_PS_UDP);
  OK(rdma_connect, ends.routed("192.0.2.1", 9), nullptr);
  expect(ends.client, RDMA_CM_EVENT_UNREACHABLE, 1);
  rdma_cm_id* id = ends.routed("192.0.2.1", ends.port);
  ibv_qp_init_attr wanted{.cap = {4, 1, 1, 1}, .qp_type = IBV_QPT_UD};
  OK(rdma_create_qp, id, nullptr, &wanted);
  OK(rdma_connect, id, nullptr);
  rdma_conn_param offer{.qp_num = id->qp->qp_num};
  OK(rdma_accept, expect(ends.server, RDMA_CM_EVENT_CONNECT_REQUEST).id, &offer);

  std::array<std::uint64_t, 7> words{};
  ibv_mr* mr = made(CALL(rdma_reg_msgs, id, words.data(), sizeof words));
  const auto echo = [&](rdma_cm_event_type type) {
    rdma_ud_param to = expect(ends.client, type).param.ud;
    OK(rdma_post_recv, id, nullptr, words.data(), 48, mr);
    OK(rdma_post_ud_send, id, nullptr, &++words[6], 8, mr, 0, ibv_create_ah(id->pd, &to.ah_attr),
       to.qp_num);
    next_completion(id->recv_cq);
    CHECK(words[5] == words[6] && to.qkey == RDMA_UDP_QKEY);
  };
  echo(RDMA_CM_EVENT_ESTABLISHED);
  Address group("239.1.2.3", 0);
  OK(rdma_join_multicast, id, group.get(), nullptr);
  echo(RDMA_CM_EVENT_MULTICAST_JOIN);
  OK(rdma_leave_multicast, id, group.get());
  CHECK(rdma_leave_multicast(id, group.get()) == -1 && errno == EADDRNOTAVAIL);
  rdma_cm_join_mc_attr_ex full{3, RDMA_MC_JOIN_FLAG_FULLMEMBER, group.get()};
  OK(rdma_join_multicast_ex, id, &full, nullptr);
  echo(RDMA_CM_EVENT_MULTICAST_JOIN);
}

rdma_cm_id* endpoint(const char* host, int flags) {
  const rdma_addrinfo hints{.ai_flags = flags, .ai_port_space = RDMA_PS_TCP};
  rdma_addrinfo* found = nullptr;
  OK(rdma_getaddrinfo, host, "7471", &hints, &found);
  ibv_qp_init_attr wanted{.cap = {4, 4, 1, 1}, .sq_sig_all = 1};
  rdma_cm_id* id = nullptr;
  OK(rdma_create_ep, &id, found, nullptr, &wanted);
  CALL(rdma_freeaddrinfo, found);
  return id;
}

void serve_synchronously(rdma_cm_id* listener, std::array<std::uint64_t, 2>& received) {
  rdma_cm_id* id = nullptr;
  OK(rdma_get_request, listener, &id);
  ibv_mr* mr = made(rdma_reg_msgs(id, received.data(), sizeof received));
  ibv_sge second{address_of(&received[1]), 8, mr->lkey};
  OK(rdma_post_recv, id, nullptr, received.data(), 8, mr);
  OK(rdma_post_recvv, id, nullptr, &second, 1);
  OK(rdma_accept, id, nullptr);
  ibv_wc done{};
  for (int i = 0; i < 2; ++i) CHECK(CALL(rdma_get_recv_comp, id, &done) == 1);
  OK(rdma_disconnect, id);
  OK(rdma_dereg_mr, mr);
  CALL(rdma_destroy_ep, id);
}

void check_synchronous() {
  rdma_cm_id* listener = endpoint(nullptr, RAI_PASSIVE);
  OK(rdma_listen, listener, 1);
  std::array<std::uint64_t, 2> received{};
  std::thread server([&] { serve_synchronously(listener, received); });
  rdma_cm_id* id = endpoint("127.0.0.1", 0);
  OK(rdma_connect, id, nullptr);
  ibv_context** devices = CALL(rdma_get_devices, nullptr);
  CHECK(devices[0] == id->verbs);
  CALL(rdma_free_devices, devices);

  // The value goes from word to word, and then to the server.
  std::array<std::uint64_t, 5> words{8};
  ibv_mr* readable = made(CALL(rdma_reg_read, id, words.data(), sizeof words));
  ibv_mr* mr = made(CALL(rdma_reg_write, id, words.data(), sizeof words));
  const auto at = [&](std::size_t word) { return address_of(&words.at(word)); };
  const auto sent = [&](int status) {
    ibv_wc done{};
    CHECK(status == 0 && CALL(rdma_get_send_comp, id, &done) == 1 && done.status == 0);
  };
  std::array<ibv_sge, 3> lists{{{at(2), 8, mr->lkey}, {at(4), 8, mr->lkey}}};
  sent(CALL(rdma_post_write, id, nullptr, words.data(), 8, mr, 0, at(1), mr->rkey));
  sent(CALL(rdma_post_read, id, nullptr, &words[2], 8, mr, 0, at(1), readable->rkey));
  sent(CALL(rdma_post_writev, id, nullptr, lists.data(), 1, 0, at(3), mr->rkey));
  sent(CALL(rdma_post_readv, id, nullptr, &lists[1], 1, 0, at(3), readable->rkey));
  sent(CALL(rdma_post_send, id, nullptr, &words[4], 8, mr, 0));
  sent(CALL(rdma_post_sendv, id, nullptr, &lists[1], 1, 0));
  server.join();
  CHECK(received[0] == 8 && received[1] == 8);
  OK(rdma_disconnect, id);
  rdma_destroy_ep(id);
  rdma_destroy_ep(listener);
}

}  // namespace

void check_connections() {
  const Ends ends(RDMA_PS_TCP);
  check_failures(ends);
  check_own_qp(ends);
  check_datagram_service();
  check_synchronous();
}
