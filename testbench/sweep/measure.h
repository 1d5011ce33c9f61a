#pragma once

#include <string>
#include <vector>

#include "testbench/sweep/plan.h"
#include "testbench/sweep/results.h"

namespace rnicsim::testbench::sweep {

/// The metrics that every measurement has, in the order of a table. The scenario's `counters`
/// follow.
const std::vector<std::string>& metric_names();

/// Simulates seed number `seed` of a point. Whatever goes wrong is the run's error.
Run measure(const Plan& plan, const Point& point, std::uint64_t seed);

}  // namespace rnicsim::testbench::sweep
