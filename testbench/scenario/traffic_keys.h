#pragma once

#include <string>
#include <vector>

#include "testbench/scenario/table_reader.h"

namespace rnicsim::testbench {

/// "500k", "2M": powers of ten, unlike a size's.
std::uint64_t to_rate(const std::string& text);

/// The keys of a flow that fill its TrafficSpec, but for the trace.
std::vector<std::pair<std::string, Keys<FlowSpec>::Setter>> traffic_keys();

}  // namespace rnicsim::testbench
