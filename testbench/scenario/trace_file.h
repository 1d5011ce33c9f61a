#pragma once

#include <string>

#include "testbench/workloads/traffic_spec.h"

namespace rnicsim::testbench {

/// A CSV file of work requests: see docs/workloads.md. Throws sim::InputError with the line.
Trace read_trace(const std::string& path);

}  // namespace rnicsim::testbench
