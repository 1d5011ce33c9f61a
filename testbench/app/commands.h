#pragma once

#include <vector>

#include "testbench/app/command.h"

namespace rnicsim::app {

/// In the order of the help. Each is defined in a file of its own.
std::vector<Command> all_commands();

}  // namespace rnicsim::app
