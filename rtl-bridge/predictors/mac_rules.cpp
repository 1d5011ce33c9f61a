#include "rtl-bridge/predictors/modules.h"

namespace rnicsim::rtl {

std::vector<ModuleRules> mac_rules() { return {}; }

}  // namespace rnicsim::rtl
