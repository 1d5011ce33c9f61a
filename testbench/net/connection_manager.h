#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <vector>

#include "testbench/net/cm_message.h"
#include "testbench/net/ethernet_service.h"
#include "testbench/net/mailbox.h"

namespace rnicsim::testbench::net {

/// The defaults are Linux's. Time-outs are exponents for cm_timeout_ns().
struct CmParams {
  std::uint8_t response_timeout = 20;
  std::uint8_t retries = 15;
  std::uint8_t mra_timeout = 24;  ///< how long a peer is asked to wait for a slow application
  std::uint32_t backlog = 1024;   ///< requests that may wait at a port
};

struct ConnectOptions {
  /// The manager sets the destination, the PSNs and the flow label, and lowers the read limits to
  /// the peer's. `rnr_retry` is for the peer to use. accept() takes the path, the ACK timeout and
  /// the retry count from the request, and `mtu` as the largest that it allows.
  QpAttributes attributes;
  /// Up to 56 bytes for connect(), and 196 for accept().
  std::vector<std::uint8_t> private_data;
};

/// What the peer is told of a QP whose state the caller changes itself.
struct QpOffer {
  std::uint32_t qpn = 0;
  bool srq = false;
  std::uint32_t qkey = 0;  ///< of a UD QP
};

/// Whom a request is for.
struct CmTarget {
  PortAddress server;
  std::uint64_t service_id = 0;
  std::uint16_t source_port = 0;
  bool datagram = false;  ///< only the number of a UD QP is asked for (SIDR)
};

enum class CmState : std::uint8_t {
  kRequestSent,
  kRequestReceived,
  kReplySent,
  kReplyReceived,  ///< only after request(), until establish()
  kEstablished,
  kDisconnecting,
  // The rest are final.
  kDisconnected,
  kRejected,     ///< by either end
  kTimedOut,     ///< or the manager was stopped
  kUnreachable,  ///< no neighbour has the address
  kResolved,     ///< a UD QP was asked for, and named
};

/// One end of a connection. Its QP must exist until the state is final.
class Connection {
 public:
  [[nodiscard]] CmState state() const { return state_; }
  [[nodiscard]] bool closed() const { return state_ >= CmState::kDisconnected; }
  [[nodiscard]] const PortAddress& peer() const { return route_.destination; }
  [[nodiscard]] RejectReason reject_reason() const { return reason_; }
  /// Of the peer's REQ, REP or REJ, padded with zeros.
  [[nodiscard]] const std::vector<std::uint8_t>& private_data() const { return private_data_; }
  /// The REQ or SIDR REQ, whichever end sent it.
  [[nodiscard]] const CmMessage& request() const { return request_; }
  /// The peer's REQ or REP.
  [[nodiscard]] const CmMessage& peer_offer() const { return passive_ ? request_ : reply_; }
  /// What this end's QP needs for RTR and RTS, once the peer's REQ or REP has come.
  [[nodiscard]] const QpAttributes& attributes() const { return attributes_; }
  [[nodiscard]] bool passive() const { return passive_; }

  /// Called after each change of state, by the thread that made it.
  std::function<void()> on_change;

 private:
  friend class ConnectionManager;

  [[nodiscard]] bool datagram() const { return request_.kind == CmKind::kSidrReq; }
  [[nodiscard]] bool awaits_answer() const { return resend_at_ns_ != Platform::kForever; }
  void enter(CmState state);
  void agree_with(const CmMessage& peer);

  CmState state_ = CmState::kRequestSent;
  RejectReason reason_ = RejectReason::kNone;
  std::vector<std::uint8_t> private_data_;
  AhAttributes route_;
  bool passive_ = false;
  std::uint32_t local_id_ = 0;
  std::uint32_t remote_id_ = 0;
  CmMessage request_;
  CmMessage reply_;
  CmMessage last_sent_;
  Qp* qp_ = nullptr;  // null if the caller changes its state
  std::uint32_t qpn_ = 0;
  QpAttributes attributes_;
  std::uint64_t resend_at_ns_ = Platform::kForever;
  std::uint8_t timeout_ = 0;
  std::uint8_t resends_left_ = 0;
  std::uint64_t patience_ns_ = 0;  // what an MRA has asked for
  std::uint64_t forget_at_ns_ = Platform::kForever;
};

/// Connects RC QPs through QP 1, as RDMA CM does. Calls block until their exchange is over, and
/// throw DriverError if they do not suit the connection's state. See docs/net.md.
class ConnectionManager {
 public:
  using Handle = std::shared_ptr<Connection>;

  ConnectionManager(Platform& platform, Device& device, EthernetService& ethernet,
                    const CmParams& params = {});

  /// The body of a thread of its own, which returns after stop().
  void run();
  /// Calls that are waiting give up. Connected QPs stay as they are.
  void stop() { mailbox_.stop(); }

  /// `qp` is in RESET, or in INIT with its first receives. Once established it is in RTS.
  Handle connect(Qp& qp, const protocol::Gid& server, std::uint16_t port,
                 const ConnectOptions& options = {});

  /// On every address of the port.
  void listen(std::uint16_t port);
  /// Rejects the requests that are still waiting.
  void stop_listening(std::uint16_t port);
  /// Null if none has come in time. Either accept or reject it.
  Handle next_request(std::uint16_t port, std::uint64_t timeout_ns);
  /// Both do nothing if the peer has given up meanwhile.
  void accept(Connection& connection, Qp& qp, const ConnectOptions& options = {});
  void reject(Connection& connection, const std::vector<std::uint8_t>& private_data = {});

  /// Moves both QPs to ERROR. It does nothing to a connection that is closed.
  void disconnect(Connection& connection);
  /// False if the connection is still open after that time.
  bool wait_closed(const Connection& connection, std::uint64_t timeout_ns);

  // For a caller that changes its QPs' states itself, as librdmacm does: cm_steps.cpp. These do not
  // wait for the peer. Connection::on_change tells of its answer, and some thread must call
  // resend_overdue() after each of them, and then when it says.

  Handle request(const CmTarget& target, const QpOffer& qp, const ConnectOptions& options);
  void listen_for(std::uint64_t service_id, std::function<void(const Handle&)> on_request);
  void stop_listening_for(std::uint64_t service_id);
  void reply(Connection& connection, const QpOffer& qp, const ConnectOptions& options);
  /// The client sends its RTU; a server that has had data stops waiting for it.
  void establish(Connection& connection);
  void start_disconnect(Connection& connection);
  /// Ends the connection in the way that suits its state.
  void abandon(Connection& connection);
  /// Returns when it is next due, or Platform::kForever.
  std::uint64_t resend_overdue();

 private:
  struct Listener {
    std::function<void(const Handle&)> on_request;  // without it, requests wait
    std::deque<Handle> waiting;
  };

  Handle add_connection(const AhAttributes& route);
  [[nodiscard]] CmMessage message_for(const Connection& connection, CmKind kind) const;
  CmMessage offer(Connection& connection, CmKind kind, const QpOffer& qp,
                  const ConnectOptions& options);
  void describe_path(CmMessage& request, const Connection& connection) const;
  void start_qp(Connection& connection);
  void send(const AhAttributes& route, const CmMessage& message);
  void send(Connection& connection, const CmMessage& message);
  void ask(Connection& connection, const CmMessage& message, CmState waiting);
  void on_silence(Connection& connection);
  void await_answer(Connection& connection);
  void refuse(Connection& connection, RejectReason reason,
              const std::vector<std::uint8_t>& private_data = {});
  void close(Connection& connection, CmState state);

  // What arrives: cm_arrivals.cpp.
  std::optional<AhAttributes> route_back(const Mailbox::Letter& letter);
  [[nodiscard]] Connection* find(const AhAttributes& route, const CmMessage& message) const;
  void on_stranger(const AhAttributes& route, const CmMessage& message);
  void on_new_request(const AhAttributes& route, const CmMessage& request);
  void on_message(Connection& connection, const CmMessage& message);
  void on_repeated_request(Connection& connection);
  void on_reply(Connection& connection, const CmMessage& reply);
  void on_resolution(Connection& connection, const CmMessage& reply);
  void on_disconnect_request(Connection& connection, const CmMessage& request);

  Platform& platform_;
  Device& device_;
  EthernetService& ethernet_;
  CmParams params_;
  Mailbox mailbox_;
  std::uint64_t guid_;
  std::mt19937 random_;
  std::map<std::uint32_t, Handle> connections_;  // by local ID
  std::map<std::uint64_t, Listener> listeners_;  // by service ID
};

}  // namespace rnicsim::testbench::net
