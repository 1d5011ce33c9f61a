#pragma once

#include <cstdint>
#include <limits>

namespace rnicsim::sim {

/// Simulated time in picoseconds.
using Time = std::uint64_t;
/// The number of a rising edge of one clock; edge 0 is at time 0.
using Cycle = std::uint64_t;

inline constexpr Time kNanosecond = 1000;
inline constexpr Time kMicrosecond = 1000 * kNanosecond;
inline constexpr Time kMillisecond = 1000 * kMicrosecond;
inline constexpr Time kSecond = 1000 * kMillisecond;

/// Later than any time or cycle.
inline constexpr std::uint64_t kNever = std::numeric_limits<std::uint64_t>::max();

/// For reports only: modelled state is integer.
constexpr double microseconds(Time time) { return static_cast<double>(time) / kMicrosecond; }

/// Of three times or cycles. GCC 12 makes a loop over memory of std::max({a, b, c}).
constexpr std::uint64_t latest(std::uint64_t a, std::uint64_t b, std::uint64_t c) {
  const std::uint64_t ab = a > b ? a : b;
  return ab > c ? ab : c;
}

template <class T>
constexpr T ceil_div(T value, T divisor) {
  return (value + divisor - 1) / divisor;
}

}  // namespace rnicsim::sim
