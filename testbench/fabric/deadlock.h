#pragma once

#include <deque>
#include <vector>

#include "testbench/fabric/switch.h"

namespace rnicsim::testbench {

/// Paused queues, each of which waits for the next, and the last for the first.
struct WaitCycle {
  unsigned priority = 0;
  std::vector<const SwitchPort*> ports;  ///< empty if there is no cycle

  /// A line for each port.
  [[nodiscard]] std::string text() const;
};

/// A cycle that would stand even if every queue outside such cycles drained. `switches` are in the
/// order of their nodes.
WaitCycle find_deadlock(const std::deque<Switch>& switches);

}  // namespace rnicsim::testbench
