#pragma once

#include "testbench/analysis/findings.h"

namespace rnicsim::analysis {

/// What limited a period whose loads and latency are known. docs/analysis.md has the rules.
Bottleneck find_bottleneck(const Period& period);

}  // namespace rnicsim::analysis
