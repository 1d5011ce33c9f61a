#include "testbench/analysis/nic_parts.h"

#include <stdexcept>
#include <string>

namespace rnicsim::analysis {
namespace {

template <class T>
void pick(T*& into, sim::Block* block) {
  if (auto* found = dynamic_cast<T*>(block)) into = found;
}

}  // namespace

std::vector<NicParts> find_parts(const testbench::System& system) {
  std::vector<NicParts> all(system.hosts());
  for (unsigned index = 0; index < all.size(); ++index) {
    all[index].params = system.settings().of_host(index).nic;
    all[index].nic = &system.nic(index);
    all[index].host = &system.host(index);
  }
  for (sim::Block* block : system.wheel().blocks()) {
    const std::string name = block->name();
    if (!name.starts_with("nic")) continue;
    NicParts& parts = all.at(std::stoul(name.substr(3)));
    const std::string local = name.substr(name.find('.') + 1);
    if (local == "dcqcn") parts.dcqcn = block;
    if (local == "pcie.dma") parts.dma = block;
    if (local == "pcie.link") parts.pcie_link = block;
    pick(parts.scheduler, block);
    pick(parts.transmitter, block);
    pick(parts.receiver, block);
    pick(parts.streams, block);
    if (auto* cache = dynamic_cast<ContextCache*>(block)) parts.caches.push_back(cache);
  }
  return all;
}

sim::Time NicParts::paused_time() const { return nic->mac().paused_time(); }

const sim::Counter* find_counter(const sim::Block& block, std::string_view name) {
  for (const sim::Counter* counter : block.counters()) {
    if (counter->name() == name) return counter;
  }
  return nullptr;
}

std::uint64_t count_of(const sim::Block& block, std::string_view name) {
  if (const sim::Counter* counter = find_counter(block, name)) return counter->value();
  throw std::logic_error(std::string(block.name()) + " has no counter " + std::string(name));
}

}  // namespace rnicsim::analysis
