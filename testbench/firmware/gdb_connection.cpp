#include "testbench/firmware/gdb_connection.h"

#include <fmt/core.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "model/sim/error.h"

namespace rnicsim::testbench {
namespace {

constexpr int kPollMilliseconds = 100;
constexpr std::size_t kMostInput = 1U << 20U;
constexpr char kCtrlC = 3;
constexpr int kOn = 1;

std::string checksum(std::string_view payload) {
  unsigned sum = 0;
  for (const char byte : payload) sum += static_cast<unsigned char>(byte);
  return fmt::format("{:02x}", sum % 256);
}

bool is_readable(int descriptor, int milliseconds) {
  pollfd wanted{descriptor, POLLIN, 0};
  return poll(&wanted, 1, milliseconds) > 0;
}

void close_descriptor(int& descriptor) {
  if (descriptor >= 0) ::close(std::exchange(descriptor, -1));
}

}  // namespace

GdbConnection::GdbConnection(std::uint16_t port, std::function<bool()> give_up)
    : give_up_(std::move(give_up)), listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t length = sizeof address;
  if (listener_ < 0 || setsockopt(listener_, SOL_SOCKET, SO_REUSEADDR, &kOn, sizeof kOn) != 0 ||
      bind(listener_, generic, length) != 0 || listen(listener_, 1) != 0 ||
      getsockname(listener_, generic, &length) != 0) {
    const std::string cause = std::strerror(errno);
    close_descriptor(listener_);
    throw sim::InputError(fmt::format("--gdb: cannot listen on 127.0.0.1:{}: {}", port, cause));
  }
  port_ = ntohs(address.sin_port);
}

GdbConnection::~GdbConnection() { close(); }

void GdbConnection::close() {
  close_descriptor(listener_);
  close_descriptor(socket_);
}

void GdbConnection::hang_up() {
  constexpr int kPatienceMilliseconds = 1000;
  if (is_open() && is_readable(socket_, kPatienceMilliseconds)) read_more();
  close();
}

bool GdbConnection::wait_for(int descriptor) {
  while (!give_up_()) {
    if (is_readable(descriptor, kPollMilliseconds)) return true;
  }
  close();
  return false;
}

void GdbConnection::wait_for_debugger() {
  while (!is_open() && wait_for(listener_)) {
    socket_ = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
  }
  close_descriptor(listener_);
  if (is_open()) setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &kOn, sizeof kOn);
}

void GdbConnection::read_more() {
  std::array<char, 4096> bytes{};
  const ssize_t count = recv(socket_, bytes.data(), bytes.size(), 0);
  if (count <= 0 || input_.size() > kMostInput) return close();
  input_.append(bytes.data(), static_cast<std::size_t>(count));
}

void GdbConnection::write_all(std::string_view bytes) {
  while (is_open() && !bytes.empty()) {
    const ssize_t count = ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count <= 0) return close();
    bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

std::optional<std::string> GdbConnection::receive() {
  while (is_open()) {
    input_.erase(0, input_.find('$'));  // acknowledgements, which TCP makes needless
    const std::size_t end = input_.find('#');
    if (end == std::string::npos || input_.size() < end + 3) {
      if (wait_for(socket_)) read_more();
      continue;
    }
    std::string payload = input_.substr(1, end - 1);
    const bool intact = sim::lower_case(input_.substr(end + 1, 2)) == checksum(payload);
    input_.erase(0, end + 3);
    write_all(intact ? "+" : "-");
    if (intact) return payload;
  }
  return std::nullopt;
}

void GdbConnection::send(std::string_view payload) {
  std::string escaped;
  for (const char byte : payload) {
    const bool special = byte == '$' || byte == '#' || byte == '}' || byte == '*';
    if (special) escaped += '}';
    escaped += special ? static_cast<char>(byte ^ 0x20) : byte;
  }
  write_all(fmt::format("${}#{}", escaped, checksum(escaped)));
}

bool GdbConnection::interrupted() {
  if (is_open() && is_readable(socket_, 0)) read_more();
  return std::erase(input_, kCtrlC) != 0;
}

std::string to_hex(std::string_view bytes) {
  std::string digits;
  for (const char byte : bytes) digits += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return digits;
}

std::string from_hex(std::string_view digits) {
  std::string bytes;
  for (std::size_t at = 0; at < digits.size(); at += 2) {
    std::string_view pair = digits.substr(at, 2);
    bytes += static_cast<char>(take_hex(pair));
  }
  return bytes;
}

std::uint32_t take_hex(std::string_view& text) {
  std::uint32_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, 16);
  if (error != std::errc()) throw std::invalid_argument("not a 32-bit number in hex");
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  if (!text.empty()) text.remove_prefix(1);
  return value;
}

}  // namespace rnicsim::testbench
