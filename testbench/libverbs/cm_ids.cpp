// Identifiers, their addresses, and multicast groups.
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>

#include "testbench/libverbs/cm.h"

namespace rnicsim::verbs::library {
namespace {

/// What all the identifiers of a process share. It is never freed: threads may outlive main().
struct Shared {
  std::mutex opening;
  ibv_context* context = nullptr;
  ibv_pd* pd = nullptr;
  std::map<Handle, CmId*> ids;
};

Shared& shared() {
  static Shared* current = nullptr;
  static const int kForgottenByChildren =
      pthread_atfork(nullptr, nullptr, [] { current = nullptr; });
  static_cast<void>(kForgottenByChildren);
  if (current == nullptr) current = new Shared;
  return *current;
}

/// Null with errno.
ibv_pd* default_pd() {
  Shared& all = shared();
  const std::lock_guard lock(all.opening);
  if (all.context == nullptr) {
    ibv_device** devices = ibv_get_device_list(nullptr);
    all.context = ibv_open_device(devices[0]);
    ibv_free_device_list(devices);
  }
  if (all.context != nullptr && all.pd == nullptr) all.pd = ibv_alloc_pd(all.context);
  return all.pd;
}

int ask_for_route(CmId& id, Op op, const Endpoint& endpoint) {
  CmRoute route;
  if (status_of(ask(op, CmAddress{id.handle, 0, endpoint}, route)) != 0) return -1;
  return id.learn(route);
}

int join(CmId& id, const sockaddr* address, bool receives, void* context) {
  const Endpoint group = endpoint_of(address);
  id.groups.push_back({group.address, context, receives});
  if (status_of(ask(Op::kCmJoin, CmAddress{id.handle, 0, group})) == 0) return id.complete();
  id.groups.pop_back();
  return -1;
}

}  // namespace

CmId* add_id(Handle handle, rdma_event_channel* channel, void* context, rdma_port_space space) {
  auto* id = new CmId();
  id->handle = handle;
  id->channel = channel;
  id->context = context;
  id->ps = space;
  id->qp_type = space == RDMA_PS_TCP ? IBV_QPT_RC : IBV_QPT_UD;
  return shared().ids[handle] = id;
}

CmId* find_id(Handle handle) {
  const auto found = shared().ids.find(handle);
  return found == shared().ids.end() ? nullptr : found->second;
}

Endpoint endpoint_of(const sockaddr* address) {
  if (address != nullptr && address->sa_family == AF_INET) {
    const auto& ipv4 = *reinterpret_cast<const sockaddr_in*>(address);
    return {ipv4_gid(&ipv4.sin_addr), ntohs(ipv4.sin_port), AF_INET};
  }
  if (address == nullptr || address->sa_family != AF_INET6) return {};
  const auto& ipv6 = *reinterpret_cast<const sockaddr_in6*>(address);
  Endpoint endpoint{{}, ntohs(ipv6.sin6_port), AF_INET6};
  std::memcpy(endpoint.address.data(), &ipv6.sin6_addr, endpoint.address.size());
  return endpoint;
}

sockaddr_storage socket_address_of(const Endpoint& endpoint) {
  sockaddr_storage address{};
  if (endpoint.family == AF_INET) {
    sockaddr_in ipv4{AF_INET, htons(endpoint.port)};
    std::memcpy(&ipv4.sin_addr, &endpoint.address[12], sizeof ipv4.sin_addr);
    std::memcpy(&address, &ipv4, sizeof ipv4);
  } else if (endpoint.family == AF_INET6) {
    sockaddr_in6 ipv6{AF_INET6, htons(endpoint.port)};
    std::memcpy(&ipv6.sin6_addr, endpoint.address.data(), sizeof ipv6.sin6_addr);
    std::memcpy(&address, &ipv6, sizeof ipv6);
  }
  return address;
}

int CmId::learn(const CmRoute& known) {
  route.addr.src_storage = socket_address_of(known.local);
  route.addr.dst_storage = socket_address_of(known.remote);
  route.addr.addr.ibaddr = {to_ibv(known.source), to_ibv(known.destination), UINT16_MAX};
  path.sgid = route.addr.addr.ibaddr.sgid;
  path.dgid = route.addr.addr.ibaddr.dgid;
  path.traffic_class = known.traffic_class;
  path.pkey = UINT16_MAX;
  path.mtu = IBV_MTU_4096;
  path.reversible = 1;
  if (verbs != nullptr || known.source == Gid{}) return 0;
  ibv_pd* domain = default_pd();
  if (domain == nullptr) return -1;
  verbs = domain->context;
  port_num = kPort;
  if (pd == nullptr) pd = domain;
  return 0;
}

}  // namespace rnicsim::verbs::library

using namespace rnicsim::verbs;
using namespace rnicsim::verbs::library;

ibv_context** rdma_get_devices(int* num_devices) {
  const ibv_pd* pd = default_pd();
  if (num_devices != nullptr) *num_devices = pd == nullptr ? 0 : 1;
  return pd == nullptr ? nullptr : new ibv_context* [2] { pd->context, nullptr };
}

void rdma_free_devices(ibv_context** list) { delete[] list; }

rdma_event_channel* rdma_create_event_channel() {
  auto channel = std::make_unique<CmChannel>();
  const std::int64_t result = create_with_fd(Op::kCmCreateChannel, 0, channel->fd);
  return adopt(std::move(channel), result);
}

// One that still has identifiers stays for them.
void rdma_destroy_event_channel(rdma_event_channel* channel) {
  const int fd = channel->fd;
  if (destroy(static_cast<CmChannel*>(channel)) == 0) close(fd);
}

int rdma_create_id(rdma_event_channel* channel, rdma_cm_id** id, void* context,
                   rdma_port_space ps) {
  rdma_event_channel* used = channel != nullptr ? channel : rdma_create_event_channel();
  if (used == nullptr) return -1;
  const std::int64_t result =
      ask(Op::kCmCreateId, Target{static_cast<CmChannel*>(used)->handle, ps});
  if (result < 0) {
    if (channel == nullptr) rdma_destroy_event_channel(used);
    return status_of(result);
  }
  *id = add_id(static_cast<Handle>(result), used, context, ps);
  CmId::of(*id).synchronous = channel == nullptr;
  return 0;
}

int rdma_destroy_id(rdma_cm_id* id) {
  CmId& own = CmId::of(id);
  if (status_of(ask(Op::kDestroy, Target{own.handle})) != 0) return -1;
  shared().ids.erase(own.handle);
  own.acknowledge_event();
  own.events.await_none();
  if (own.synchronous) rdma_destroy_event_channel(own.channel);
  delete &own;
  return 0;
}

int rdma_migrate_id(rdma_cm_id* id, rdma_event_channel* channel) {
  CmId& own = CmId::of(id);
  if (own.synchronous && channel == nullptr) return status_of(-EINVAL);
  rdma_event_channel* used = channel != nullptr ? channel : rdma_create_event_channel();
  if (used == nullptr) return -1;
  const Target request{own.handle, static_cast<CmChannel*>(used)->handle};
  if (const std::int64_t result = ask(Op::kCmMigrate, request); result < 0) {
    if (channel == nullptr) rdma_destroy_event_channel(used);
    return status_of(result);
  }
  if (own.synchronous) {
    own.acknowledge_event();
    rdma_destroy_event_channel(own.channel);
  }
  own.channel = used;
  own.synchronous = channel == nullptr;
  return 0;
}

int rdma_set_option(rdma_cm_id* id, int level, int optname, void* optval, std::size_t optlen) {
  if (level != RDMA_OPTION_ID) return status_of(-ENOSYS);
  const bool is_byte = optname == RDMA_OPTION_ID_TOS || optname == RDMA_OPTION_ID_ACK_TIMEOUT;
  if (optlen != (is_byte ? 1 : sizeof(int))) return status_of(-EINVAL);
  CmOption option{CmId::of(id).handle, static_cast<std::uint32_t>(optname)};
  std::memcpy(&option.value, optval, optlen);
  return status_of(ask(Op::kCmSetOption, option));
}

int rdma_bind_addr(rdma_cm_id* id, sockaddr* addr) {
  return ask_for_route(CmId::of(id), Op::kCmBind, endpoint_of(addr));
}

int rdma_listen(rdma_cm_id* id, int /*backlog*/) {
  return ask_for_route(CmId::of(id), Op::kCmListen, {});
}

int rdma_resolve_addr(rdma_cm_id* id, sockaddr* src_addr, sockaddr* dst_addr, int timeout_ms) {
  const bool binds = src_addr != nullptr && src_addr->sa_family != AF_UNSPEC &&
                     id->route.addr.src_addr.sa_family == AF_UNSPEC;
  if (binds && rdma_bind_addr(id, src_addr) != 0) return -1;
  CmId& own = CmId::of(id);
  const CmAddress request{own.handle, static_cast<std::uint32_t>(std::max(timeout_ms, 0)),
                          endpoint_of(dst_addr)};
  if (status_of(ask(Op::kCmResolveAddress, request)) != 0) return -1;
  id->route.addr.dst_storage = socket_address_of(request.endpoint);
  return own.complete();
}

int rdma_resolve_route(rdma_cm_id* id, int /*timeout_ms*/) {
  CmId& own = CmId::of(id);
  return status_of(ask(Op::kCmResolveRoute, Target{own.handle})) != 0 ? -1 : own.complete();
}

// The port is at one place in the addresses of both families.
__be16 rdma_get_src_port(rdma_cm_id* id) { return id->route.addr.src_sin.sin_port; }
__be16 rdma_get_dst_port(rdma_cm_id* id) { return id->route.addr.dst_sin.sin_port; }

int rdma_join_multicast(rdma_cm_id* id, sockaddr* addr, void* context) {
  return join(CmId::of(id), addr, true, context);
}

int rdma_join_multicast_ex(rdma_cm_id* id, rdma_cm_join_mc_attr_ex* mc_join_attr, void* context) {
  const rdma_cm_join_mc_attr_ex& wanted = *mc_join_attr;
  constexpr std::uint32_t kBoth = RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS;
  if (wanted.comp_mask >= RDMA_CM_JOIN_MC_ATTR_RESERVED) return status_of(-EOPNOTSUPP);
  if (wanted.comp_mask != kBoth || wanted.join_flags >= RDMA_MC_JOIN_FLAG_RESERVED) {
    return status_of(-EINVAL);
  }
  return join(CmId::of(id), wanted.addr, wanted.join_flags == RDMA_MC_JOIN_FLAG_FULLMEMBER,
              context);
}

int rdma_leave_multicast(rdma_cm_id* id, sockaddr* addr) {
  std::vector<CmId::Group>& groups = CmId::of(id).groups;
  const auto found = std::ranges::find(groups, endpoint_of(addr).address, &CmId::Group::address);
  if (found == groups.end()) return status_of(-EADDRNOTAVAIL);
  const CmId::Group left = *found;
  groups.erase(found);
  const ibv_gid gid = to_ibv(left.address);
  if (left.attached != nullptr && left.attached == id->qp) ibv_detach_mcast(id->qp, &gid, 0);
  return 0;
}
