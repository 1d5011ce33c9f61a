// System calls that wait, in simulated time: the means, and those that involve no descriptor.
#pragma once

#include <cstdint>
#include <optional>

#include "testbench/preload/clock.h"
#include "testbench/preload/link.h"

namespace rnicsim::preload {

/// No real call returns this. The call starts again once a signal's handler has run.
inline constexpr long kRestart = -512;

struct Wait {
  std::uint32_t news = 0;  ///< exec::News after which to try again
  std::uint64_t deadline = exec::kNoDeadline;
  long at_deadline = 0;  ///< the call's result then
  bool restartable = false;
  const SignalSet* mask = nullptr;  ///< in place of the thread's
  long futex = 0;
  bool shared = false;
};

/// Returns the call's result if a signal, the deadline or a futex has ended it; else it has slept.
std::optional<long> sleep_once(const SystemCall& call, const Wait& wait);

/// Repeats `attempt`, which must not block, until it returns something other than -EAGAIN.
template <class Attempt>
long retry(const SystemCall& call, const Wait& wait, const Attempt& attempt) {
  // Even a call that does not wait must let time pass, or a loop of them would never end.
  bool idle = wait.deadline <= now_ns();
  for (;; idle = false) {
    if (const long result = attempt(); result != -EAGAIN) return result;
    if (idle) {
      ask(Request::kIdle);
    } else if (const std::optional<long> result = sleep_once(call, wait)) {
      return *result;
    }
  }
}

long sleep_for_time(const SystemCall& call);
long sleep_for_signal(const SystemCall& call);
long take_signal(const SystemCall& call);
long use_futex(const SystemCall& call);

}  // namespace rnicsim::preload
