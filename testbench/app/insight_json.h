#pragma once

#include <nlohmann/json_fwd.hpp>

#include "testbench/analysis/findings.h"

namespace rnicsim::app {

/// The key `analysis` of --json: see docs/analysis.md.
nlohmann::ordered_json insight_json(const analysis::Findings& findings);

}  // namespace rnicsim::app
