#pragma once

#include <string>

#include "testbench/system/system.h"

namespace rnicsim::app {

/// What came of each fault in a NIC that has fired; empty if none has.
std::string fault_outcomes(const testbench::System& system);
/// Completes "never fired:".
std::string why_idle(const testbench::ScriptedFault& fault);

}  // namespace rnicsim::app
