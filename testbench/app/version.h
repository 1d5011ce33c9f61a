#pragma once

#include <string>

namespace rnicsim::app {

inline std::string version() { return RNICSIM_VERSION; }

}  // namespace rnicsim::app
