#include "testbench/system/supervisor.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/sim/error.h"
#include "model/sim/report.h"

namespace rnicsim::testbench {
namespace {

// Bounds the time that blocks can spin unwatched after a long silence.
constexpr sim::Time kLongestSlice = 100 * sim::kMillisecond;
// Well short of 2^64 ps, so that no deadline can overflow.
constexpr sim::Time kLongestRun = sim::Time{100} * 24 * 3600 * sim::kSecond;
constexpr unsigned kMostIdleSlices = 10'000;

}  // namespace

Supervisor::Supervisor(sim::Wheel& wheel, sim::Time watchdog, Goal goal)
    : wheel_(wheel), watchdog_(watchdog), goal_(std::move(goal)) {}

bool Supervisor::run(const std::function<bool()>& keep_going) {
  std::uint64_t progress = goal_.progress();
  sim::Time progress_time = wheel_.now();
  sim::Time busy = 0;
  while (!wheel_.idle()) {
    if (keep_going && !keep_going()) return false;
    if (wheel_.now() > kLongestRun)
      throw sim::InputError("the run needs more than the limit of 100 simulated days");
    if (!run_slices()) continue;
    busy += kSlice;
    if (const std::uint64_t latest = goal_.progress(); latest != progress) {
      progress = latest;
      progress_time = wheel_.now();
      busy = 0;
    } else if (busy >= watchdog_ && !wheel_.idle()) {
      fail(fmt::format("stall: busy but without progress since {:.0f} us (see sim.watchdog_us)",
                       sim::microseconds(progress_time)));
    }
  }
  judge_end();
  return true;
}

void Supervisor::advance(sim::Time end) {
  if (!sampler) return wheel_.run_until(end);
  for (sim::Time next = wheel_.now(); wheel_.now() == next && next < end;) {
    next = std::min(end, sampler());
    wheel_.run_until(next);
  }
}

bool Supervisor::run_slices() {
  const std::uint64_t wake_ups = wheel_.wake_ups();
  for (unsigned i = 0; i < kMostIdleSlices; ++i) {
    advance(wheel_.now() + slice_);
    if (wheel_.wake_ups() != wake_ups) {
      slice_ = kSlice;
      return true;
    }
    slice_ = std::min(slice_ * 2, kLongestSlice);
  }
  return false;
}

void Supervisor::judge_end() const {
  if (!goal_.finished()) fail("deadlock: nothing can happen any more, but flows are unfinished");
  if (!sim::inspect(wheel_).lines().empty()) fail("the run ended with something left over");
}

void Supervisor::fail(const std::string& what) const {
  const sim::Report report = sim::inspect(wheel_);
  throw sim::CheckFailure(
      fmt::format("{}; at {:.3f} us:\n{}", what, sim::microseconds(wheel_.now()),
                  report.lines().empty() ? "  no block says that it waits" : report.text()));
}

}  // namespace rnicsim::testbench
