#include "testbench/preload/clock.h"

#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/times.h>

#include <algorithm>

#include "testbench/preload/client.h"
#include "testbench/preload/link.h"

namespace rnicsim::preload {
namespace {

constexpr std::int64_t kEpochSeconds = 1'704'067'200;  // every run starts in 2024
constexpr std::int64_t kUptimeSeconds = 1000;
constexpr std::int64_t kLongestWaitSeconds = std::int64_t{50} * 24 * 3600;
constexpr std::uint64_t kNanosecondsPerTick = 10'000'000;
constexpr std::uint64_t kLeastLeadNs = 250;
constexpr std::uint64_t kVdsoBytes = 8192;

enum class Reading : std::uint8_t { kCycles, kClock };

/// Readings with nothing else between them: a thread that waits for a time to come.
struct BusyWait {
  std::uint64_t other_work = UINT64_MAX;
  std::uint64_t since = 0;
  Reading reading = Reading::kClock;
  std::uint64_t alike_since = 0;
};
constinit thread_local BusyWait busy_wait;
/// Keeps the clock monotonic among threads that are ahead of the simulator by different amounts.
constinit std::uint64_t latest_reading = 0;

// A busy wait takes ever longer steps, each a thousandth of the wait so far. A change of clock
// starts small again, so that one clock can be calibrated against the other.
std::uint64_t take_reading(Reading reading) {
  const std::uint64_t now = now_ns();
  BusyWait& wait = busy_wait;
  if (wait.other_work != this_thread.other_work) wait = {this_thread.other_work, now, reading, now};
  if (wait.reading != reading) wait = {wait.other_work, wait.since, reading, now};
  const std::uint64_t cost = reading == Reading::kCycles ? 1 : 20;
  latest_reading = now + std::max(cost, (now - wait.alike_since) / 1024);
  slot().ahead_ns = latest_reading - slot().now_ns;
  if (slot().ahead_ns > std::max(kLeastLeadNs, (now - wait.since) / 32)) {
    const SignalsBlocked blocked;
    ask(Request::kCatchUp);
  }
  return now_ns();
}

std::int64_t origin_of(clockid_t clock) {
  switch (clock) {
    case CLOCK_REALTIME:
    case CLOCK_REALTIME_COARSE:
    case CLOCK_REALTIME_ALARM:
    case CLOCK_TAI:
      return kEpochSeconds;
    case CLOCK_MONOTONIC:
    case CLOCK_MONOTONIC_RAW:
    case CLOCK_MONOTONIC_COARSE:
    case CLOCK_BOOTTIME:
    case CLOCK_BOOTTIME_ALARM:
      return kUptimeSeconds;
    default:
      return 0;  // CPU time, as if the program had been busy throughout
  }
}

long get_time(clockid_t clock, timespec* time) {
  if (!attached()) return kernel(SYS_clock_gettime, clock, time);
  if (clock > CLOCK_TAI) return -EINVAL;
  *time = to_timespec(take_reading(Reading::kClock));
  time->tv_sec += origin_of(clock);
  return 0;
}

timespec time_of(clockid_t clock) {
  timespec time{};
  get_time(clock, &time);
  return time;
}

long get_time_of_day(timeval* time, void* zone) {
  const timespec now = time_of(CLOCK_REALTIME);
  if (time != nullptr) *time = {now.tv_sec, now.tv_nsec / 1000};
  if (zone != nullptr) *static_cast<struct timezone*>(zone) = {};
  return 0;
}

time_t get_seconds(time_t* seconds) {
  const time_t now = time_of(CLOCK_REALTIME).tv_sec;
  if (seconds != nullptr) *seconds = now;
  return now;
}

long get_ticks(tms* used) {
  const auto ticks = static_cast<clock_t>(take_reading(Reading::kClock) / kNanosecondsPerTick);
  if (used != nullptr) *used = {ticks, 0, 0, 0};
  return ticks + kUptimeSeconds * static_cast<long>(kNanosecondsPerSecond / kNanosecondsPerTick);
}

}  // namespace

std::uint64_t now_ns() { return std::max(slot().now_ns + slot().ahead_ns, latest_reading); }

bool is_valid(const timespec& time) {
  return time.tv_sec >= 0 && static_cast<std::uint64_t>(time.tv_nsec) < kNanosecondsPerSecond;
}

std::uint64_t to_nanoseconds(const timespec& duration) {
  if (duration.tv_sec < 0) return 0;
  if (duration.tv_sec > kLongestWaitSeconds) return exec::kNoDeadline;
  return duration.tv_sec * kNanosecondsPerSecond + duration.tv_nsec;
}

std::uint64_t to_nanoseconds(const timeval& duration) {
  return to_nanoseconds(timespec{duration.tv_sec, duration.tv_usec * 1000});
}

timespec to_timespec(std::uint64_t nanoseconds) {
  return {static_cast<time_t>(nanoseconds / kNanosecondsPerSecond),
          static_cast<long>(nanoseconds % kNanosecondsPerSecond)};
}

timeval to_timeval(std::uint64_t nanoseconds) {
  const timespec time = to_timespec(nanoseconds);
  return {time.tv_sec, time.tv_nsec / 1000};
}

std::uint64_t deadline_after(std::uint64_t nanoseconds) {
  return nanoseconds == exec::kNoDeadline ? nanoseconds : now_ns() + nanoseconds;
}

std::uint64_t deadline_after(const timespec* duration) {
  return duration == nullptr ? exec::kNoDeadline : deadline_after(to_nanoseconds(*duration));
}

std::uint64_t deadline_at(clockid_t clock, const timespec& time) {
  return to_nanoseconds(timespec{time.tv_sec - origin_of(clock), time.tv_nsec});
}

std::uint64_t time_left(std::uint64_t deadline) { return deadline - std::min(deadline, now_ns()); }

bool trap_cycle_counter(bool on) {
  return kernel(SYS_prctl, PR_SET_TSC, on ? PR_TSC_SIGSEGV : PR_TSC_ENABLE) == 0;
}

bool emulate_cycle_counter(ucontext_t& context) {
  greg_t* registers = context.uc_mcontext.gregs;
  const auto* code = pointer<const std::uint8_t>(registers[REG_RIP]);
  if (code[0] != 0x0F) return false;
  const bool with_processor = code[1] == 0x01 && code[2] == 0xF9;
  if (code[1] != 0x31 && !with_processor) return false;
  // The kernel's own clock code reads again if the real clock has ticked, so it must read for free.
  const bool in_vdso = registers[REG_RIP] - getauxval(AT_SYSINFO_EHDR) < kVdsoBytes;
  const std::uint64_t now = in_vdso ? now_ns() : take_reading(Reading::kCycles);
  const std::uint64_t cycles =
      (kUptimeSeconds * kNanosecondsPerSecond + now) * kCyclesPerNanosecond;
  registers[REG_RAX] = static_cast<greg_t>(cycles & UINT32_MAX);
  registers[REG_RDX] = static_cast<greg_t>(cycles >> 32U);
  if (with_processor) registers[REG_RCX] = 0;
  registers[REG_RIP] += with_processor ? 3 : 2;
  return true;
}

long read_clock(const SystemCall& call) {
  switch (call.number) {
    case SYS_clock_gettime:
      return get_time(call.integer(0), call.at<timespec>(1));
    case SYS_gettimeofday:
      return get_time_of_day(call.at<timeval>(0), call.at<void>(1));
    case SYS_time:
      return get_seconds(call.at<time_t>(0));
    case SYS_times:
      return get_ticks(call.at<tms>(0));
    default:
      *call.at<rusage>(1) = {.ru_utime = to_timeval(take_reading(Reading::kClock))};
      return 0;
  }
}

// The C library reads these clocks without a system call, so they are replaced by name.
#pragma GCC visibility push(default)
int replaced_clock_gettime(clockid_t clock, timespec* time) asm("clock_gettime");
int replaced_gettimeofday(timeval* time, void* zone) asm("gettimeofday");
time_t replaced_time(time_t* seconds) asm("time");
int replaced_timespec_get(timespec* time, int base) asm("timespec_get");
#pragma GCC visibility pop

int replaced_clock_gettime(clockid_t clock, timespec* time) {
  const long result = get_time(clock, time);
  if (result == 0) return 0;
  errno = static_cast<int>(-result);
  return -1;
}

int replaced_gettimeofday(timeval* time, void* zone) {
  return static_cast<int>(get_time_of_day(time, zone));
}

time_t replaced_time(time_t* seconds) { return get_seconds(seconds); }

int replaced_timespec_get(timespec* time, int base) {
  return base == TIME_UTC && get_time(CLOCK_REALTIME, time) == 0 ? base : 0;
}

}  // namespace rnicsim::preload
