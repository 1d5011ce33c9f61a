#include "rtl-bridge/predictors/modules.h"

namespace rnicsim::rtl {

std::vector<ModuleRules> qp_cache_rules() { return {}; }

}  // namespace rnicsim::rtl
