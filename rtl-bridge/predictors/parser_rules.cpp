#include "rtl-bridge/predictors/modules.h"

namespace rnicsim::rtl {

std::vector<ModuleRules> parser_rules() { return {}; }

}  // namespace rnicsim::rtl
