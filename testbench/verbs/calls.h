// What the library in a program (testbench/libverbs) asks of the simulator. A call's result is a
// handle, a count or 0, or else a negative errno.
#pragma once

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <array>
#include <cstdint>

namespace rnicsim::verbs {

/// Names an object to the process that made it. 0 is none.
using Handle = std::uint32_t;
/// The address of the library's own object, which comes back in its events.
using Cookie = std::uint64_t;
using Gid = std::array<std::uint8_t, 16>;

/// Beside each are its request, with the meaning of a Target's `value`, and then its reply.
enum class Op : std::uint32_t {
  kIdentify = 0x100,  // nothing; Identity
  kOpen,              // Target: the descriptor for asynchronous events; Opened
  kDestroy,           // Target, of any kind
  kQueryDevice,       // nothing; ibv_device_attr_ex
  kQueryPort,         // nothing; ibv_port_attr
  kQueryGid,          // Target: the index; ibv_gid_entry
  kReadClock,         // nothing; std::uint64_t
  kTakeAsyncEvent,    // Target; AsyncEvent
  kResolve,           // ibv_ah_attr; Neighbour

  kAllocPd = 0x200,  // Target
  kRegister,         // Registration; the key
  kAllocMw,          // Target: the type; the key
  kCreateAh,         // NewAh

  kCreateChannel = 0x300,  // Target: the descriptor
  kTakeCqEvent,            // Target; Cookie
  kCreateCq,               // NewCq; its entries
  kResizeCq,               // Target: the entries; its entries
  kModerateCq,             // Moderation
  kArmCq,                  // Target: solicited only
  kPollCq,                 // Target: whether it may be one of many vain polls; Completion[]

  kCreateQp = 0x400,  // NewQp; the number
  kModifyQp,          // QpChange
  kQueryQp,           // Target; ibv_qp_attr
  kAttach,            // Membership
  kDetach,            // Membership
  kCreateSrq,         // NewSrq
  kArmSrq,            // Target: the limit
  kQuerySrq,          // Target; ibv_srq_attr

  kPostSend = 0x500,  // Posting, and each Send with its data; how many were posted
  kPostReceive,       // Posting, and each Receive with its list; how many were posted

  kCmCreateChannel = 0x600,  // Target: the descriptor
  kCmTakeEvent,              // Target; CmEvent
  kCmCreateId,               // Target: the port space
  kCmMigrate,                // Target: the new channel
  kCmSetOption,              // CmOption
  kCmBind,                   // CmAddress; CmRoute
  kCmListen,                 // Target; CmRoute
  kCmResolveAddress,         // CmAddress
  kCmResolveRoute,           // Target
  kCmJoin,                   // CmAddress
  kCmQpAttributes,           // Target: the state; QpChange
  kCmConnect,                // CmOffer
  kCmAccept,                 // CmOffer
  kCmReject,                 // CmOffer
  kCmEstablish,              // Target
  kCmDisconnect,             // Target
};

inline constexpr std::uint8_t kPort = 1;
inline constexpr std::uint32_t kMaxPolled = 64;
inline constexpr std::uint8_t kMaxReads = 16;

/// An object, or the one to make another in.
struct Target {
  Handle handle = 0;
  std::uint32_t value = 0;
};

struct Identity {
  __be64 guid = 0;
  Gid address{};
};

struct Opened {
  std::uint32_t vectors = 0;
};

struct AsyncEvent {
  ibv_event_type type{};
  Cookie object = 0;  ///< 0 for the port or the device
};

struct Neighbour {
  std::array<std::uint8_t, 6> mac{};
  std::uint16_t vlan = 0;
};

struct Registration {
  Handle pd = 0;
  Handle replaces = 0;  ///< a region that keeps its handle and key
  std::uint64_t address = 0;
  std::uint64_t length = 0;
  std::uint64_t iova = 0;
  std::uint32_t access = 0;
};

struct NewAh {
  Handle pd = 0;
  ibv_ah_attr attributes{};
};

struct NewCq {
  Handle context = 0;
  Handle channel = 0;
  std::uint32_t entries = 0;
  std::uint32_t vector = 0;
  Cookie cookie = 0;
};

struct Moderation {
  Handle cq = 0;
  std::uint16_t count = 0;
  std::uint16_t period_us = 0;
};

struct Completion {
  ibv_wc wc;
  std::uint64_t timestamp;
};

struct NewQp {
  Handle pd = 0;
  Handle send_cq = 0;
  Handle receive_cq = 0;
  Handle srq = 0;
  std::uint32_t type = 0;
  std::uint8_t signal_all = 0;
  std::uint8_t many_key_changes = 0;
  ibv_qp_cap capacity{};
  Cookie cookie = 0;
};

struct QpChange {
  Handle qp = 0;
  std::uint32_t mask = 0;
  ibv_qp_attr attributes{};
};

struct Membership {
  Handle qp = 0;
  Gid group{};
};

struct NewSrq {
  Handle pd = 0;
  ibv_srq_attr attributes{};
  Cookie cookie = 0;
};

struct Posting {
  Handle queue = 0;
  std::uint32_t count = 0;
  std::uint64_t all_or_none = 0;
};

/// `entries` ibv_sge follow it, or `inline_bytes` that are padded to a multiple of 8.
struct Send {
  std::uint64_t wr_id = 0;
  std::uint32_t opcode = 0;
  std::uint32_t flags = 0;
  std::uint32_t entries = 0;
  std::uint32_t inline_bytes = 0;
  std::uint64_t address = 0;    ///< remote, or of a window
  std::uint32_t key = 0;        ///< remote, or a window's present one
  std::uint32_t immediate = 0;  ///< as in ibv_send_wr; or a window's next key
  std::uint64_t compare_add = 0;
  std::uint64_t swap = 0;
  Handle ah = 0;
  std::uint32_t remote_qpn = 0;
  std::uint32_t remote_qkey = 0;
  std::uint32_t window_type = 0;
  std::uint64_t window_length = 0;
  std::uint32_t window_access = 0;
  std::uint32_t window_region = 0;  ///< its key
};
constexpr std::size_t padded(std::size_t bytes) { return (bytes + 7) / 8 * 8; }

/// `entries` ibv_sge follow it.
struct Receive {
  std::uint64_t wr_id = 0;
  std::uint64_t entries = 0;
};

/// A socket address. An IPv4 one is ::ffff:a.b.c.d.
struct Endpoint {
  Gid address{};
  std::uint16_t port = 0;
  std::uint16_t family = AF_UNSPEC;
};

struct CmAddress {
  Handle id = 0;
  std::uint32_t timeout_ms = 0;
  Endpoint endpoint;
};

struct CmOption {
  Handle id = 0;
  std::uint32_t name = 0;
  std::uint32_t value = 0;
};

struct CmRoute {
  Endpoint local;
  Endpoint remote;
  Gid source{};  ///< zero until the ID is bound to the device
  Gid destination{};
  std::uint8_t traffic_class = 0;
};

/// The fields of rdma_conn_param and rdma_ud_param.
struct CmOffer {
  Handle id = 0;
  std::uint32_t qpn = 0;
  std::uint32_t qkey = 0;
  std::uint8_t responder_resources = 0;
  std::uint8_t initiator_depth = 0;
  std::uint8_t retry_count = 0;
  std::uint8_t rnr_retry = 0;
  std::uint8_t srq = 0;
  std::uint8_t private_bytes = 0;
  std::array<std::uint8_t, 256> private_data{};
};

struct CmEvent {
  rdma_cm_event_type type{};
  std::int32_t status = 0;
  Handle id = 0;
  Handle listener = 0;  ///< of a request, whose ID is new
  CmRoute route;
  CmOffer offer;
  ibv_ah_attr ah{};  ///< of a UD peer or a group
};

}  // namespace rnicsim::verbs
