// Runs each simulation in a process of its own, so that a crash or a hang ends only that one.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <stdexcept>

#include "rtl-bridge/bench/outcome.h"

namespace rnicsim::rtl {

struct Interrupted : std::runtime_error {
  Interrupted() : runtime_error("interrupted") {}
};

struct Children {
  std::size_t jobs = 1;
  std::chrono::seconds timeout{300};  ///< for each child
  /// Once this says so, run() ends its children and throws Interrupted.
  std::function<bool()> interrupted;

  /// Calls `work(0)` to `work(count - 1)` in children, and `take` here, in the same order, until it
  /// returns false. Throws sim::InputError if a child did.
  void run(std::size_t count, const std::function<Outcome(std::size_t)>& work,
           const std::function<bool(std::size_t, Outcome)>& take) const;
  [[nodiscard]] Outcome run_one(const std::function<Outcome()>& work) const;
};

}  // namespace rnicsim::rtl
