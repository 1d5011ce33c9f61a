// What the files of librdmacm's stand-in share. Its functions fail with -1 and errno.
#pragma once

#include <optional>
#include <vector>

#include "testbench/libverbs/library.h"

namespace rnicsim::verbs::library {

struct CmChannel : rdma_event_channel {
  Handle handle = 0;
};

struct CmId : rdma_cm_id {
  struct Group {
    Gid address{};
    void* context = nullptr;
    bool receives = true;
    ibv_qp* attached = nullptr;
  };

  static CmId& of(rdma_cm_id* id) { return *static_cast<CmId*>(id); }

  /// Takes on its addresses, and the device once it has one.
  int learn(const CmRoute& known);
  /// For a synchronous identifier, waits for the event that ends a call.
  int complete();
  void acknowledge_event();

  // Each does nothing if the QP is the program's own to change.
  int change_qp(ibv_qp_state state, std::optional<std::uint8_t> reads = {});
  int start_qp(std::optional<std::uint8_t> reads_in = {},
               std::optional<std::uint8_t> reads_out = {});
  int stop_qp();

  Handle handle = 0;
  bool synchronous = false;  ///< it has a channel of its own
  Unacknowledged events;
  ibv_sa_path_rec path{};
  std::uint8_t responder_resources = kMaxReads;  ///< both as the peer's request asks
  std::uint8_t initiator_depth = kMaxReads;
  std::optional<ibv_qp_init_attr> qp_for_requests;  ///< from rdma_create_ep()
  std::vector<Group> groups;
};

/// For an identifier that the simulator has made.
CmId* add_id(Handle handle, rdma_event_channel* channel, void* context, rdma_port_space space);
/// Null if it has been destroyed.
CmId* find_id(Handle handle);

/// Of no family if it is neither IPv4 nor IPv6.
Endpoint endpoint_of(const sockaddr* address);
sockaddr_storage socket_address_of(const Endpoint& endpoint);

}  // namespace rnicsim::verbs::library
