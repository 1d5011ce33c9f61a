#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "model/sim/probe.h"
#include "model/sim/time.h"

namespace rnicsim::core {

/// The hardware behind the CPU_* registers: UART, timer, software interrupt and watchdog.
class Peripherals {
 public:
  Peripherals() { reset(false); }

  static bool owns(std::uint32_t offset);

  void reset(bool by_watchdog);
  [[nodiscard]] std::uint32_t read(std::uint32_t offset) const;
  void write(std::uint32_t offset, std::uint32_t value, sim::Cycle now);

  /// The value of mip, given that of CORE_EVENTS.
  [[nodiscard]] std::uint32_t lines(std::uint32_t events, sim::Cycle now) const;
  [[nodiscard]] sim::Cycle timer_due() const;
  /// If the core stays awake; sim::kNever while the watchdog is off.
  [[nodiscard]] sim::Cycle watchdog_due() const { return watchdog_due_; }
  void slept(sim::Cycle cycles);

  /// Hands on a line that has no end yet.
  void flush_uart();

  /// Without its line break. Bytes that are not printable ASCII are written as \xNN.
  sim::Probe<std::string_view> on_uart_line;

 private:
  void send(std::uint8_t byte);

  std::array<std::uint32_t, 8> words_{};
  sim::Cycle watchdog_due_ = sim::kNever;
  std::string line_;
};

}  // namespace rnicsim::core
