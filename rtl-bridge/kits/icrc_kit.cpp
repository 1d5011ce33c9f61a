#include "rtl-bridge/kits/kit.h"

namespace rnicsim::rtl {

BlockKit icrc_kit() { return {.name = "icrc"}; }

}  // namespace rnicsim::rtl
