#pragma once

#include <cstdint>
#include <vector>

#include "testbench/exec/timers.h"

namespace rnicsim::testbench {
class Host;
}

namespace rnicsim::exec {

class StandIn;
class Task;

/// What runs on one simulated host: the operating system's share of it.
class Machine {
 public:
  Machine(testbench::Host& host, unsigned index, std::uint64_t alarm_scale)
      : host_(host), index_(index), timers_(*this, alarm_scale) {}

  [[nodiscard]] testbench::Host& host() const { return host_; }
  [[nodiscard]] unsigned index() const { return index_; }
  [[nodiscard]] std::uint64_t now_ns() const;
  Timers& timers() { return timers_; }

  /// Wakes the threads that wait for any of `news`, after a delay.
  void hear(std::uint32_t news, std::uint64_t delay_ns = 0);
  /// Before any of them runs: processes may share memory.
  void settle_memory();

  /// Those that are alive, oldest first.
  std::vector<Task*> tasks;
  std::vector<StandIn*> threads;

 private:
  testbench::Host& host_;
  unsigned index_;
  Timers timers_;
};

}  // namespace rnicsim::exec
