#include "rtl-bridge/predictors/modules.h"

#include <algorithm>

namespace rnicsim::rtl {

const std::vector<ModuleRules>& all_modules() {
  static const std::vector<ModuleRules> modules = [] {
    std::vector<ModuleRules> all;
    for (const auto rules_of_block :
         {doorbell_rules, dma_rules, wqe_fetcher_rules, qp_cache_rules, builder_rules, parser_rules,
          icrc_rules, mac_rules, dcqcn_rules}) {
      for (ModuleRules& rules : rules_of_block()) all.push_back(std::move(rules));
    }
    return all;
  }();
  return modules;
}

const ModuleRules* find_module(std::string_view name) {
  const auto found = std::ranges::find(all_modules(), name, &ModuleRules::name);
  return found == all_modules().end() ? nullptr : &*found;
}

}  // namespace rnicsim::rtl
