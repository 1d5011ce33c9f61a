#pragma once

#include <string>

#include "testbench/analysis/findings.h"
#include "testbench/scenario/scenario.h"
#include "testbench/system/system.h"

namespace rnicsim::app {

/// The document that --json writes (docs/commands.md). `error` is empty if every check held.
std::string json_result(const testbench::Scenario& scenario, const testbench::System& system,
                        const std::string& error, const analysis::Findings* findings = nullptr);

}  // namespace rnicsim::app
