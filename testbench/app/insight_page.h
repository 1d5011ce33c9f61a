#pragma once

#include <string>

#include "testbench/analysis/findings.h"
#include "testbench/scenario/scenario.h"
#include "testbench/system/system.h"

namespace rnicsim::app {

/// The HTML that --report writes. `error` is empty if every check held.
std::string report_page(const testbench::Scenario& scenario, const testbench::System& system,
                        const analysis::Findings& findings, const std::string& error);

}  // namespace rnicsim::app
