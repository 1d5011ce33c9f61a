// The findings of an analysis in words and rows, for the console and the report alike.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "testbench/analysis/findings.h"

namespace rnicsim::app {

/// The first is the heading.
using Rows = std::vector<std::vector<std::string>>;

std::string title_of(const analysis::Period& period);
std::string title_of(const analysis::Breakdown& sums);
std::string verdict_of(const analysis::Period& period);
/// All of the period's breakdowns if there are at most `most`, or else that many of the slowest.
std::vector<const analysis::Breakdown*> slowest(const analysis::Period& period, std::size_t most);

Rows stage_rows(const analysis::Breakdown& sums);
Rows load_rows(const analysis::Period& period, std::size_t most);
Rows cache_rows(const analysis::Findings& findings, std::size_t most);

}  // namespace rnicsim::app
