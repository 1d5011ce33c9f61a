// An identifier's own port, and the way to its peer.
#include "testbench/net/waiting.h"
#include "testbench/verbs/call.h"
#include "testbench/verbs/cm_id.h"

namespace rnicsim::verbs {
namespace {

constexpr std::uint16_t kFirstEphemeralPort = 32768;
constexpr std::uint16_t kEphemeralPorts = 28232;

bool is_any(const Gid& address) { return address == Gid{} || address == protocol::ipv4_gid(0); }

bool is_loopback(const Gid& address) {
  Gid one{};
  one.back() = 1;
  return protocol::is_ipv4(address) ? address[12] == 127 : address == one;
}

std::uint16_t free_port(Kernel& kernel, std::uint16_t space) {
  std::uint16_t& last = kernel.cluster().last_port;
  for (std::uint16_t tried = 0; tried < kEphemeralPorts; ++tried) {
    last = (last + 1) % kEphemeralPorts;
    const auto port = static_cast<std::uint16_t>(kFirstEphemeralPort + last);
    if (!kernel.ports.contains(protocol::service_id_of(port, space))) return port;
  }
  refuse(EADDRNOTAVAIL);
}

template <class Condition>
bool has_user(const Kernel& kernel, std::uint64_t service_id, const Condition& condition) {
  const auto [first, end] = kernel.ports.equal_range(service_id);
  return std::any_of(first, end, [&](const auto& entry) { return condition(*entry.second); });
}

/// This host if it listens, or else the first that does. Null if none does.
const Kernel* listener_of(const Kernel& own, std::uint64_t service_id) {
  const auto listens = [](const CmId& id) { return id.stage == CmId::Stage::kListening; };
  if (has_user(own, service_id, listens)) return &own;
  for (const auto& kernel : own.cluster().kernels) {
    if (kernel && has_user(*kernel, service_id, listens)) return kernel.get();
  }
  return nullptr;
}

/// Programs start together, so the server is given the time-out to begin listening.
testbench::PortAddress loopback_peer(Kernel& kernel, std::uint16_t port, std::uint16_t space,
                                     std::uint32_t timeout_ms) {
  const Kernel* server = nullptr;
  testbench::net::wait_until(kernel.platform(), port == 0 ? 0 : timeout_ms * 1'000'000ULL, [&] {
    server = listener_of(kernel, protocol::service_id_of(port, space));
    return server != nullptr;
  });
  return (server != nullptr ? *server : kernel).address();
}

}  // namespace

void CmId::bind(Kernel& kernel, const Endpoint& local) {
  require(stage == Stage::kIdle);
  require(local.family == AF_INET || local.family == AF_INET6, EAFNOSUPPORT);
  const Gid& own = kernel.address().gid;
  require(is_any(local.address) || is_loopback(local.address) || local.address == own, ENODEV);
  const std::uint16_t port = local.port != 0 ? local.port : free_port(kernel, space);
  const auto objects = [this](const CmId& other) {
    return !reuse_address || !other.reuse_address || other.stage == Stage::kListening;
  };
  require(!has_user(kernel, protocol::service_id_of(port, space), objects), EADDRINUSE);
  route.local = {local.address, port, local.family};
  if (!is_any(local.address)) route.source = own;
  kernel.ports.emplace(service_id(), this);
  stage = Stage::kBound;
}

void CmId::unbind(Kernel& kernel) {
  const auto [first, end] = kernel.ports.equal_range(service_id());
  const auto own = std::find_if(first, end, [this](const auto& one) { return one.second == this; });
  if (own != end) kernel.ports.erase(own);
  if (stage == Stage::kListening) kernel.manager().stop_listening_for(service_id());
}

void CmId::listen(Kernel& kernel) {
  testbench::net::ConnectionManager& manager = kernel.manager();
  if (stage == Stage::kIdle) bind(kernel, {protocol::ipv4_gid(0), 0, AF_INET});
  if (stage == Stage::kListening) return;
  require(stage == Stage::kBound);
  manager.listen_for(service_id(),
                     [this, &kernel](const auto& request) { on_request(kernel, request); });
  stage = Stage::kListening;
}

void CmId::resolve_address(Kernel& kernel, const Endpoint& remote, std::uint32_t timeout_ms) {
  if (stage == Stage::kIdle) bind(kernel, {{}, 0, remote.family});
  require(stage == Stage::kBound && remote.family == route.local.family);
  stage = Stage::kResolving;
  const bool local = is_any(remote.address) || is_loopback(remote.address);
  try {
    peer = local ? loopback_peer(kernel, remote.port, space, timeout_ms)
                 : kernel.resolve(remote.address);
  } catch (const testbench::DriverError& error) {
    stage = Stage::kBound;
    return channel->events.push(event(RDMA_CM_EVENT_ADDR_ERROR, -static_cast<int>(error.code())));
  }
  route.remote = remote;
  route.source = kernel.address().gid;
  route.destination = peer.gid;
  if (is_any(route.local.address)) route.local.address = local ? remote.address : route.source;
  stage = Stage::kResolved;
  channel->events.push(event(RDMA_CM_EVENT_ADDR_RESOLVED));
}

}  // namespace rnicsim::verbs
