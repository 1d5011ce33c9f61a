#include "testbench/preload/sockets.h"

#include <netinet/in.h>
#include <poll.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "testbench/preload/descriptors.h"
#include "testbench/preload/link.h"
#include "testbench/preload/socket_names.h"

namespace rnicsim::preload {
namespace {

using Place = Endpoint::Place;

// The family is noted in the socket's priority, where it survives dup, fork and exec.
constexpr int kIpv4Mark = 4;
constexpr int kIpv6Mark = 6;
constexpr int kResetMark = -1;  // added to either
constexpr unsigned kFirstEphemeralPort = 32768;

int option_of(int fd, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  kernel(SYS_getsockopt, fd, SOL_SOCKET, name, &value, &size);
  return value;
}

int mark_of(int family) { return family == AF_INET ? kIpv4Mark : kIpv6Mark; }

void mark(long fd, int value) {
  kernel(SYS_setsockopt, fd, SOL_SOCKET, SO_PRIORITY, &value, sizeof value);
}

/// One call on a socket that the program takes for an Internet one.
class InternetCall {
 public:
  InternetCall(const SystemCall& call, int family)
      : call_(call), fd_(call.integer(0)), family_(family), type_(option_of(fd_, SO_TYPE)) {}

  long serve();

 private:
  [[nodiscard]] long bind_to(unsigned port) const {
    const SocketName name = socket_name(slot().host, static_cast<std::uint16_t>(port), type_);
    return kernel(SYS_bind, fd_, &name, sizeof name);
  }
  void bind_if_unbound() const {
    if (kernel(SYS_getsockname, fd_, &name_, &name_size_) == 0 && name_.run != 0) return;
    unsigned port = kFirstEphemeralPort;
    while (port <= UINT16_MAX && bind_to(port) == -EADDRINUSE) ++port;
  }
  /// Sets name_ for `attempt`. Loopback is this host, or else the first that has the port open.
  template <class Attempt>
  long reach(const sockaddr* address, long size, const Attempt& attempt) {
    const std::optional<Endpoint> peer = read_address(address, static_cast<socklen_t>(size));
    if (!peer) return -EAFNOSUPPORT;
    if (peer->place == Place::kNowhere) return -ENETUNREACH;
    bind_if_unbound();
    const bool anywhere = peer->place == Place::kLoopback;
    name_ = socket_name(anywhere ? slot().host : peer->host, peer->port, type_);
    long result = attempt();
    for (unsigned host = 0; anywhere && result == -ECONNREFUSED && host < channel().hosts; ++host) {
      name_.host = host;
      result = attempt();
    }
    return result;
  }
  /// The call with name_ in place of the address at `index`, and `size` in place of the next.
  template <class Size>
  [[nodiscard]] SystemCall with_name(std::size_t index, Size size) const {
    SystemCall changed = call_;
    changed.arguments[index] = word(&name_);
    changed.arguments[index + 1] = word(size);
    return changed;
  }
  long tell_name(long result, std::size_t index) const {
    if (result >= 0) {
      write_address(name_, family_, call_.at<sockaddr>(index), call_.at<socklen_t>(index + 1));
    }
    return result;
  }

  [[nodiscard]] long bind() const;
  long send_to();
  long send_message();
  long receive_message();
  [[nodiscard]] long get_option() const;
  [[nodiscard]] bool is_internet_option() const {
    return call_.integer(1) != SOL_SOCKET || call_.integer(2) == SO_PRIORITY ||
           call_.integer(2) == SO_REUSEPORT;
  }

  const SystemCall& call_;
  int fd_;
  int family_;
  int type_;
  mutable SocketName name_;
  mutable socklen_t name_size_ = sizeof name_;
};

long InternetCall::bind() const {
  const auto own = read_address(call_.at<sockaddr>(1), call_.integer(2));
  if (!own) return -EINVAL;
  if (own->place != Place::kLoopback && (own->place != Place::kHost || own->host != slot().host)) {
    return -EADDRNOTAVAIL;
  }
  if (own->port != 0) return bind_to(own->port);
  bind_if_unbound();
  return 0;
}

// A datagram that nobody takes is lost in silence.
long InternetCall::send_to() {
  if (type_ == SOCK_STREAM || call_.arguments[4] == 0) {
    SystemCall plain = call_;
    plain.arguments[4] = plain.arguments[5] = 0;
    return transmit(plain);
  }
  const long result = reach(call_.at<sockaddr>(4), call_.integer(5),
                            [&] { return transmit(with_name(4, sizeof name_)); });
  return result == -ECONNREFUSED ? call_.arguments[2] : result;
}

long InternetCall::send_message() {
  const msghdr& given = *call_.at<msghdr>(1);
  msghdr message{.msg_iov = given.msg_iov, .msg_iovlen = given.msg_iovlen};
  SystemCall changed = call_;
  changed.arguments[1] = word(&message);
  if (type_ == SOCK_STREAM || given.msg_name == nullptr) return transmit(changed);
  message.msg_name = &name_;
  message.msg_namelen = sizeof name_;
  const long result = reach(static_cast<sockaddr*>(given.msg_name), given.msg_namelen,
                            [&] { return transmit(changed); });
  if (result != -ECONNREFUSED) return result;
  long bytes = 0;
  for (const iovec& piece : std::span(given.msg_iov, given.msg_iovlen))
    bytes += word(piece.iov_len);
  return bytes;
}

long InternetCall::receive_message() {
  msghdr& given = *call_.at<msghdr>(1);
  msghdr message{&name_, sizeof name_, given.msg_iov, given.msg_iovlen};
  SystemCall changed = call_;
  changed.arguments[1] = word(&message);
  const long result = receive(changed);
  if (result < 0) return result;
  write_address(name_, family_, static_cast<sockaddr*>(given.msg_name), &given.msg_namelen);
  given.msg_controllen = 0;
  given.msg_flags = message.msg_flags;
  return result;
}

long InternetCall::get_option() const {
  int value = 0;
  if (!is_internet_option()) {
    if (call_.integer(2) != SO_DOMAIN && call_.integer(2) != SO_PROTOCOL) return call_.pass();
    const int protocol = type_ == SOCK_STREAM ? IPPROTO_TCP : IPPROTO_UDP;
    value = call_.integer(2) == SO_DOMAIN ? family_ : protocol;
  }
  socklen_t& size = *call_.at<socklen_t>(4);
  size = std::min<socklen_t>(size, sizeof value);
  std::memcpy(call_.at<void>(3), &value, size);
  return 0;
}

long InternetCall::serve() {
  switch (call_.number) {
    case SYS_bind:
      return bind();
    case SYS_listen:
      bind_if_unbound();
      return call_.pass_with(1, SOMAXCONN);
    case SYS_connect:
      return reach(call_.at<sockaddr>(1), call_.integer(2),
                   [&] { return transmit(with_name(1, sizeof name_)); });
    case SYS_accept:
    case SYS_accept4: {
      const long fd = receive(with_name(1, &name_size_));
      if (fd >= 0) mark(fd, mark_of(family_));
      return tell_name(fd, 1);
    }
    case SYS_getsockname:
    case SYS_getpeername:
      return tell_name(with_name(1, &name_size_).pass(), 1);
    case SYS_sendto:
      return send_to();
    case SYS_recvfrom:
      return tell_name(receive(with_name(4, &name_size_)), 4);
    case SYS_sendmsg:
      return send_message();
    case SYS_recvmsg:
      return receive_message();
    case SYS_setsockopt:
      return is_internet_option() ? 0 : call_.pass();
    default:
      return get_option();
  }
}

}  // namespace

long create_socket(const SystemCall& call) {
  const int family = call.integer(0);
  if (family == AF_UNIX || family == AF_NETLINK) return call.pass();
  if (family != AF_INET && family != AF_INET6) return -EAFNOSUPPORT;
  const int type = call.integer(1) & ~(SOCK_NONBLOCK | SOCK_CLOEXEC);
  const int protocol = type == SOCK_STREAM ? IPPROTO_TCP : IPPROTO_UDP;
  if ((type != SOCK_STREAM && type != SOCK_DGRAM) ||
      (call.integer(2) != 0 && call.integer(2) != protocol)) {
    return -EPROTONOSUPPORT;
  }
  const long fd = kernel(SYS_socket, AF_UNIX, call.integer(1), 0);
  if (fd >= 0) mark(fd, mark_of(family));
  return fd;
}

bool loses_write(int fd) {
  pollfd state{fd};
  if (kernel(SYS_poll, &state, 1, 0) == 0) return false;
  const int found = option_of(fd, SO_PRIORITY);
  SocketName peer;
  socklen_t size = sizeof peer;
  const bool connected = kernel(SYS_getpeername, fd, &peer, &size) == 0;
  if (!connected || (found != kIpv4Mark && found != kIpv6Mark)) return false;
  mark(fd, found + kResetMark);
  return true;
}

long use_socket(const SystemCall& call) {
  const int found = option_of(call.integer(0), SO_PRIORITY);
  if (found >= kIpv4Mark + kResetMark && found <= kIpv6Mark) {
    return InternetCall(call, found <= kIpv4Mark ? AF_INET : AF_INET6).serve();
  }
  switch (call.number) {
    case SYS_connect:
    case SYS_sendto:
    case SYS_sendmsg:
      return transmit(call);
    case SYS_accept:
    case SYS_accept4:
    case SYS_recvfrom:
    case SYS_recvmsg:
      return receive(call);
    default:
      return call.pass();
  }
}

}  // namespace rnicsim::preload
