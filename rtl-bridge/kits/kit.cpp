#include "rtl-bridge/kits/kit.h"

#include "model/sim/error.h"

namespace rnicsim::rtl {

const std::vector<BlockKit>& all_kits() {
  static const std::vector<BlockKit> kits{doorbell_kit(), dma_kit(),     wqe_fetcher_kit(),
                                          qp_cache_kit(), builder_kit(), parser_kit(),
                                          icrc_kit(),     mac_kit(),     dcqcn_kit()};
  return kits;
}

const ModuleKit& module_kit(std::string_view name) {
  for (const BlockKit& block : all_kits()) {
    for (const ModuleKit* module : block.modules) {
      if (module->rules().name == name) return *module;
    }
  }
  throw sim::InputError("there is no golden module '" + std::string(name) + "'");
}

}  // namespace rnicsim::rtl
