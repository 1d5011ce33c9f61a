#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace rnicsim::core {

struct Region {
  std::uint32_t base;
  std::uint32_t bytes;

  [[nodiscard]] constexpr bool holds(std::uint32_t address, std::uint32_t length = 1) const {
    return length <= bytes && address - base <= bytes - length;
  }
};

/// The memory map, which model/firmware/riscv/rnic.ld repeats for the linker.
inline constexpr Region kRom{0x1000'0000, 256 * 1024};
inline constexpr Region kSram{0x2000'0000, 1024 * 1024};
inline constexpr Region kRegisters{0x4000'0000, 64 * 1024};

/// An instruction in progress: the innermost one, a call, or one at which a trap was taken.
struct Frame {
  std::uint32_t pc = 0;
  std::uint32_t return_address = 0;
  bool trapped = false;
};
/// Innermost first.
using Backtrace = std::vector<Frame>;

/// A firmware, ready to run. Any number of cores may share one.
struct Image {
  struct Segment {
    std::uint32_t address = 0;
    std::vector<std::uint8_t> bytes;
  };
  struct Symbol {
    std::uint32_t address = 0;
    std::uint32_t bytes = 0;
    std::string name;
  };

  /// The function, label or variable that holds `address`, or null.
  [[nodiscard]] const Symbol* symbol_at(std::uint32_t address) const;
  /// "main+0x12", or "?".
  [[nodiscard]] std::string name_of(std::uint32_t address) const;
  /// "0x10000abc in main+0x12 (main.c:7)"
  [[nodiscard]] std::string describe(std::uint32_t pc) const;
  /// One indented line a frame, each after a line break.
  [[nodiscard]] std::string describe(const Backtrace& backtrace) const;
  /// The innermost PC that is not in rnic_read() or rnic_write(), which say nothing of the cause.
  [[nodiscard]] std::uint32_t culprit(const Backtrace& backtrace) const;

  std::uint32_t entry = kRom.base;
  std::vector<std::uint8_t> rom = std::vector<std::uint8_t>(kRom.bytes);
  std::vector<Segment> sram;    ///< what is there before the first instruction
  std::vector<Symbol> symbols;  ///< in order of address
  /// "FILE:LINE", or empty. May be null.
  std::function<std::string(std::uint32_t pc)> source_line;
  std::string file;  ///< the bytes that it was read from, for a debugger
};

}  // namespace rnicsim::core
