#include "rtl-bridge/kits/kit.h"

namespace rnicsim::rtl {

BlockKit builder_kit() { return {.name = "builder"}; }

}  // namespace rnicsim::rtl
