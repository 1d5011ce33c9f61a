// Addresses by name, and endpoints that are made from them in one call.
#include <netdb.h>

#include <algorithm>
#include <cstring>

#include "testbench/libverbs/cm.h"

using namespace rnicsim::verbs;
using namespace rnicsim::verbs::library;

namespace {

constexpr int kResolveMs = 2000;

struct AddressInfo : rdma_addrinfo {
  void set_source(const sockaddr* address, socklen_t bytes) {
    ai_src_len = copy(source, address, bytes);
    ai_src_addr = reinterpret_cast<sockaddr*>(&source);
  }
  void set_destination(const sockaddr* address, socklen_t bytes) {
    ai_dst_len = copy(destination, address, bytes);
    ai_dst_addr = reinterpret_cast<sockaddr*>(&destination);
  }
  static socklen_t copy(sockaddr_storage& to, const sockaddr* from, socklen_t bytes) {
    bytes = std::min<socklen_t>(bytes, sizeof to);
    std::memcpy(&to, from, bytes);
    return bytes;
  }

  sockaddr_storage source{};
  sockaddr_storage destination{};
};

/// Returns getaddrinfo()'s error.
int look_up(const char* node, const char* service, AddressInfo& info) {
  const bool passive = (info.ai_flags & RAI_PASSIVE) != 0;
  const bool numeric = (info.ai_flags & RAI_NUMERICHOST) != 0;
  const addrinfo hints{.ai_flags = (passive ? AI_PASSIVE : 0) | (numeric ? AI_NUMERICHOST : 0),
                       .ai_family = info.ai_family,
                       .ai_socktype = info.ai_qp_type == IBV_QPT_UD ? SOCK_DGRAM : SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(node, service, &hints, &found)) return error;
  info.ai_family = found->ai_family;
  if (passive) {
    info.set_source(found->ai_addr, found->ai_addrlen);
  } else {
    info.set_destination(found->ai_addr, found->ai_addrlen);
  }
  freeaddrinfo(found);
  return 0;
}

int prepare(rdma_cm_id* id, const rdma_addrinfo& info, ibv_pd* pd, ibv_qp_init_attr* wanted) {
  if (wanted != nullptr) wanted->qp_type = static_cast<ibv_qp_type>(info.ai_qp_type);
  if ((info.ai_flags & RAI_PASSIVE) != 0) {
    if (rdma_bind_addr(id, info.ai_src_addr) != 0) return -1;
    if (pd != nullptr) id->pd = pd;
    if (wanted != nullptr) CmId::of(id).qp_for_requests = *wanted;
    return 0;
  }
  if (rdma_resolve_addr(id, info.ai_src_addr, info.ai_dst_addr, kResolveMs) != 0 ||
      rdma_resolve_route(id, kResolveMs) != 0) {
    return -1;
  }
  return wanted == nullptr ? 0 : rdma_create_qp(id, pd, wanted);
}

}  // namespace

int rdma_getaddrinfo(const char* node, const char* service, const rdma_addrinfo* hints,
                     rdma_addrinfo** res) {
  const bool named = node != nullptr || service != nullptr;
  if (!named && hints == nullptr) return status_of(-EINVAL);
  const rdma_addrinfo given = hints != nullptr ? *hints : rdma_addrinfo{};
  const bool datagram = given.ai_qp_type == IBV_QPT_UD || given.ai_port_space == RDMA_PS_UDP ||
                        given.ai_port_space == RDMA_PS_IPOIB;
  auto info = std::make_unique<AddressInfo>(
      AddressInfo{{given.ai_flags, given.ai_family, given.ai_qp_type, given.ai_port_space}});
  if (info->ai_qp_type == 0) info->ai_qp_type = datagram ? IBV_QPT_UD : IBV_QPT_RC;
  if (info->ai_port_space == 0) info->ai_port_space = datagram ? RDMA_PS_UDP : RDMA_PS_TCP;
  if (named) {
    if (const int error = look_up(node, service, *info)) return error;
  } else if (given.ai_dst_len != 0) {
    info->set_destination(given.ai_dst_addr, given.ai_dst_len);
  }
  if (info->ai_src_len == 0 && given.ai_src_len != 0) {
    info->set_source(given.ai_src_addr, given.ai_src_len);
  }
  *res = info.release();
  return 0;
}

void rdma_freeaddrinfo(rdma_addrinfo* res) { delete static_cast<AddressInfo*>(res); }

int rdma_create_ep(rdma_cm_id** id, rdma_addrinfo* res, ibv_pd* pd,
                   ibv_qp_init_attr* qp_init_attr) {
  rdma_cm_id* made = nullptr;
  const auto space = static_cast<rdma_port_space>(res->ai_port_space);
  if (rdma_create_id(nullptr, &made, nullptr, space) != 0) return -1;
  if (prepare(made, *res, pd, qp_init_attr) != 0) {
    const int error = errno;
    rdma_destroy_ep(made);
    return status_of(-error);
  }
  *id = made;
  return 0;
}

void rdma_destroy_ep(rdma_cm_id* id) {
  rdma_destroy_qp(id);
  rdma_destroy_srq(id);
  rdma_destroy_id(id);
}
