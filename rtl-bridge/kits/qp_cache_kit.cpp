#include "rtl-bridge/kits/kit.h"

namespace rnicsim::rtl {

BlockKit qp_cache_kit() { return {.name = "qp_cache"}; }

}  // namespace rnicsim::rtl
