#pragma once

#include <vector>

#include "testbench/fabric/fault.h"
#include "testbench/fabric/topology.h"
#include "testbench/workloads/flow_spec.h"
#include "traces/text/document.h"

namespace rnicsim::testbench {

/// The valid fault that a [[fault]] table describes; unless it has a name, its place is its name.
/// Throws sim::InputError with the place of the key at fault.
FaultSpec read_fault(const Table& table, const std::vector<FlowSpec>& flows,
                     const Topology* topology = nullptr);

}  // namespace rnicsim::testbench
