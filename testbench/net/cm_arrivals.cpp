// The connection manager's thread: what each message does in each state.
#include <algorithm>
#include <mutex>

#include "testbench/net/connection_manager.h"

namespace rnicsim::testbench::net {
namespace {

using protocol::kUdHeaderBytes;

CmMessage answer_to(const CmMessage& message, CmKind kind) {
  return {.kind = kind,
          .transaction = message.transaction,
          .local_id = message.remote_id,
          .remote_id = message.local_id};
}

RejectReason fault_in(const CmMessage& request) {
  if (request.kind == CmKind::kReq) {
    if (request.transport != 0) return RejectReason::kInvalidTransport;
    if (request.mtu_code < 1 || request.mtu_code > 5) return RejectReason::kInvalidMtu;
  }
  if (!parse_ip_cm_header(request.private_data)) return RejectReason::kUnsupported;
  return RejectReason::kNone;
}

}  // namespace

void ConnectionManager::run() {
  while (const std::optional<Mailbox::Letter> letter = mailbox_.receive()) {
    const std::optional<CmMessage> message =
        parse_cm_message(protocol::Bytes(letter->bytes).subspan(kUdHeaderBytes));
    if (!message) continue;
    const std::optional<AhAttributes> route = route_back(*letter);
    if (!route) continue;
    const std::lock_guard lock(platform_);
    if (Connection* connection = find(*route, *message)) {
      on_message(*connection, *message);
    } else {
      on_stranger(*route, *message);
    }
  }
}

// A completion has no MAC address, so the sender's is resolved from the network header.
std::optional<AhAttributes> ConnectionManager::route_back(const Mailbox::Letter& letter) {
  const std::uint8_t* header = letter.bytes.data();
  protocol::Gid peer{};
  protocol::Gid own{};
  if (letter.completion.network == protocol::NetworkHeader::Ipv4) {
    peer = protocol::ipv4_gid(protocol::load_be32(header + 32));
    own = protocol::ipv4_gid(protocol::load_be32(header + 36));
  } else {
    std::copy_n(header + 8, peer.size(), peer.begin());
    std::copy_n(header + 24, own.size(), own.begin());
  }
  const bool roce_v1 = letter.completion.network == protocol::NetworkHeader::Grh;
  const auto table = device_.addresses();
  const auto entry = std::ranges::find_if(table, [&](const std::optional<SourceAddress>& source) {
    return source && source->gid == own && source->roce_v1 == roce_v1;
  });
  if (entry == table.end() || protocol::is_ipv4(peer) != protocol::is_ipv4(own)) return {};
  const auto index = static_cast<std::uint8_t>(entry - table.begin());
  const std::optional<protocol::MacAddress> mac = ethernet_.resolve(peer, index);
  if (!mac) return {};
  return AhAttributes{{*mac, peer}, index};
}

Connection* ConnectionManager::find(const AhAttributes& route, const CmMessage& message) const {
  // A REQ does not know our ID, nor does the REJ of a client that has given up.
  const bool knows_our_id = message.remote_id != 0;
  for (const auto& [id, connection] : connections_) {
    const bool same_peer_id = connection->remote_id_ == message.local_id;
    const bool matches =
        knows_our_id ? id == message.remote_id && (same_peer_id || connection->remote_id_ == 0)
                     : connection->passive_ && same_peer_id;
    if (matches && connection->peer().gid == route.destination.gid) return connection.get();
  }
  return nullptr;
}

void ConnectionManager::on_stranger(const AhAttributes& route, const CmMessage& message) {
  if (message.kind == CmKind::kReq || message.kind == CmKind::kSidrReq)
    on_new_request(route, message);
  if (message.kind == CmKind::kDreq) send(route, answer_to(message, CmKind::kDrep));
}

void ConnectionManager::on_new_request(const AhAttributes& route, const CmMessage& request) {
  const auto listener = listeners_.find(request.service_id);
  const bool datagram = request.kind == CmKind::kSidrReq;
  CmMessage rejection = answer_to(request, datagram ? CmKind::kSidrRep : CmKind::kRej);
  rejection.service_id = request.service_id;
  rejection.status = SidrStatus::kNoService;
  rejection.reason =
      listener == listeners_.end() ? RejectReason::kInvalidServiceId : fault_in(request);
  if (rejection.reason == RejectReason::kNone &&
      listener->second.waiting.size() >= params_.backlog) {
    rejection.reason = RejectReason::kConsumer;
  }
  if (rejection.reason != RejectReason::kNone) {
    send(route, rejection);
    return;
  }
  const Handle connection = add_connection(route);
  connection->state_ = CmState::kRequestReceived;
  connection->passive_ = true;
  connection->remote_id_ = request.local_id;
  connection->request_ = request;
  connection->private_data_.assign(request.private_data.begin() + IpCmHeader::kBytes,
                                   request.private_data.end());
  if (!datagram) connection->agree_with(request);
  if (listener->second.on_request) return listener->second.on_request(connection);
  listener->second.waiting.push_back(connection);
}

void ConnectionManager::on_message(Connection& connection, const CmMessage& message) {
  const CmState state = connection.state_;
  if (connection.datagram() != (message.kind >= CmKind::kSidrReq)) return;
  switch (message.kind) {
    case CmKind::kReq:
      on_repeated_request(connection);
      break;
    case CmKind::kSidrReq:
      if (connection.closed()) send(connection.route_, connection.last_sent_);
      break;
    case CmKind::kSidrRep:
      if (state == CmState::kRequestSent) on_resolution(connection, message);
      break;
    case CmKind::kMra:
      if ((state == CmState::kRequestSent && message.subject == CmSubject::kReq) ||
          (state == CmState::kReplySent && message.subject == CmSubject::kRep)) {
        connection.patience_ns_ = cm_timeout_ns(message.service_timeout);
      }
      break;
    case CmKind::kRej:
      if (connection.closed()) break;
      connection.reason_ = message.reason;
      connection.private_data_ = message.private_data;
      close(connection, CmState::kRejected);
      break;
    case CmKind::kRep:
      if (!connection.passive_) on_reply(connection, message);
      break;
    case CmKind::kRtu:
      if (state == CmState::kReplySent) connection.enter(CmState::kEstablished);
      break;
    case CmKind::kDreq:
      on_disconnect_request(connection, message);
      break;
    case CmKind::kDrep:
      if (state == CmState::kDisconnecting) close(connection, CmState::kDisconnected);
      break;
  }
}

void ConnectionManager::on_repeated_request(Connection& connection) {
  if (connection.state_ == CmState::kRequestReceived) {
    CmMessage patience = message_for(connection, CmKind::kMra);
    patience.service_timeout = params_.mra_timeout;
    send(connection.route_, patience);
  } else if (connection.state_ == CmState::kReplySent ||
             connection.last_sent_.kind == CmKind::kRej) {
    send(connection.route_, connection.last_sent_);
  } else if (connection.closed()) {
    CmMessage rejection = message_for(connection, CmKind::kRej);
    rejection.reason = RejectReason::kStaleConnection;
    send(connection.route_, rejection);
  }
}

void ConnectionManager::on_reply(Connection& connection, const CmMessage& reply) {
  if (connection.state_ == CmState::kRequestSent) {
    connection.remote_id_ = reply.local_id;
    connection.private_data_ = reply.private_data;
    connection.reply_ = reply;
    connection.agree_with(reply);
    if (connection.qp_ == nullptr) return connection.enter(CmState::kReplyReceived);
    start_qp(connection);
    send(connection, message_for(connection, CmKind::kRtu));
    connection.enter(CmState::kEstablished);
  } else if (connection.state_ == CmState::kEstablished ||
             connection.state_ == CmState::kTimedOut) {
    send(connection.route_, connection.last_sent_);  // the RTU or the REJ was lost
  }
}

void ConnectionManager::on_resolution(Connection& connection, const CmMessage& reply) {
  connection.reply_ = reply;
  connection.private_data_ = reply.private_data;
  if (reply.status == SidrStatus::kFound) return close(connection, CmState::kResolved);
  const bool nobody = reply.status == SidrStatus::kNoService;
  connection.reason_ = nobody ? RejectReason::kInvalidServiceId : RejectReason::kConsumer;
  close(connection, CmState::kRejected);
}

void ConnectionManager::on_disconnect_request(Connection& connection, const CmMessage& request) {
  if (!connection.closed()) {
    if (connection.state_ < CmState::kReplySent || request.qpn != connection.qpn_) return;
    close(connection, CmState::kDisconnected);
  }
  send(connection.route_, answer_to(request, CmKind::kDrep));
}

}  // namespace rnicsim::testbench::net
