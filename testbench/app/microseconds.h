#pragma once

#include "model/sim/time.h"

namespace rnicsim::app {

inline double microseconds(sim::Time time) { return static_cast<double>(time) / sim::kMicrosecond; }

}  // namespace rnicsim::app
