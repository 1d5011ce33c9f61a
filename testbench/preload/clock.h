// Simulated time, as a program reads it.
#pragma once

#include <cstdint>
#include <ctime>

#include "testbench/preload/kernel.h"

namespace rnicsim::preload {

/// Fast, since perftest divides whole cycles by messages.
inline constexpr std::uint64_t kCyclesPerNanosecond = 10;
inline constexpr std::uint64_t kNanosecondsPerSecond = 1'000'000'000;

/// Since the start of the run. Unlike a program's reading, this costs nothing.
std::uint64_t now_ns();

bool is_valid(const timespec& time);
/// What is too long to simulate becomes exec::kNoDeadline, here and below.
std::uint64_t to_nanoseconds(const timespec& duration);
std::uint64_t to_nanoseconds(const timeval& duration);
timespec to_timespec(std::uint64_t nanoseconds);
timeval to_timeval(std::uint64_t nanoseconds);

std::uint64_t deadline_after(std::uint64_t nanoseconds);
/// Null is no deadline.
std::uint64_t deadline_after(const timespec* duration);
std::uint64_t deadline_at(clockid_t clock, const timespec& time);
std::uint64_t time_left(std::uint64_t deadline);

bool trap_cycle_counter(bool on);
/// Carries out the instruction that has faulted, if it is rdtsc or rdtscp.
bool emulate_cycle_counter(ucontext_t& context);

/// clock_gettime, gettimeofday, time, times and getrusage.
long read_clock(const SystemCall& call);

}  // namespace rnicsim::preload
