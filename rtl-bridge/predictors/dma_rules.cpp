#include "rtl-bridge/predictors/modules.h"

namespace rnicsim::rtl {

std::vector<ModuleRules> dma_rules() { return {}; }

}  // namespace rnicsim::rtl
