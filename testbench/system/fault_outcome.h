#pragma once

#include <vector>

#include "testbench/fabric/fault.h"

namespace rnicsim::testbench {

struct RecoveryLog;

/// Reads in the log of its host what came of a fault that has fired. The driver and the flows know
/// nothing of the script, so their entries are matched to it by symptom and by time. `all` are the
/// faults in any NIC.
FaultOutcome outcome_of(const ScriptedFault& fault, const std::vector<const ScriptedFault*>& all,
                        const RecoveryLog& log);

}  // namespace rnicsim::testbench
