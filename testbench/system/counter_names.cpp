#include "testbench/system/counter_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "model/sim/error.h"

namespace rnicsim::testbench {

std::string full_name(const sim::Block& block, const sim::Counter& counter) {
  return std::string(block.name()) + "." + counter.name();
}

const sim::Counter& find_counter(std::span<sim::Block* const> blocks, const std::string& name) {
  constexpr std::size_t kMostHints = 20'000;
  for (const sim::Block* block : blocks) {
    if (!name.starts_with(block->name())) continue;
    for (const sim::Counter* counter : block->counters()) {
      if (full_name(*block, *counter) == name) return *counter;
    }
  }
  // In a large system, the blocks whose names begin like it come first.
  std::vector<const sim::Block*> likely(blocks.begin(), blocks.end());
  const std::string head = name.substr(0, name.find('.'));
  std::stable_partition(likely.begin(), likely.end(), [&](const auto* block) {
    return std::string_view(block->name()).starts_with(head);
  });
  std::vector<std::string> names;
  for (const sim::Block* block : likely) {
    if (names.size() > kMostHints) break;
    for (const sim::Counter* counter : block->counters()) {
      names.push_back(full_name(*block, *counter));
    }
  }
  throw sim::InputError(
      fmt::format("unknown counter '{}'; the nearest is '{}'", name, sim::nearest(name, names)));
}

}  // namespace rnicsim::testbench
