#include "rtl-bridge/kits/kit.h"

namespace rnicsim::rtl {

BlockKit dma_kit() { return {.name = "dma"}; }

}  // namespace rnicsim::rtl
