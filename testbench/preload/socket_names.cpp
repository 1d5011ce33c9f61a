#include "testbench/preload/socket_names.h"

#include <netinet/in.h>

#include <algorithm>
#include <cstring>

#include "testbench/preload/link.h"

namespace rnicsim::preload {
namespace {

using Place = Endpoint::Place;

constexpr std::uint32_t kHostsIpv6Prefix = 0x2001'0DB8;

Endpoint from_ipv4(std::uint32_t address, std::uint16_t port) {
  if (address == 0 || ntohl(address) >> 24U == IN_LOOPBACKNET) return {Place::kLoopback, 0, port};
  for (std::uint32_t host = 0; host < channel().hosts; ++host) {
    if (channel().ipv4[host] == address) return {Place::kHost, host, port};
  }
  return {};
}

Endpoint from_ipv6(const in6_addr& address, std::uint16_t port) {
  const auto words = std::bit_cast<std::array<std::uint32_t, 4>>(address);
  const std::uint32_t last = ntohl(words[3]);
  if (words[0] == 0 && words[1] == 0 && words[2] == htonl(0xFFFF)) return from_ipv4(words[3], port);
  if (words[1] != 0 || words[2] != 0) return {};
  if (words[0] == 0 && last <= 1) return {Place::kLoopback, 0, port};
  if (ntohl(words[0]) != kHostsIpv6Prefix || last - 1 >= channel().hosts) return {};
  return {Place::kHost, last - 1, port};
}

template <class Address>
void copy_out(const Address& from, sockaddr* address, socklen_t* size) {
  std::memcpy(address, &from, std::min<std::size_t>(*size, sizeof from));
  *size = sizeof from;
}

}  // namespace

SocketName socket_name(std::uint32_t host, std::uint16_t port, int type) {
  return {
      .run = channel().run, .host = host, .port = port, .type = static_cast<std::uint16_t>(type)};
}

std::optional<Endpoint> read_address(const sockaddr* address, socklen_t size) {
  if (address == nullptr || size < sizeof(sockaddr_in)) return std::nullopt;
  if (address->sa_family == AF_INET) {
    const auto& given = *reinterpret_cast<const sockaddr_in*>(address);
    return from_ipv4(given.sin_addr.s_addr, ntohs(given.sin_port));
  }
  if (address->sa_family != AF_INET6 || size < sizeof(sockaddr_in6)) return std::nullopt;
  const auto& given = *reinterpret_cast<const sockaddr_in6*>(address);
  return from_ipv6(given.sin6_addr, ntohs(given.sin6_port));
}

void write_address(const SocketName& name, int family, sockaddr* address, socklen_t* size) {
  if (address == nullptr || size == nullptr) return;
  const bool known = name.run == channel().run && name.host < channel().hosts;
  const std::uint32_t ipv4 = known ? channel().ipv4[name.host] : 0;
  if (family == AF_INET) {
    return copy_out(sockaddr_in{AF_INET, htons(name.port), {ipv4}}, address, size);
  }
  const std::array<std::uint32_t, 4> mapped{0, 0, known ? htonl(0xFFFF) : 0, ipv4};
  copy_out(sockaddr_in6{AF_INET6, htons(name.port), 0, std::bit_cast<in6_addr>(mapped)}, address,
           size);
}

}  // namespace rnicsim::preload
