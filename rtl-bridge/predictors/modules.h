// The edges and predictors of all reference modules. Nothing in this folder needs SystemC.
#pragma once

#include <string_view>
#include <vector>

#include "rtl-bridge/edge/predictor.h"

namespace rnicsim::rtl {

std::vector<ModuleRules> doorbell_rules();
std::vector<ModuleRules> dma_rules();
std::vector<ModuleRules> wqe_fetcher_rules();
std::vector<ModuleRules> qp_cache_rules();
std::vector<ModuleRules> builder_rules();
std::vector<ModuleRules> parser_rules();
std::vector<ModuleRules> icrc_rules();
std::vector<ModuleRules> mac_rules();
std::vector<ModuleRules> dcqcn_rules();

const std::vector<ModuleRules>& all_modules();
/// Null if there is none.
const ModuleRules* find_module(std::string_view name);

}  // namespace rnicsim::rtl
