#include "rtl-bridge/kits/kit.h"

namespace rnicsim::rtl {

BlockKit doorbell_kit() { return {.name = "doorbell"}; }

}  // namespace rnicsim::rtl
