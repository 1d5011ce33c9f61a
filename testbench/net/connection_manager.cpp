// The calls that wait for the peer. Each resends its own message, and changes its QP's state.
#include "testbench/net/connection_manager.h"

#include <algorithm>
#include <bit>
#include <mutex>

#include "model/protocol/headers.h"
#include "testbench/net/waiting.h"

namespace rnicsim::testbench::net {
namespace {

constexpr std::uint16_t kFirstEphemeralPort = 32768;
constexpr std::uint32_t kEphemeralPorts = 28232;

void require(bool condition, std::errc code, const char* complaint) {
  if (!condition) throw DriverError(code, complaint);
}

void require_usable(const Qp& qp, const ConnectOptions& options, std::size_t room) {
  const std::uint32_t mtu = options.attributes.mtu;
  require(qp.config().type == QpType::kRc && qp.state() <= QpState::kInit,
          std::errc::invalid_argument, "a connection needs an RC QP in RESET or INIT");
  require(std::has_single_bit(mtu) && mtu >= protocol::kMinPathMtu && mtu <= protocol::kMaxPathMtu,
          std::errc::invalid_argument, "the MTU must be 256, 512, 1024, 2048 or 4096");
  require(options.private_data.size() <= room, std::errc::message_size, "too much private data");
}

QpOffer offer_of(const Qp& qp) { return {qp.number(), qp.config().srq != nullptr}; }

}  // namespace

ConnectionManager::ConnectionManager(Platform& platform, Device& device, EthernetService& ethernet,
                                     const CmParams& params)
    : platform_(platform),
      device_(device),
      ethernet_(ethernet),
      params_(params),
      mailbox_(platform, device, QpType::kGsi, protocol::kUdHeaderBytes + kMadBytes),
      guid_(protocol::load_be64(&link_local_gid(device.address().mac)[8])),
      random_(guid_ + platform.now_ns()) {}

ConnectionManager::Handle ConnectionManager::connect(Qp& qp, const protocol::Gid& server,
                                                     std::uint16_t port,
                                                     const ConnectOptions& options) {
  require_usable(qp, options, private_bytes(CmKind::kReq) - IpCmHeader::kBytes);
  const QpAttributes& wanted = options.attributes;
  const std::optional<protocol::MacAddress> mac = ethernet_.resolve(server, wanted.source_index);

  std::unique_lock lock(platform_);
  if (!mac) {
    Handle unreachable = add_connection({{{}, server}});
    close(*unreachable, CmState::kUnreachable);
    return unreachable;
  }
  device_.modify_qp(qp, QpState::kInit, wanted);
  const auto source_port =
      static_cast<std::uint16_t>(kFirstEphemeralPort + random_() % kEphemeralPorts);
  Handle handle =
      request({{*mac, server}, service_id_of(port), source_port}, offer_of(qp), options);
  handle->qp_ = &qp;
  lock.unlock();

  await_answer(*handle);
  return handle;
}

void ConnectionManager::listen(std::uint16_t port) { listen_for(service_id_of(port), {}); }

void ConnectionManager::stop_listening(std::uint16_t port) {
  stop_listening_for(service_id_of(port));
}

ConnectionManager::Handle ConnectionManager::next_request(std::uint16_t port,
                                                          std::uint64_t timeout_ns) {
  require(listeners_.contains(service_id_of(port)), std::errc::invalid_argument,
          "the port has no listener");
  Handle request;
  wait_until(platform_, timeout_ns, [&] {
    const auto listener = listeners_.find(service_id_of(port));
    if (listener == listeners_.end() || mailbox_.stopped()) return true;
    std::deque<Handle>& waiting = listener->second.waiting;
    if (waiting.empty()) return false;
    request = waiting.front();
    waiting.pop_front();
    return true;
  });
  return request;
}

void ConnectionManager::accept(Connection& connection, Qp& qp, const ConnectOptions& options) {
  require_usable(qp, options, private_bytes(CmKind::kRep));
  std::unique_lock lock(platform_);
  if (connection.closed()) return;
  require(connection.state_ == CmState::kRequestReceived && !connection.datagram(),
          std::errc::already_connected, "only a request can be accepted");
  const CmMessage& request = connection.request_;
  if (protocol::mtu_bytes(request.mtu_code) > options.attributes.mtu) {
    refuse(connection, RejectReason::kInvalidMtu);
    return;
  }
  device_.modify_qp(qp, QpState::kInit, options.attributes);
  connection.qp_ = &qp;
  reply(connection, offer_of(qp), options);
  lock.unlock();

  await_answer(connection);
}

void ConnectionManager::reject(Connection& connection,
                               const std::vector<std::uint8_t>& private_data) {
  const CmKind kind = connection.datagram() ? CmKind::kSidrRep : CmKind::kRej;
  require(private_data.size() <= private_bytes(kind), std::errc::message_size,
          "too much private data");
  const std::lock_guard lock(platform_);
  if (connection.closed()) return;
  require(connection.state_ == CmState::kRequestReceived ||
              connection.state_ == CmState::kReplyReceived,
          std::errc::already_connected, "only a request or a reply can be rejected");
  refuse(connection, RejectReason::kConsumer, private_data);
}

void ConnectionManager::disconnect(Connection& connection) {
  std::unique_lock lock(platform_);
  if (connection.closed()) return;
  require(connection.state_ == CmState::kEstablished, std::errc::not_connected,
          "the connection is not established");
  start_disconnect(connection);
  lock.unlock();

  await_answer(connection);
}

bool ConnectionManager::wait_closed(const Connection& connection, std::uint64_t timeout_ns) {
  wait_until(platform_, timeout_ns, [&] { return connection.closed() || mailbox_.stopped(); });
  return connection.closed();
}

// Repeats the last message for as long as the connection stays in its state.
void ConnectionManager::await_answer(Connection& connection) {
  const CmState waiting = connection.state_;
  const auto answered = [&] { return connection.state_ != waiting || !connection.awaits_answer(); };
  while (!answered()) {
    const std::uint64_t due = connection.resend_at_ns_;
    wait_until(platform_, due - std::min(due, platform_.now_ns()),
               [&] { return answered() || mailbox_.stopped(); });
    const std::lock_guard lock(platform_);
    if (!answered()) on_silence(connection);
  }
}

}  // namespace rnicsim::testbench::net
