#include "rtl-bridge/predictors/modules.h"

namespace rnicsim::rtl {

std::vector<ModuleRules> wqe_fetcher_rules() { return {}; }

}  // namespace rnicsim::rtl
