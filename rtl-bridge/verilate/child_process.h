#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>

namespace rnicsim::rtl {

/// A fork of this program, which outlives neither this object nor the process that made it.
class ChildProcess {
 public:
  /// The child exits with 0 if `work` returns true, and with 1 if it returns false or throws.
  /// Throws sim::InputError if there can be no more processes.
  explicit ChildProcess(const std::function<bool()>& work);
  ~ChildProcess() { end(); }
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  /// As waitpid() gives it. Empty while the child runs.
  std::optional<int> status();
  /// Returns the status.
  int wait();
  /// Kills it, if it still runs.
  void end();

 private:
  pid_t pid_ = 0;
  std::optional<int> status_;
};

}  // namespace rnicsim::rtl
