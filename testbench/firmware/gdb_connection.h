#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace rnicsim::testbench {

/// The packets of gdb's remote protocol, over one TCP connection on the loopback interface.
class GdbConnection {
 public:
  /// Port 0 takes any free one. A wait ends once `give_up` says so. Throws sim::InputError.
  GdbConnection(std::uint16_t port, std::function<bool()> give_up);
  ~GdbConnection();
  GdbConnection(const GdbConnection&) = delete;
  GdbConnection& operator=(const GdbConnection&) = delete;

  [[nodiscard]] std::uint16_t port() const { return port_; }
  void wait_for_debugger();
  [[nodiscard]] bool is_open() const { return socket_ >= 0; }
  void close();
  /// Closes once gdb has acknowledged the last packet, which it might otherwise lose.
  void hang_up();

  /// Waits for the next packet. Empty once the connection has closed.
  std::optional<std::string> receive();
  void send(std::string_view payload);
  /// Whether Ctrl-C has come. It does not wait.
  bool interrupted();

 private:
  bool wait_for(int descriptor);
  void read_more();
  void write_all(std::string_view bytes);

  std::function<bool()> give_up_;
  int listener_ = -1;
  int socket_ = -1;
  std::uint16_t port_ = 0;
  std::string input_;
};

std::string to_hex(std::string_view bytes);
/// These throw std::invalid_argument for anything but hex digits.
std::string from_hex(std::string_view digits);
/// Removes a number from the front of `text`, with the one separator that follows it.
std::uint32_t take_hex(std::string_view& text);

}  // namespace rnicsim::testbench
