#include "model/sim/block.h"

#include <algorithm>

namespace rnicsim::sim {
namespace {

// A process's order is its phase, then 40 bits for its block, then 16 for itself.
constexpr unsigned kPhaseShift = 56;
constexpr unsigned kBlockShift = 16;
constexpr std::uint64_t kBlockMask = ((1ULL << kPhaseShift) - 1) >> kBlockShift << kBlockShift;

std::uint64_t phase_bits(Phase phase) { return static_cast<std::uint64_t>(phase) << kPhaseShift; }

}  // namespace

Process::Process(Block& block, Clock& clock, Phase phase)
    : Process(block, clock, phase_bits(phase) | (block.order_ & kBlockMask) | ++block.processes_) {}

Process::Process(Block& block, Clock& clock, std::uint64_t order)
    : order_(order), clock_(clock), block_(block) {}

Process::~Process() {
  cancel_wake();
  if (next_follower_ == this) return;
  // Only an exception leaves followers waiting.
  Process** link = &clock_.wheel().followers_;
  while (*link != this) link = &(*link)->next_follower_;
  *link = next_follower_;
}

std::uint64_t Block::next_order(Wheel& wheel, Phase phase) {
  std::uint64_t position = wheel.blocks_made_++;
  if (wheel.options_.shuffle != 0) position |= mix(wheel.options_.shuffle + mix(position)) << 24U;
  return phase_bits(phase) | ((position << kBlockShift) & kBlockMask);
}

Block::Block(const sc_core::sc_module_name& name, Clock& clock, Phase phase)
    : sc_module(name), Process(*this, clock, next_order(clock.wheel(), phase)) {
  wheel().blocks_.push_back(this);
}

Block::~Block() {
  // Blocks usually go in reverse order of making.
  std::vector<Block*>& blocks = wheel().blocks_;
  blocks.erase(std::find(blocks.rbegin(), blocks.rend(), this).base() - 1);
}

Counter::Counter(Block& block, std::string name, const char* meaning)
    : label_(std::make_unique<Label>(Label{std::move(name), meaning})) {
  block.counters_.push_back(this);
}

Counter::~Counter() = default;

void Block::inspect(Report& report) const {
  report.subject_ = name();
  this->report(report);
  for (const Part* part : parts_) part->report(report);
}

}  // namespace rnicsim::sim
