#include "rtl-bridge/predictors/modules.h"

namespace rnicsim::rtl {

std::vector<ModuleRules> icrc_rules() { return {}; }

}  // namespace rnicsim::rtl
