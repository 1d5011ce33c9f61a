// From Internet addresses to the names of the Unix sockets that stand for them, and back.
#pragma once

#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <optional>

namespace rnicsim::preload {

/// A sockaddr_un in the abstract namespace.
struct SocketName {
  sa_family_t family = AF_UNIX;
  std::array<char, 14> prefix{"\0rnicsim-exec"};
  std::uint64_t run = 0;
  std::uint32_t host = 0;
  std::uint16_t port = 0;
  std::uint16_t type = 0;
};

SocketName socket_name(std::uint32_t host, std::uint16_t port, int type);

struct Endpoint {
  enum class Place : std::uint8_t { kLoopback, kHost, kNowhere };

  Place place = Place::kNowhere;  ///< the wildcard counts as loopback
  std::uint32_t host = 0;
  std::uint16_t port = 0;
};

/// Empty if it is no IPv4 or IPv6 address.
std::optional<Endpoint> read_address(const sockaddr* address, socklen_t size);
/// As accept() does. A `name` that was never filled in gives the wildcard.
void write_address(const SocketName& name, int family, sockaddr* address, socklen_t* size);

}  // namespace rnicsim::preload
