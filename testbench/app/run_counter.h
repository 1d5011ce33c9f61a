#pragma once

#include <chrono>
#include <cstddef>

namespace rnicsim::app {

/// Says on standard error how many runs have ended and how long the rest will take: on one line of
/// a terminal, or else a line every few seconds.
class RunCounter {
 public:
  /// `stored` runs were done before, and `to_run` are still to be.
  RunCounter(std::size_t stored, std::size_t to_run);
  ~RunCounter();
  RunCounter(const RunCounter&) = delete;
  RunCounter& operator=(const RunCounter&) = delete;

  void update(std::size_t ended);

 private:
  using Clock = std::chrono::steady_clock;

  std::size_t stored_;
  std::size_t to_run_;
  bool terminal_;
  bool drawn_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_said_ = start_;
};

}  // namespace rnicsim::app
