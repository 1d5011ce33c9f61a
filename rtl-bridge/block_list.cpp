// The names and settings that users see.
#include <algorithm>
#include <iterator>
#include <set>

#include "model/sim/error.h"
#include "model/sim/params.h"
#include "rtl-bridge/binding/binding.h"
#include "rtl-bridge/cosim.h"
#include "rtl-bridge/design.h"
#include "traces/text/units.h"
#include "traces/text/words.h"

namespace rnicsim::rtl {
namespace {

void check_name(const std::string& name) {
  std::vector<std::string> known = {"all"};
  for (const BlockInfo& block : reference_blocks()) known.emplace_back(block.name);
  if (std::ranges::find(known, name) != known.end()) return;
  const std::string choices = listed(known) + ", or give a binding file";
  if (name.empty()) throw sim::InputError("an RTL block name is missing; choose from " + choices);
  throw sim::InputError("unknown RTL block '" + name + "'; did you mean '" +
                        sim::nearest(name, known) + "'? Choose from " + choices);
}

}  // namespace

void CosimParams::declare(sim::ParamSet& params) {
  params.flag("cosim.scoreboard", scoreboard,
              "run the model beside each RTL block and compare them in every cycle");
}

std::span<const BlockInfo> reference_blocks() {
  static const std::vector<BlockInfo> blocks = [] {
    std::vector<BlockInfo> all;
    for (const BlockKit& kit : all_kits()) {
      if (!kit.modules.empty()) all.push_back({kit.name, kit.description});
    }
    return all;
  }();
  return blocks;
}

std::vector<std::string> parse_blocks(std::string_view list) {
  std::set<std::string, std::less<>> named;
  for (const std::string_view part : split(list, ",")) {
    const std::string_view word = trimmed(part);
    if (!names_binding(word)) check_name(plain(word));
    named.insert(names_binding(word) ? std::string(word) : plain(word));
  }
  std::vector<std::string> blocks;
  for (const BlockInfo& block : reference_blocks()) {
    if (named.contains("all") || named.contains(block.name)) blocks.emplace_back(block.name);
  }
  std::ranges::copy_if(named, std::back_inserter(blocks), names_binding);
  return blocks;
}

}  // namespace rnicsim::rtl
