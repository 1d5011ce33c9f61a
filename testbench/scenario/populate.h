#pragma once

#include "testbench/scenario/scenario.h"

namespace rnicsim::testbench {

class System;

/// Adds the scenario's traffic and faults to a system with its settings, and checks the names of
/// its counters. Throws sim::InputError.
void populate(System& system, const Scenario& scenario);

}  // namespace rnicsim::testbench
