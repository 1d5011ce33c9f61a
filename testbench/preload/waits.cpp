#include "testbench/preload/waits.h"

#include <linux/futex.h>

#include "testbench/preload/signals.h"

namespace rnicsim::preload {
namespace {

long never() { return -EAGAIN; }

long wait_on_futex(const SystemCall& call, bool absolute, bool shared) {
  const auto unchanged = [&] {
    return *call.at<volatile std::uint32_t>(0) == static_cast<std::uint32_t>(call.arguments[2]);
  };
  const auto* limit = call.at<const timespec>(3);
  if (limit != nullptr && !is_valid(*limit)) return -EINVAL;
  if (!unchanged()) return -EAGAIN;
  const bool real_time = (call.integer(1) & FUTEX_CLOCK_REALTIME) != 0;
  const Wait wait{
      .deadline = absolute && limit != nullptr
                      ? deadline_at(real_time ? CLOCK_REALTIME : CLOCK_MONOTONIC, *limit)
                      : deadline_after(limit),
      .at_deadline = -ETIMEDOUT,
      .restartable = limit == nullptr,
      .futex = call.arguments[0],
      .shared = shared};
  return retry(call, wait, [&]() -> long { return unchanged() ? -EAGAIN : 0; });
}

}  // namespace

std::optional<long> sleep_once(const SystemCall& call, const Wait& wait) {
  const SignalSet mask = (wait.mask != nullptr ? *wait.mask : mask_of(call.context)) & ~kOwnSignals;
  if (const int signal = due_signal(mask)) {
    // The thread's own mask may block it, so its handler has to run here.
    if (wait.mask != nullptr) return kernel(SYS_rt_sigsuspend, &mask, sizeof mask);
    return wait.restartable && restarts_system_calls(signal) ? kRestart : -EINTR;
  }
  if (wait.deadline <= now_ns()) return wait.at_deadline;
  if (ask(Request::kWait, wait.news, word(wait.deadline), wait.futex, word(wait.shared)) != 0) {
    return 0;
  }
  return std::nullopt;
}

long sleep_for_time(const SystemCall& call) {
  const bool names_clock = call.number == SYS_clock_nanosleep;
  const std::size_t first = names_clock ? 2 : 0;
  const auto* time = call.at<const timespec>(first);
  if (time == nullptr) return -EFAULT;
  if (!is_valid(*time)) return -EINVAL;
  const bool absolute = names_clock && (call.integer(1) & TIMER_ABSTIME) != 0;
  const Wait wait{.deadline =
                      absolute ? deadline_at(call.integer(0), *time) : deadline_after(time)};
  const long result = retry(call, wait, never);
  auto* left = call.at<timespec>(first + 1);
  if (result == -EINTR && !absolute && left != nullptr)
    *left = to_timespec(time_left(wait.deadline));
  return result;
}

long sleep_for_signal(const SystemCall& call) {
  return retry(call, {.mask = call.number == SYS_pause ? nullptr : call.at<SignalSet>(0)}, never);
}

long take_signal(const SystemCall& call) {
  const SignalSet wanted = *call.at<SignalSet>(0) & ~kOwnSignals;
  const timespec no_time{};
  return retry(
      call, {.deadline = deadline_after(call.at<timespec>(2)), .at_deadline = -EAGAIN}, [&] {
        return kernel(SYS_rt_sigtimedwait, &wanted, call.arguments[1], &no_time, sizeof wanted);
      });
}

long use_futex(const SystemCall& call) {
  const bool shared = (call.integer(1) & FUTEX_PRIVATE_FLAG) == 0;
  const auto wake = [&](int count) {
    return ask(Request::kWakeFutex, call.arguments[0], count, word(shared));
  };
  switch (call.integer(1) & FUTEX_CMD_MASK) {
    case FUTEX_WAIT:
      return wait_on_futex(call, false, shared);
    case FUTEX_WAIT_BITSET:
      return wait_on_futex(call, true, shared);
    case FUTEX_WAKE:
      return wake(call.integer(2));
    // Waking too many is allowed.
    case FUTEX_WAKE_BITSET:
    case FUTEX_REQUEUE:
    case FUTEX_CMP_REQUEUE:
      return wake(INT32_MAX);
    default:
      return -ENOSYS;
  }
}

}  // namespace rnicsim::preload
