// What librdmacm asks of the kernel. It changes the states of QPs itself.
#include <mutex>

#include "testbench/verbs/call.h"
#include "testbench/verbs/cm_id.h"

namespace rnicsim::verbs {
namespace {

using Stage = CmId::Stage;
using testbench::net::CmState;

// Both as in Linux.
constexpr std::uint8_t kAckTimeout = 19;
constexpr std::uint8_t kMinRnrTimer = 0;
constexpr std::uint8_t kMaxRetries = 7;
constexpr std::uint8_t kMaxTimeout = 31;

std::int64_t create_channel(Call& call) {
  const auto channel = std::make_shared<CmChannel>();
  channel->events.open(call.process, call.take<Target>().value);
  call.kernel.manager();
  return call.objects.add(channel);
}

std::int64_t create_id(Call& call) {
  const auto [channel, space] = call.take<Target>();
  require(space == RDMA_PS_TCP || space == RDMA_PS_UDP || space == RDMA_PS_IPOIB,
          space == RDMA_PS_IB ? EOPNOTSUPP : EINVAL);
  return call.objects.add(std::make_shared<CmId>(
      call.objects, *call.objects.find<CmChannel>(channel), static_cast<std::uint16_t>(space)));
}

void set_option(CmId& id, const CmOption& option) {
  if (option.name == RDMA_OPTION_ID_TOS) {
    id.route.traffic_class = static_cast<std::uint8_t>(option.value);
  } else if (option.name == RDMA_OPTION_ID_REUSEADDR) {
    id.reuse_address = option.value != 0;
  } else if (option.name == RDMA_OPTION_ID_ACK_TIMEOUT) {
    require(!id.datagram() && option.value <= kMaxTimeout);
    id.ack_timeout = static_cast<std::uint8_t>(option.value);
  } else {
    // The port has addresses of one family only.
    require(option.name == RDMA_OPTION_ID_AFONLY, ENOSYS);
  }
}

void join(Kernel& kernel, CmId& id, const Endpoint& group) {
  require(id.datagram() && id.route.source != Gid{});
  const bool ipv4 = protocol::is_ipv4(group.address);
  require(ipv4 ? group.address[12] >> 4U == 0xE : group.address[0] == 0xFF);
  CmEvent joined = id.event(RDMA_CM_EVENT_MULTICAST_JOIN);
  joined.offer = {.qpn = testbench::kMulticastQpn, .qkey = RDMA_UDP_QKEY};
  joined.ah = ah_attributes_of(id.path_to(kernel.resolve(group.address)));
  id.channel->events.push(joined);
}

std::uint32_t attribute_mask(const CmId& id, std::uint32_t state) {
  constexpr std::uint32_t kInit = IBV_QP_PKEY_INDEX | IBV_QP_PORT;
  if (state == IBV_QPS_INIT) return kInit | (id.datagram() ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
  require(state == IBV_QPS_RTR || state == IBV_QPS_RTS);
  if (id.datagram()) return state == IBV_QPS_RTS ? IBV_QP_SQ_PSN : 0;
  require(id.connection && id.connection->state() != CmState::kRequestSent &&
          !id.connection->closed());
  if (state == IBV_QPS_RTR) {
    return IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
           IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  }
  return IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
         IBV_QP_MAX_QP_RD_ATOMIC;
}

QpChange qp_change(const CmId& id, std::uint32_t state) {
  require(id.route.source != Gid{});
  const std::uint32_t mask = IBV_QP_STATE | attribute_mask(id, state);
  testbench::QpAttributes attributes{.access = 0};
  if (id.connection) {
    attributes = id.connection->attributes();
    attributes.access = testbench::kAccessRemoteWrite;
    if (attributes.max_reads_in != 0) {
      attributes.access |= testbench::kAccessRemoteRead | testbench::kAccessRemoteAtomic;
    }
  }
  attributes.state = static_cast<testbench::QpState>(state);
  attributes.qkey = RDMA_UDP_QKEY;
  attributes.min_rnr_timer = kMinRnrTimer;
  attributes.ack_timeout = id.ack_timeout.value_or(attributes.ack_timeout);
  return {.mask = mask, .attributes = qp_attributes_of(attributes)};
}

testbench::net::ConnectOptions options_of(const CmId& id, const CmOffer& offer) {
  require(offer.responder_resources <= kMaxReads && offer.initiator_depth <= kMaxReads);
  const testbench::AhAttributes path = id.path_to(id.peer);
  return {{.max_reads_in = offer.responder_resources,
           .priority = path.priority,
           .dscp = path.dscp,
           .max_reads_out = offer.initiator_depth,
           .ack_timeout = id.ack_timeout.value_or(kAckTimeout),
           .retry_count = std::min(offer.retry_count, kMaxRetries),
           .rnr_retry = std::min(offer.rnr_retry, kMaxRetries)},
          {offer.private_data.begin(), offer.private_data.begin() + offer.private_bytes}};
}

/// The calls that send a message. Nothing arrives for the connection in the middle of one.
void converse(Call& call, CmId& id, const CmOffer& offer) {
  testbench::net::ConnectionManager& manager = call.kernel.manager();
  const std::lock_guard lock(call.kernel.platform());
  const testbench::net::ConnectOptions options = options_of(id, offer);
  const testbench::net::QpOffer qp{offer.qpn, offer.srq != 0, id.datagram() ? RDMA_UDP_QKEY : 0U};
  require(id.stage == Stage::kRouted && (call.op == Op::kCmConnect) == (id.connection == nullptr));
  if (call.op == Op::kCmConnect) {
    const std::uint64_t service = protocol::service_id_of(id.route.remote.port, id.space);
    id.follow(manager.request({id.peer, service, id.route.local.port, id.datagram()}, qp, options));
  } else if (call.op == Op::kCmAccept) {
    manager.reply(*id.connection, qp, options);
  } else if (call.op == Op::kCmReject) {
    const CmState state = id.connection->state();
    const auto kind = id.datagram() ? protocol::CmKind::kSidrRep : protocol::CmKind::kRej;
    require((state == CmState::kRequestReceived || state == CmState::kReplyReceived) &&
            offer.private_bytes <= protocol::private_bytes(kind));
    id.connection->on_change = nullptr;
    manager.reject(*id.connection, options.private_data);
  } else if (call.op == Op::kCmEstablish) {
    require(id.connection->state() != CmState::kEstablished, EISCONN);
    manager.establish(*id.connection);
  } else {
    require(!id.datagram());
    manager.start_disconnect(*id.connection);
  }
  call.kernel.check_timers();
}

/// Each of these requests starts with the identifier's handle.
std::int64_t serve_id(Call& call) {
  const auto id = call.objects.find<CmId>(Call(call).take<Handle>());
  switch (call.op) {
    case Op::kCmMigrate:
      id->move_to(*call.objects.find<CmChannel>(call.take<Target>().value));
      return 0;
    case Op::kCmSetOption:
      set_option(*id, call.take<CmOption>());
      return 0;
    case Op::kCmBind:
      id->bind(call.kernel, call.take<CmAddress>().endpoint);
      return call.give(id->route);
    case Op::kCmListen:
      id->listen(call.kernel);
      return call.give(id->route);
    case Op::kCmResolveAddress: {
      const auto wanted = call.take<CmAddress>();
      id->resolve_address(call.kernel, wanted.endpoint, wanted.timeout_ms);
      return 0;
    }
    case Op::kCmResolveRoute:
      require(id->stage == Stage::kResolved);
      id->stage = Stage::kRouted;
      id->channel->events.push(id->event(RDMA_CM_EVENT_ROUTE_RESOLVED));
      return 0;
    case Op::kCmJoin:
      join(call.kernel, *id, call.take<CmAddress>().endpoint);
      return 0;
    case Op::kCmQpAttributes:
      return call.give(qp_change(*id, call.take<Target>().value));
    case Op::kCmConnect:
    case Op::kCmAccept:
    case Op::kCmReject:
      converse(call, *id, call.take<CmOffer>());
      return 0;
    case Op::kCmEstablish:
    case Op::kCmDisconnect:
      converse(call, *id, {});
      return 0;
    default:
      return -ENOSYS;
  }
}

}  // namespace

std::int64_t serve_cm(Call& call) {
  switch (call.op) {
    case Op::kCmCreateChannel:
      return create_channel(call);
    case Op::kCmTakeEvent:
      return call.give(call.take_object<CmChannel>()->events.pop());
    case Op::kCmCreateId:
      return create_id(call);
    default:
      return serve_id(call);
  }
}

}  // namespace rnicsim::verbs
