// RDMA CM's identifiers: what Linux keeps behind /dev/infiniband/rdma_cm.
#pragma once

#include <optional>

#include "testbench/verbs/kernel.h"

namespace rnicsim::verbs {

struct CmChannel : Object {
  CmChannel() : Object(Rank::kInContext) {}
  void release(Kernel& /*kernel*/) override { require(users == 0, EBUSY); }

  EventQueue<CmEvent> events;
  std::uint32_t users = 0;
};

struct CmId : Object {
  enum class Stage : std::uint8_t { kIdle, kBound, kListening, kResolving, kResolved, kRouted };

  CmId(Objects& its_owner, CmChannel& its_channel, std::uint16_t its_space);
  void release(Kernel& kernel) override;

  [[nodiscard]] bool datagram() const { return space != RDMA_PS_TCP; }
  [[nodiscard]] std::uint64_t service_id() const {
    return protocol::service_id_of(route.local.port, space);
  }
  [[nodiscard]] CmEvent event(rdma_cm_event_type type, int status = 0) const {
    return {.type = type, .status = status, .id = handle, .route = route};
  }
  /// The way to the peer, or to a group.
  [[nodiscard]] testbench::AhAttributes path_to(const testbench::PortAddress& destination) const;

  // Addresses: cm_addresses.cpp.
  void bind(Kernel& kernel, const Endpoint& local);
  void unbind(Kernel& kernel);
  void listen(Kernel& kernel);
  void resolve_address(Kernel& kernel, const Endpoint& remote, std::uint32_t timeout_ms);

  // Connections: cm_id.cpp.
  void on_request(Kernel& kernel, const testbench::net::ConnectionManager::Handle& request);
  void follow(const testbench::net::ConnectionManager::Handle& its_connection);
  void on_change();
  void move_to(CmChannel& other);

  Objects& owner;
  CmChannel* channel;
  std::uint16_t space;
  Stage stage = Stage::kIdle;
  CmRoute route;
  testbench::PortAddress peer;
  bool reuse_address = false;
  std::optional<std::uint8_t> ack_timeout;
  testbench::net::ConnectionManager::Handle connection;
};

}  // namespace rnicsim::verbs
