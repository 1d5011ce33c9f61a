#include "rtl-bridge/kits/kit.h"

namespace rnicsim::rtl {

const std::vector<BlockKit>& all_kits() {
  static const std::vector<BlockKit> kits{doorbell_kit(), dma_kit(),     wqe_fetcher_kit(),
                                          qp_cache_kit(), builder_kit(), parser_kit(),
                                          icrc_kit(),     mac_kit(),     dcqcn_kit()};
  return kits;
}

}  // namespace rnicsim::rtl
