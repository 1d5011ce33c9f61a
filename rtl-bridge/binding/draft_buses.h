#pragma once

#include <vector>

#include "rtl-bridge/binding/draft_ports.h"
#include "rtl-bridge/edge/predictor.h"

namespace rnicsim::rtl {

/// draft_ports(), after the ports of AXI buses and TLP streams have gone to [bus.NAME] tables.
PortDraft draft_with_buses(std::vector<NamedPort> ports, const ModuleRules& rules);

}  // namespace rnicsim::rtl
