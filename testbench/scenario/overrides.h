#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace rnicsim::testbench {

/// What the command line says, which wins over any file.
struct Overrides {
  std::optional<std::string> profile;
  std::vector<std::string> assignments;  ///< "KEY=VALUE"
  std::optional<std::uint64_t> seed;
  bool check = true;  ///< sim.check, unless a file or an assignment sets it
  bool needs_flows = true;
};

}  // namespace rnicsim::testbench
