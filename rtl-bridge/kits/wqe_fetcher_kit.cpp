#include "rtl-bridge/kits/kit.h"

namespace rnicsim::rtl {

BlockKit wqe_fetcher_kit() { return {.name = "wqe_fetcher"}; }

}  // namespace rnicsim::rtl
