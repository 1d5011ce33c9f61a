#include "rtl-bridge/predictors/modules.h"

namespace rnicsim::rtl {

std::vector<ModuleRules> dcqcn_rules() { return {}; }

}  // namespace rnicsim::rtl
