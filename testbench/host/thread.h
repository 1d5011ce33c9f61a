#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>

#include "model/sim/process.h"
#include "testbench/host/fiber.h"

namespace rnicsim::testbench {

/// A CPU core. Its threads take turns, one piece of work at a time, first come first served.
struct Core {
  sim::Cycle free_at = 0;
  std::uint64_t busy_ns = 0;
};

class Thread;

/// What the threads of one host share.
struct Software {
  void prepare() const {
    if (before_each) before_each();
  }

  Thread* running = nullptr;
  const std::function<void()>& before_each;  // may be empty
};

/// Software: blocking code that runs as a process of the wheel. Its cycles are nanoseconds.
class Thread final : public sim::Process {
 public:
  /// What an interrupted wait throws.
  struct Interrupted {};

  Thread(sim::Block& host, Core& core, Software& software, std::string name,
         std::function<void()> body);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool finished() const { return fiber_.finished(); }
  [[nodiscard]] const char* waits_for() const { return waits_for_; }
  /// From outside the thread: ends it, and unwinds its stack.
  void cancel();
  /// From the future `cycle` on, every wait throws Interrupted, unless the thread is shielded.
  /// kNever takes that back.
  void interrupt_at(sim::Cycle cycle) {
    interrupt_at_ = cycle;
    wake_at(cycle);
  }

  // The rest is for the thread's own code.

  /// Keeps the core busy, and returns when the work is done.
  void spend(std::uint64_t nanoseconds) {
    charge(nanoseconds);
    sleep_until(core_.free_at, "its core");
  }
  /// Keeps the core busy but returns at once: for work whose only effect is to delay the next.
  void charge(std::uint64_t nanoseconds) {
    core_.free_at = std::max(core_.free_at, now()) + nanoseconds;
    core_.busy_ns += nanoseconds;
  }
  void sleep_until(sim::Cycle cycle, const char* what = "a later time") {
    while (now() < cycle) {
      wake_at(cycle);
      suspend(what);
    }
  }
  /// Returns at the next wake-up, whoever asked for it. `what` completes "waits for".
  void suspend(const char* what) {
    if (interrupt_at_ != sim::kNever && shields == 0) [[unlikely]] {
      if (now() >= interrupt_at_) throw Interrupted{};
      wake_at(interrupt_at_);
    }
    waits_for_ = what;
    fiber_.suspend();
  }

  /// One for each lock that it holds or waits for.
  std::uint32_t shields = 0;

 private:
  friend class CpuPort;

  void step() override;

  Core& core_;
  Software& software_;
  std::string name_;
  const char* waits_for_ = "its first turn";
  std::uint32_t open_accesses_ = 0;  // on the bus
  sim::Cycle interrupt_at_ = sim::kNever;
  Fiber fiber_;
};

}  // namespace rnicsim::testbench
