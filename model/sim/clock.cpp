#include "model/sim/clock.h"

#include <cmath>
#include <numeric>
#include <stdexcept>

namespace rnicsim::sim {
namespace {

std::uint64_t checked(std::uint64_t hertz) {
  if (hertz == 0 || hertz >= kSecond) throw std::invalid_argument("clock frequency out of range");
  return hertz;
}

}  // namespace

// Each fraction errs away from the direction in which its products are rounded.
Clock::Clock(Wheel& wheel, std::uint64_t hertz)
    : wheel_(wheel),
      hertz_(checked(hertz)),
      period_whole_(kSecond / hertz_),
      period_fraction_(kSecond % hertz_, hertz_, Round::kUp),
      edges_per_ps_(hertz_, kSecond, Round::kDown) {}

// In lowest terms, products are multiples of 1 / denominator: an error below that does no harm.
Clock::Fraction::Fraction(std::uint64_t numerator, std::uint64_t denominator, Round round)
    : short_factors(kNever / (denominator / std::gcd(numerator, denominator))) {
  const Wide first = Wide{numerator} << 64U;
  const Wide second = (first % denominator) << 64U;
  Wide bits = ((first / denominator) << 64U) + second / denominator;
  if (round == Round::kUp && second % denominator != 0) ++bits;
  high = static_cast<std::uint64_t>(bits >> 64U);
  low = static_cast<std::uint64_t>(bits);
  short_bits = high + (round == Round::kUp && low != 0 ? 1 : 0);
}

Clock::Product Clock::Fraction::times(std::uint64_t factor) const {
  const auto carried = static_cast<std::uint64_t>((Wide{factor} * low) >> 64U);
  const std::uint64_t fraction = factor * high + carried;
  const auto whole = static_cast<std::uint64_t>((Wide{factor} * high) >> 64U);
  return {whole + (fraction < carried ? 1 : 0), fraction};
}

// These three stay out of line, as their callers are inlined in hundreds of places.
[[gnu::noinline]] Time Clock::time_of_large(Cycle cycle) const {
  return cycle * period_whole_ + period_fraction_.times(cycle).whole;
}

[[gnu::noinline]] Cycle Clock::at_or_after_large(Time time) const {
  return edges_per_ps_.times(time).rounded_up();
}

[[gnu::noinline]] Cycle Clock::find_now() const { return after(wheel_.now()) - 1; }

std::uint64_t Clock::hertz_from_mhz(double mhz) {
  return static_cast<std::uint64_t>(std::llround(mhz * 1e6));
}

}  // namespace rnicsim::sim
