// A design, and how a command line names it.
#pragma once

#include <string>
#include <vector>

#include "testbench/app/cosim_options.h"

namespace rnicsim::app {

struct CosimTarget {
  std::string word;  ///< what names this design alone, from any directory
  rtl::Design design;
};

/// As rtl::Design::load().
std::vector<CosimTarget> load_targets(const std::string& name, const NicParams& params,
                                      const rtl::DesignOptions& options);

/// The command that gives the first failure again, from any directory. Empty if there is none.
std::string reproduce_command(const CosimRequest& request, const CosimTarget& target,
                              const rtl::Regression& run);

}  // namespace rnicsim::app
