#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "model/sim/wheel.h"

namespace rnicsim::testbench {

/// Runs a wheel in slices until it is idle, and judges how it got there.
///
/// The watchdog counts only slices in which something ran. So sleeping until a start time, an ACK
/// timeout or a rate limiter's next packet is no stall, however long it lasts.
class Supervisor {
 public:
  static constexpr sim::Time kSlice = 50 * sim::kMicrosecond;

  struct Goal {
    /// Changes whenever useful work is done.
    std::function<std::uint64_t()> progress;
    std::function<bool()> finished;
  };

  Supervisor(sim::Wheel& wheel, sim::Time watchdog, Goal goal);

  /// Returns false if `keep_going`, which may be empty, stopped the run. Throws sim::CheckFailure,
  /// with what every block waits for or holds, unless the goal is reached and all is returned.
  bool run(const std::function<bool()>& keep_going);

  /// Slices grow while nothing happens. This ends such a slice early, once traffic is back.
  void notice_traffic() {
    if (slice_ > kSlice) wheel_.stop();
  }

  /// See System::sample_with(). May be empty.
  std::function<sim::Time()> sampler;

 private:
  void advance(sim::Time end);
  /// Returns once a slice has had something to do, or after a great many that had not.
  bool run_slices();
  void judge_end() const;
  [[noreturn]] void fail(const std::string& what) const;

  sim::Wheel& wheel_;
  sim::Time watchdog_;
  Goal goal_;
  sim::Time slice_ = kSlice;
};

}  // namespace rnicsim::testbench
