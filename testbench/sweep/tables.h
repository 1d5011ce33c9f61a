// The results of a sweep as rows and sentences.
#pragma once

#include <string>
#include <vector>

#include "testbench/sweep/results.h"

namespace rnicsim::testbench::sweep {

using Rows = std::vector<std::vector<std::string>>;

/// The keys that any point has, in the order in which they first appear.
std::vector<std::string> keys_of(const Results& results);
/// Empty if the point does not set it.
std::string value_of(const PointResult& point, const std::string& key);
/// "qps = 64, size = 512".
std::string describe(const Values& values);

/// Every metric with its interval: a heading, and a row for each point, flow and size.
Rows full_table(const Results& results);
/// The main metrics, for people.
Rows short_table(const Results& results);
/// A line for each search.
std::string findings(const Results& results);
/// A line for each point that failed.
std::string failures(const Results& results);

std::string to_csv(const Results& results);
std::string to_html(const Results& results);

}  // namespace rnicsim::testbench::sweep
