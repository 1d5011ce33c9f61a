// From the connection manager's states to a program's events.
#include "testbench/verbs/cm_id.h"

#include "testbench/verbs/call.h"

namespace rnicsim::verbs {
namespace {

using testbench::net::CmState;
using testbench::net::Connection;

Endpoint endpoint_of(const Gid& address, std::uint16_t port) {
  return {address, port,
          static_cast<std::uint16_t>(protocol::is_ipv4(address) ? AF_INET : AF_INET6)};
}

/// What the peer may ask for is what we must be able to answer, and the other way round.
CmOffer offer_of(const Connection& connection) {
  const protocol::CmMessage& peer = connection.peer_offer();
  CmOffer offer{.qpn = peer.qpn,
                .qkey = peer.qkey,
                .responder_resources = peer.initiator_depth,
                .initiator_depth = peer.responder_resources,
                .retry_count = peer.retry_count,
                .rnr_retry = peer.rnr_retry,
                .srq = static_cast<std::uint8_t>(peer.srq),
                .private_bytes = static_cast<std::uint8_t>(connection.private_data().size())};
  std::ranges::copy(connection.private_data(), offer.private_data.begin());
  return offer;
}

}  // namespace

CmId::CmId(Objects& its_owner, CmChannel& its_channel, std::uint16_t its_space)
    : Object(Rank::kId), owner(its_owner), channel(&its_channel), space(its_space) {
  ++channel->users;
}

testbench::AhAttributes CmId::path_to(const testbench::PortAddress& destination) const {
  return {.destination = destination,
          .priority = static_cast<std::uint8_t>(route.traffic_class >> 5U),
          .dscp = static_cast<std::uint8_t>(route.traffic_class >> 2U)};
}

void CmId::on_request(Kernel& kernel, const testbench::net::ConnectionManager::Handle& request) {
  const protocol::IpCmHeader header = protocol::parse_ip_cm_header(request->request().private_data)
                                          .value_or(protocol::IpCmHeader{});
  const auto id = std::make_shared<CmId>(owner, *channel, space);
  owner.add(id);
  id->stage = Stage::kRouted;
  id->peer = request->peer();
  id->ack_timeout = ack_timeout;
  id->route = {endpoint_of(header.destination, route.local.port),
               endpoint_of(header.source, header.source_port), kernel.address().gid, id->peer.gid,
               request->request().path.traffic_class};
  id->follow(request);
  CmEvent arrival = id->event(RDMA_CM_EVENT_CONNECT_REQUEST);
  arrival.listener = handle;
  arrival.offer = offer_of(*request);
  channel->events.push(arrival);
}

void CmId::follow(const testbench::net::ConnectionManager::Handle& its_connection) {
  connection = its_connection;
  connection->on_change = [this] { on_change(); };
}

void CmId::on_change() {
  const bool passive = connection->passive();
  const auto reason = static_cast<int>(connection->reject_reason());
  CmEvent news;
  switch (connection->state()) {
    case CmState::kReplyReceived:
      news = event(RDMA_CM_EVENT_CONNECT_RESPONSE);
      news.offer = offer_of(*connection);
      break;
    case CmState::kEstablished:
      if (!passive) return;
      news = event(RDMA_CM_EVENT_ESTABLISHED);
      break;
    case CmState::kResolved:
      if (passive) return;
      news = event(RDMA_CM_EVENT_ESTABLISHED);
      news.offer = offer_of(*connection);
      news.ah = ah_attributes_of(path_to(peer));
      break;
    case CmState::kRejected:
      news = datagram() ? event(RDMA_CM_EVENT_UNREACHABLE,
                                static_cast<int>(connection->peer_offer().status))
                        : event(RDMA_CM_EVENT_REJECTED, reason);
      news.offer = offer_of(*connection);
      break;
    case CmState::kTimedOut:
      news = event(RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
      break;
    case CmState::kDisconnected:
      news = event(RDMA_CM_EVENT_DISCONNECTED);
      break;
    default:
      return;
  }
  channel->events.push(news);
}

// Requests that the program has not seen yet move with their listener.
void CmId::move_to(CmChannel& other) {
  const auto moves = [this](const CmEvent& one) {
    return one.id == handle || one.listener == handle;
  };
  std::vector<CmId*> ids{this};
  for (const CmEvent& waiting : channel->events.withdraw(moves)) {
    other.events.push(waiting);
    const auto request = waiting.id == handle ? nullptr : owner.look_for<CmId>(waiting.id);
    if (request) ids.push_back(request.get());
  }
  for (CmId* id : ids) {
    const auto own = [id](const CmEvent& one) { return one.id == id->handle; };
    for (const CmEvent& waiting : id->channel->events.withdraw(own)) other.events.push(waiting);
    --id->channel->users;
    id->channel = &other;
    ++other.users;
  }
}

void CmId::release(Kernel& kernel) {
  unbind(kernel);
  if (connection) {
    kernel.manager().abandon(*connection);
    kernel.check_timers();
  }
  const auto mine = [this](const CmEvent& one) {
    return one.id == handle || one.listener == handle;
  };
  for (const CmEvent& unseen : channel->events.withdraw(mine)) {
    if (unseen.id != handle && owner.look_for<CmId>(unseen.id)) owner.destroy(unseen.id);
  }
  --channel->users;
}

}  // namespace rnicsim::verbs
