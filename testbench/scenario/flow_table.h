#pragma once

#include <vector>

#include "testbench/workloads/flow_spec.h"
#include "traces/text/document.h"

namespace rnicsim::testbench {

std::vector<std::string> flow_keys();

/// The valid flow that a [[flow]] table, or perftest's flags under the same keys, describe. Throws
/// sim::InputError with the place of the key at fault. A flow of many hosts needs the number of
/// `hosts`.
FlowSpec read_flow(const Table& table, const std::vector<FlowSpec>& earlier = {},
                   std::uint32_t hosts = 0);

}  // namespace rnicsim::testbench
