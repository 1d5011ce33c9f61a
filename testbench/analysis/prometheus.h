#pragma once

#include <string>

#include "model/sim/wheel.h"

namespace rnicsim::analysis {

/// Every counter in Prometheus's text format. Hosts, priorities, switches and links are labels.
std::string prometheus_text(const sim::Wheel& wheel);

}  // namespace rnicsim::analysis
