#pragma once

#include <cstdint>

#include "model/sim/time.h"
#include "model/sim/wheel.h"

namespace rnicsim::sim {

/// A clock domain. It never ticks: it only says when its edges are. Edge n is at
/// floor(n / frequency) picoseconds exactly, so clocks keep their ratios and never drift.
class Clock {
 public:
  /// `hertz` is below 1 THz.
  Clock(Wheel& wheel, std::uint64_t hertz);
  Clock(const Clock&) = delete;
  Clock& operator=(const Clock&) = delete;

  static std::uint64_t hertz_from_mhz(double mhz);

  [[nodiscard]] Wheel& wheel() const { return wheel_; }
  [[nodiscard]] std::uint64_t hertz() const { return hertz_; }

  [[nodiscard]] Time time_of(Cycle cycle) const {
    if (!is_small(cycle)) [[unlikely]] {
      return time_of_large(cycle);
    }
    return time_of_small(cycle);
  }
  /// The first edge at or after `time`. Also the number of cycles that cover a duration.
  [[nodiscard]] Cycle at_or_after(Time time) const {
    if (time >= edges_per_ps_.short_factors) [[unlikely]] {
      return at_or_after_large(time);
    }
    return edges_per_ps_.times_short(time).rounded_up();
  }
  /// The first edge that samples a change made at `time`.
  [[nodiscard]] Cycle after(Time time) const { return at_or_after(time + 1); }

  /// Whether a process of this clock is being run.
  [[nodiscard]] bool is_running() const { return running_ != kNever; }
  /// The latest edge at or before the present.
  [[nodiscard]] Cycle now() const {
    if (running_ == kNever) [[unlikely]] {
      return find_now();
    }
    return running_;
  }

 private:
  friend class Process;
  friend class Wheel;
  using Wide = __uint128_t;

  struct Product {
    [[nodiscard]] std::uint64_t rounded_up() const { return whole + (fraction != 0 ? 1 : 0); }

    std::uint64_t whole;
    std::uint64_t fraction;  // its first 64 bits
  };
  enum class Round : std::uint8_t { kDown, kUp };
  /// A number below one, to 128 bits: enough that no product with 64 bits rounds the wrong way.
  struct Fraction {
    Fraction(std::uint64_t numerator, std::uint64_t denominator, Round round);

    [[nodiscard]] Product times(std::uint64_t factor) const;
    [[nodiscard]] Product times_short(std::uint64_t factor) const {
      const Wide product = Wide{factor} * short_bits;
      return {static_cast<std::uint64_t>(product >> 64U), static_cast<std::uint64_t>(product)};
    }

    std::uint64_t short_factors;  // below this, 64 bits are enough
    std::uint64_t short_bits;
    std::uint64_t high;
    std::uint64_t low;
  };

  [[nodiscard]] bool is_small(Cycle cycle) const { return cycle < period_fraction_.short_factors; }
  [[nodiscard]] Time time_of_small(Cycle cycle) const {
    return cycle * period_whole_ + period_fraction_.times_short(cycle).whole;
  }
  [[nodiscard, gnu::pure]] Time time_of_large(Cycle cycle) const;
  [[nodiscard, gnu::pure]] Cycle at_or_after_large(Time time) const;
  [[nodiscard, gnu::pure]] Cycle find_now() const;

  Cycle running_ = kNever;  // the present edge, while a process of this clock runs
  Wheel& wheel_;
  std::uint64_t hertz_;
  std::uint64_t period_whole_;
  Fraction period_fraction_;
  Fraction edges_per_ps_;
};

}  // namespace rnicsim::sim
