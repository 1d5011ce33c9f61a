#pragma once

#include <vector>

#include "testbench/app/command.h"

namespace rnicsim::app {

/// Runs the command that the arguments name, or prints the help or the version. Returns the exit
/// status. Throws sim::InputError for bad usage.
int run_command_line(const std::vector<Command>& commands, int argc, const char* const* argv);

}  // namespace rnicsim::app
