#pragma once

#include <string>
#include <vector>

namespace rnicsim::rtl {

struct ProgramOutcome {
  bool started = false;
  bool ok = false;     ///< it exited with status 0
  std::string output;  ///< standard output and error; or why it did not start
};

/// Runs a program from PATH in `folder`, without a shell, and waits for it.
ProgramOutcome run_program(std::vector<std::string> arguments, const std::string& folder = ".");

/// The cores that this process may run on.
unsigned usable_cores();

/// `word` as a shell must be given it, in quotes if it needs them.
std::string shell_word(const std::string& word);

}  // namespace rnicsim::rtl
