#include "rtl-bridge/kits/kit.h"

namespace rnicsim::rtl {

BlockKit parser_kit() { return {.name = "parser"}; }

}  // namespace rnicsim::rtl
