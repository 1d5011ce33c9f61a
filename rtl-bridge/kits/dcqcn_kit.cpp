#include "rtl-bridge/kits/kit.h"

namespace rnicsim::rtl {

BlockKit dcqcn_kit() { return {.name = "dcqcn"}; }

}  // namespace rnicsim::rtl
