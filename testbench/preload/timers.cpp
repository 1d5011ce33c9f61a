#include "testbench/preload/timers.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <cstring>

#include "testbench/preload/clock.h"
#include "testbench/preload/link.h"

namespace rnicsim::preload {
namespace {

using exec::TimerCall;
using exec::TimerSetting;
using Action = TimerCall::Action;
using Kind = TimerCall::Kind;

long send(const TimerCall& request, TimerSetting* before = nullptr) {
  std::memcpy(slot().request.data(), &request, sizeof request);
  const long result = ask(Request::kTimer);
  if (before != nullptr) *before = *reinterpret_cast<const TimerSetting*>(slot().reply.data());
  return result;
}

// A time's size tells which clock it was read from.
std::uint64_t time_until(const timespec& time) {
  const std::uint64_t real = deadline_at(CLOCK_REALTIME, time);
  const std::uint64_t deadline = real != 0 ? real : deadline_at(CLOCK_MONOTONIC, time);
  return deadline == exec::kNoDeadline ? deadline : std::max<std::uint64_t>(time_left(deadline), 1);
}

/// The arguments are those of timer_settime or timer_gettime, which timerfd's follow.
long set_or_get(const SystemCall& call, TimerCall request, bool sets) {
  if (sets) {
    const auto* given = call.at<const itimerspec>(2);
    if (given == nullptr || !is_valid(given->it_value) || !is_valid(given->it_interval)) {
      return -EINVAL;
    }
    request.action = Action::kSet;
    request.setting = {to_nanoseconds(given->it_value), to_nanoseconds(given->it_interval)};
    if (request.setting.first_ns != 0 && (call.integer(1) & TIMER_ABSTIME) != 0) {
      request.setting.first_ns = time_until(given->it_value);
    }
  }
  TimerSetting before;
  const long result = send(request, &before);
  if (auto* out = call.at<itimerspec>(sets ? 3 : 1); out != nullptr && result == 0) {
    *out = {to_timespec(before.interval_ns), to_timespec(before.first_ns)};
  }
  return result;
}

// The kernel's timer is never set: it checks the arguments and provides the id.
long create_posix_timer(const SystemCall& call) {
  if (const long result = call.pass(); result != 0) return result;
  const auto id = static_cast<std::uint64_t>(*call.at<int>(2));
  TimerCall request{
      .kind = Kind::kPosix, .action = Action::kCreate, .id = id, .signal = SIGALRM, .value = id};
  if (const auto* event = call.at<const sigevent>(1)) {
    request.signal = event->sigev_notify == SIGEV_NONE ? 0 : event->sigev_signo;
    request.thread = event->sigev_notify == SIGEV_THREAD_ID ? event->_sigev_un._tid : 0;
    request.value = word(event->sigev_value.sival_ptr);
  }
  return send(request);
}

std::uint64_t inode_of(int fd) {
  struct stat status {};
  kernel(SYS_fstat, fd, &status);
  return status.st_ino;
}

long create_timer_descriptor(const SystemCall& call) {
  std::array<int, 2> ends{};
  if (const long result = kernel(SYS_pipe2, ends.data(), call.integer(1)); result < 0)
    return result;
  kernel(SYS_close, ends[1]);
  const long result = send({.kind = Kind::kDescriptor,
                            .action = Action::kCreate,
                            .id = inode_of(ends[0]),
                            .value = static_cast<std::uint64_t>(ends[0])});
  if (result == 0) return ends[0];
  kernel(SYS_close, ends[0]);
  return result;
}

}  // namespace

long use_alarm(const SystemCall& call) {
  TimerSetting before;
  if (call.number == SYS_alarm) {
    const timespec time{static_cast<unsigned>(call.arguments[0]), 0};
    send({.action = Action::kSet, .setting = {to_nanoseconds(time), 0}}, &before);
    return word((before.first_ns + kNanosecondsPerSecond - 1) / kNanosecondsPerSecond);
  }
  if (call.integer(0) != ITIMER_REAL) return call.pass();
  const bool sets = call.number == SYS_setitimer;
  TimerCall request{.action = sets ? Action::kSet : Action::kGet};
  if (const auto* given = call.at<const itimerval>(1); sets && given != nullptr) {
    request.setting = {to_nanoseconds(given->it_value), to_nanoseconds(given->it_interval)};
  }
  send(request, &before);
  if (auto* out = call.at<itimerval>(sets ? 2 : 1)) {
    *out = {to_timeval(before.interval_ns), to_timeval(before.first_ns)};
  }
  return 0;
}

long use_posix_timer(const SystemCall& call) {
  if (call.number == SYS_timer_create) return create_posix_timer(call);
  TimerCall request{.kind = Kind::kPosix, .id = static_cast<std::uint64_t>(call.integer(0))};
  if (call.number != SYS_timer_delete) {
    return set_or_get(call, request, call.number == SYS_timer_settime);
  }
  request.action = Action::kDelete;
  const long result = send(request);
  return result == 0 ? call.pass() : result;
}

long use_timer_descriptor(const SystemCall& call) {
  if (call.number == SYS_timerfd_create) return create_timer_descriptor(call);
  return set_or_get(call, {.kind = Kind::kDescriptor, .id = inode_of(call.integer(0))},
                    call.number == SYS_timerfd_settime);
}

}  // namespace rnicsim::preload
