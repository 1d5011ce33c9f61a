#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "testbench/exec/posix.h"

namespace rnicsim::exec {

/// The writing end of a pipe that a program reads. It never blocks.
class EventPipe {
 public:
  /// `fd` is the program's. Empty if that is no pipe.
  static std::optional<EventPipe> open(int pid, int fd);

  /// Whether any process still has the other end.
  [[nodiscard]] bool is_read() const;
  /// False if none has.
  [[nodiscard]] bool put(std::span<const std::uint8_t> bytes) const;
  [[nodiscard]] bool take_back(std::span<std::uint8_t> bytes) const;

 private:
  explicit EventPipe(Descriptor end) : end_(std::move(end)) {}

  Descriptor end_;
};

}  // namespace rnicsim::exec
