// The flags of `rnicsim cosim`.
#pragma once

#include <string>
#include <vector>

#include "rtl-bridge/bench/regression.h"
#include "testbench/app/command.h"

namespace rnicsim::app {

struct CosimRequest {
  std::vector<std::string> targets;  ///< blocks and bindings, or with `init` the RTL's files
  testbench::Overrides overrides{.check = false};
  rtl::DesignOptions design;
  rtl::RegressionOptions regression{.failure_folder = "cosim-failures"};
  std::vector<std::string> comparisons;  ///< "MODE" or "INTERFACE=MODE"
  bool actions_given = false;
  bool holes_fail = false;
  std::string json;
  std::string junit;
  std::string coverage_file;

  bool init = false;
  rtl::DraftRequest draft;
};

void add_cosim_flags(Command& command, CosimRequest& request);

}  // namespace rnicsim::app
