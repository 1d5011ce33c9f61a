#include "rtl-bridge/predictors/modules.h"

namespace rnicsim::rtl {

std::vector<ModuleRules> doorbell_rules() { return {}; }

}  // namespace rnicsim::rtl
