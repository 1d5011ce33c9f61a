#pragma once

#include <cstdio>
#include <functional>
#include <string>

namespace rnicsim::testbench {
class System;
}

namespace rnicsim::app {

struct Outcome {
  bool complete = true;  ///< false if a signal stopped the run
  std::string error;     ///< empty if all held
  int status = 1;        ///< to exit with, after an error in a complete run
};

/// Software that a command runs on the hosts in place of a scenario's flows.
class Guests {
 public:
  virtual ~Guests() = default;

  /// Calls System::run(), and lets what that throws by.
  virtual Outcome run(testbench::System& system, std::FILE* console,
                      const std::function<void()>& between_slices) = 0;
  /// The run's JSON, with what they have to add.
  [[nodiscard]] virtual std::string extend(const std::string& json) const = 0;
};

}  // namespace rnicsim::app
