#include "model/core/peripherals.h"

#include <fmt/core.h>

#include "model/core/csrs.h"
#include "model/registers/register_file.h"
#include "rnic_registers.h"

namespace rnicsim::core {
namespace {

constexpr std::uint32_t kFirst = RNIC_CPU_UART;
constexpr std::uint32_t kLast = RNIC_CPU_STOP;
constexpr std::size_t kLongestLine = 1024;

constexpr std::size_t index_of(std::uint32_t offset) { return (offset - kFirst) / 4; }

}  // namespace

bool Peripherals::owns(std::uint32_t offset) { return offset >= kFirst && offset <= kLast; }

void Peripherals::reset(bool by_watchdog) {
  flush_uart();
  for (std::uint32_t offset = kFirst; offset <= kLast; offset += 4) {
    words_.at(index_of(offset)) = RegisterFile::find(offset)->reset;
  }
  if (by_watchdog) words_[index_of(RNIC_CPU_BOOT)] = RNIC_CPU_BOOT_WATCHDOG;
  watchdog_due_ = sim::kNever;
}

std::uint32_t Peripherals::read(std::uint32_t offset) const { return words_[index_of(offset)]; }

void Peripherals::write(std::uint32_t offset, std::uint32_t value, sim::Cycle now) {
  const std::uint32_t writable = RegisterFile::find(offset)->firmware.write;
  words_[index_of(offset)] = (read(offset) & ~writable) | (value & writable);
  if (offset == RNIC_CPU_UART) send(static_cast<std::uint8_t>(value));
  if (offset == RNIC_CPU_WATCHDOG) {
    const std::uint32_t cycles = RNIC_GET(RNIC_CPU_WATCHDOG_CYCLES, value);
    watchdog_due_ = cycles == 0 ? sim::kNever : now + cycles;
  }
}

std::uint32_t Peripherals::lines(std::uint32_t events, sim::Cycle now) const {
  return ((events & read(RNIC_CPU_EVENT_MASK)) != 0 ? kExternalLine : 0) |
         (now >= timer_due() ? kTimerLine : 0) | (read(RNIC_CPU_SOFTWARE) != 0 ? kSoftwareLine : 0);
}

sim::Cycle Peripherals::timer_due() const {
  return sim::Cycle{read(RNIC_CPU_COMPARE_HIGH)} << 32U | read(RNIC_CPU_COMPARE_LOW);
}

void Peripherals::slept(sim::Cycle cycles) {
  if (watchdog_due_ != sim::kNever) watchdog_due_ += cycles;
}

void Peripherals::send(std::uint8_t byte) {
  if (byte == '\r') return;
  if (byte == '\t' || (byte >= ' ' && byte <= '~')) {
    line_ += static_cast<char>(byte);
  } else if (byte != '\n') {
    line_ += fmt::format("\\x{:02x}", unsigned{byte});
  }
  if (byte != '\n' && line_.size() < kLongestLine) return;
  on_uart_line(line_);
  line_.clear();
}

void Peripherals::flush_uart() {
  if (!line_.empty()) send('\n');
}

}  // namespace rnicsim::core
