// The search for the smallest caches that meet a target.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "testbench/sweep/plan.h"
#include "testbench/sweep/results.h"

namespace rnicsim::testbench::sweep {

/// Gives the results of these points, in their order.
using Evaluate = std::function<std::vector<PointResult>(const std::vector<Point>&)>;

/// "90%" of the line rate, "gbps>=80" or "p99_us<=20". Throws sim::InputError.
Target parse_target(const std::string& text);
std::string to_text(const Target& target);
/// "qp_cache,page_cache" as the keys of their entries. Throws sim::InputError.
std::vector<std::string> parse_caches(const std::string& text);

/// For each of the plan's points, whatever it says of `keys`: starts with all those caches very
/// large, and shrinks one after the other, by bisection, for as long as the mean over the seeds
/// meets the target in every flow. Adds every point that it tried to `results`, and the findings.
void search(const Plan& plan, const std::vector<std::string>& keys, const Evaluate& evaluate,
            Results& results);

}  // namespace rnicsim::testbench::sweep
