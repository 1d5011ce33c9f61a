#include "rtl-bridge/kits/kit.h"

namespace rnicsim::rtl {

BlockKit mac_kit() { return {.name = "mac"}; }

}  // namespace rnicsim::rtl
