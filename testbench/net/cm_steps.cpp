// The steps of an exchange, none of which waits for the peer.
#include <algorithm>
#include <bit>
#include <mutex>
#include <utility>

#include "model/protocol/headers.h"
#include "testbench/net/connection_manager.h"

namespace rnicsim::testbench::net {
namespace {

constexpr std::uint16_t kPermissiveLid = 0xFFFF;

void require(bool condition, const char* complaint) {
  if (!condition) throw DriverError(std::errc::invalid_argument, complaint);
}

}  // namespace

void Connection::enter(CmState state) {
  state_ = state;
  resend_at_ns_ = Platform::kForever;
  patience_ns_ = 0;
  if (on_change) on_change();
}

// `peer` is the other end's REQ or REP.
void Connection::agree_with(const CmMessage& peer) {
  attributes_.destination = route_.destination;
  attributes_.source_index = route_.source_index;
  attributes_.priority = request_.path.service_level & 7U;
  attributes_.dscp = request_.path.traffic_class >> 2U;
  attributes_.hop_limit = request_.path.hop_limit;
  attributes_.flow_label = request_.path.flow_label;
  attributes_.mtu = protocol::mtu_bytes(request_.mtu_code);
  attributes_.ack_timeout = request_.path.ack_timeout;
  attributes_.retry_count = request_.retry_count;
  attributes_.destination_qp = peer.qpn;
  attributes_.send_psn = peer.psn;
  attributes_.rnr_retry = peer.rnr_retry;
  attributes_.max_reads_in = std::min(attributes_.max_reads_in, peer.initiator_depth);
  attributes_.max_reads_out = std::min(attributes_.max_reads_out, peer.responder_resources);
}

ConnectionManager::Handle ConnectionManager::request(const CmTarget& target, const QpOffer& qp,
                                                     const ConnectOptions& options) {
  const CmKind kind = target.datagram ? CmKind::kSidrReq : CmKind::kReq;
  require(options.private_data.size() <= private_bytes(kind) - IpCmHeader::kBytes,
          "too much private data");
  const QpAttributes& wanted = options.attributes;
  const auto port = static_cast<std::uint16_t>(target.service_id);
  const std::uint32_t flow_label = (31U * target.source_port + port) & 0xFFFFFU;  // as Linux's
  const std::lock_guard lock(platform_);
  Handle handle = add_connection({target.server, wanted.source_index, wanted.priority, wanted.dscp,
                                  wanted.hop_limit, flow_label});
  Connection& connection = *handle;
  connection.request_.transaction = connection.local_id_;
  CmMessage request = offer(connection, kind, qp, options);
  request.service_id = target.service_id;
  describe_path(request, connection);
  const std::vector<std::uint8_t> header =
      build_ip_cm_header({target.source_port, request.path.local_gid, target.server.gid});
  request.private_data.insert(request.private_data.begin(), header.begin(), header.end());
  connection.request_ = request;
  ask(connection, request, CmState::kRequestSent);
  return handle;
}

void ConnectionManager::describe_path(CmMessage& request, const Connection& connection) const {
  const QpAttributes& wanted = connection.attributes_;
  request.remote_timeout = request.local_timeout = params_.response_timeout;
  request.cm_retries = params_.retries;
  request.retry_count = wanted.retry_count;
  request.mtu_code = static_cast<std::uint8_t>(std::countr_zero(wanted.mtu / 128));
  request.pkey = protocol::kDefaultPkey;
  request.path = {
      .local_lid = kPermissiveLid,
      .remote_lid = kPermissiveLid,
      .local_gid = device_.addresses()[wanted.source_index].value_or(SourceAddress{}).gid,
      .remote_gid = connection.peer().gid,
      .flow_label = connection.route_.flow_label,
      .traffic_class = static_cast<std::uint8_t>(wanted.dscp << 2U),
      .hop_limit = wanted.hop_limit,
      .service_level = wanted.priority,
      .ack_timeout = wanted.ack_timeout};
}

void ConnectionManager::listen_for(std::uint64_t service_id,
                                   std::function<void(const Handle&)> on_request) {
  if (!listeners_.try_emplace(service_id, Listener{std::move(on_request)}).second) {
    throw DriverError(std::errc::address_in_use, "the port has a listener already");
  }
}

void ConnectionManager::stop_listening_for(std::uint64_t service_id) {
  const auto listener = listeners_.extract(service_id);
  if (listener.empty()) return;
  for (const Handle& waiting : listener.mapped().waiting) reject(*waiting);
}

void ConnectionManager::reply(Connection& connection, const QpOffer& qp,
                              const ConnectOptions& options) {
  const CmKind kind = connection.datagram() ? CmKind::kSidrRep : CmKind::kRep;
  require(options.private_data.size() <= private_bytes(kind), "too much private data");
  const std::lock_guard lock(platform_);
  require(connection.state_ == CmState::kRequestReceived, "only a request can be accepted");
  CmMessage reply = offer(connection, kind, qp, options);
  if (connection.datagram()) {
    send(connection, reply);
    return close(connection, CmState::kResolved);
  }
  connection.agree_with(connection.request_);
  if (connection.qp_ != nullptr) start_qp(connection);
  reply.responder_resources = connection.attributes_.max_reads_in;
  reply.initiator_depth = connection.attributes_.max_reads_out;
  ask(connection, reply, CmState::kReplySent);
}

void ConnectionManager::establish(Connection& connection) {
  const std::lock_guard lock(platform_);
  if (connection.state_ == CmState::kReplyReceived) {
    send(connection, message_for(connection, CmKind::kRtu));
  } else {
    require(connection.state_ == CmState::kReplySent, "no reply has been sent or received");
  }
  connection.enter(CmState::kEstablished);
}

void ConnectionManager::start_disconnect(Connection& connection) {
  const std::lock_guard lock(platform_);
  if (connection.state_ >= CmState::kDisconnecting) return;
  require(connection.state_ == CmState::kEstablished || connection.state_ == CmState::kReplySent,
          "the connection is not established");
  if (connection.qp_ != nullptr) device_.modify_qp(*connection.qp_, QpState::kError);
  CmMessage request = message_for(connection, CmKind::kDreq);
  request.transaction = 1ULL << 32U | connection.local_id_;
  request.qpn = connection.attributes_.destination_qp;
  ask(connection, request, CmState::kDisconnecting);
}

void ConnectionManager::abandon(Connection& connection) {
  connection.on_change = nullptr;
  const std::lock_guard lock(platform_);
  if (connection.state_ >= CmState::kEstablished) return start_disconnect(connection);
  const bool asking = connection.state_ == CmState::kRequestSent;
  refuse(connection, asking ? RejectReason::kTimeout : RejectReason::kConsumer);
}

std::uint64_t ConnectionManager::resend_overdue() {
  const std::lock_guard lock(platform_);
  std::uint64_t next = Platform::kForever;
  for (const auto& [id, connection] : connections_) {
    if (connection->qp_ != nullptr) continue;  // the call that waits for it resends
    if (connection->resend_at_ns_ <= platform_.now_ns()) on_silence(*connection);
    next = std::min(next, connection->resend_at_ns_);
  }
  return next;
}

ConnectionManager::Handle ConnectionManager::add_connection(const AhAttributes& route) {
  const std::uint64_t now = platform_.now_ns();
  std::erase_if(connections_,
                [now](const auto& entry) { return entry.second->forget_at_ns_ <= now; });
  Handle connection = std::make_shared<Connection>();
  connection->route_ = route;
  while (connection->local_id_ == 0 || connections_.contains(connection->local_id_)) {
    connection->local_id_ = random_();
  }
  connection->attributes_.receive_psn = random_() & protocol::kMask24;
  return connections_[connection->local_id_] = connection;
}

CmMessage ConnectionManager::message_for(const Connection& connection, CmKind kind) const {
  return {.kind = kind,
          .transaction = connection.request_.transaction,
          .local_id = connection.local_id_,
          .remote_id = connection.remote_id_,
          .guid = guid_,
          .service_id = connection.request_.service_id};
}

// What a REQ and a REP both say of their QP.
CmMessage ConnectionManager::offer(Connection& connection, CmKind kind, const QpOffer& qp,
                                   const ConnectOptions& options) {
  CmMessage message = message_for(connection, kind);
  message.qpn = connection.qpn_ = qp.qpn;
  message.qkey = qp.qkey;
  message.psn = connection.attributes_.receive_psn;
  message.responder_resources = options.attributes.max_reads_in;
  message.initiator_depth = options.attributes.max_reads_out;
  message.rnr_retry = options.attributes.rnr_retry;
  message.srq = qp.srq;
  message.private_data = options.private_data;
  connection.attributes_ = options.attributes;
  connection.attributes_.receive_psn = message.psn;
  return message;
}

void ConnectionManager::start_qp(Connection& connection) {
  device_.modify_qp(*connection.qp_, QpState::kRtr, connection.attributes_);
  device_.modify_qp(*connection.qp_, QpState::kRts, connection.attributes_);
}

void ConnectionManager::send(const AhAttributes& route, const CmMessage& message) {
  const Ah ah = device_.create_ah(route);
  mailbox_.send(build_cm_message(message), &ah);
}

void ConnectionManager::send(Connection& connection, const CmMessage& message) {
  connection.last_sent_ = message;
  send(connection.route_, message);
}

// Sends a message that is repeated until the connection leaves the state `waiting`.
void ConnectionManager::ask(Connection& connection, const CmMessage& message, CmState waiting) {
  const bool replies = waiting == CmState::kReplySent;
  connection.timeout_ = replies ? connection.request_.local_timeout : params_.response_timeout;
  connection.resends_left_ = replies ? connection.request_.cm_retries : params_.retries;
  connection.enter(waiting);
  send(connection, message);
  connection.resend_at_ns_ = platform_.now_ns() + cm_timeout_ns(connection.timeout_);
}

void ConnectionManager::on_silence(Connection& connection) {
  if (connection.patience_ns_ != 0) {
    connection.resend_at_ns_ = platform_.now_ns() + std::exchange(connection.patience_ns_, 0);
  } else if (connection.resends_left_ != 0 && !mailbox_.stopped()) {
    --connection.resends_left_;
    send(connection.route_, connection.last_sent_);
    connection.resend_at_ns_ = platform_.now_ns() + cm_timeout_ns(connection.timeout_);
  } else if (connection.state_ == CmState::kDisconnecting) {
    close(connection, CmState::kDisconnected);
  } else {
    refuse(connection, RejectReason::kTimeout);
  }
}

void ConnectionManager::refuse(Connection& connection, RejectReason reason,
                               const std::vector<std::uint8_t>& private_data) {
  const bool datagram = connection.datagram();
  CmMessage rejection = message_for(connection, datagram ? CmKind::kSidrRep : CmKind::kRej);
  rejection.reason = connection.reason_ = reason;
  rejection.status = SidrStatus::kRejected;
  rejection.private_data = private_data;
  if (connection.state_ == CmState::kReplyReceived) rejection.subject = CmSubject::kRep;
  if (reason == RejectReason::kTimeout) {
    // The peer's ID may never have come, so it looks the connection up by our GUID.
    rejection.subject = CmSubject::kOther;
    rejection.reject_info_bytes = sizeof guid_;
    protocol::store_be64(rejection.reject_info.data(), guid_);
  }
  if (connection.passive_ || !datagram) send(connection, rejection);
  close(connection, reason == RejectReason::kTimeout ? CmState::kTimedOut : CmState::kRejected);
}

// The record stays for as long as the peer may repeat itself. A SIDR REQ does not say how long.
void ConnectionManager::close(Connection& connection, CmState state) {
  Qp* qp = std::exchange(connection.qp_, nullptr);
  if (qp != nullptr && qp->state() > QpState::kInit) device_.modify_qp(*qp, QpState::kError);
  const CmMessage& request = connection.request_;
  const std::uint64_t memory_ns =
      connection.datagram() ? (params_.retries + 1U) * cm_timeout_ns(params_.response_timeout)
                            : (request.cm_retries + 1U) * cm_timeout_ns(request.remote_timeout);
  connection.forget_at_ns_ = platform_.now_ns() + memory_ns;
  connection.enter(state);
}

}  // namespace rnicsim::testbench::net
