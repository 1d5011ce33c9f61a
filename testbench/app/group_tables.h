#pragma once

#include <cstddef>
#include <string>

#include "testbench/workloads/workload.h"

namespace rnicsim::app {

/// Result number `index` of a flow of many hosts, with the headings if it is the first.
std::string group_row(const testbench::Flow& flow, std::size_t index);

}  // namespace rnicsim::app
