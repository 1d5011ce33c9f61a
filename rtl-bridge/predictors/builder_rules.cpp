#include "rtl-bridge/predictors/modules.h"

namespace rnicsim::rtl {

std::vector<ModuleRules> builder_rules() { return {}; }

}  // namespace rnicsim::rtl
