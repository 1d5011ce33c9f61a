#pragma once

#include <span>
#include <string>

#include "model/sim/block.h"

namespace rnicsim::testbench {

/// As in "nic0.mac.tx_frames".
std::string full_name(const sim::Block& block, const sim::Counter& counter);
/// Throws sim::InputError, with the nearest name, if none of `blocks` has it.
const sim::Counter& find_counter(std::span<sim::Block* const> blocks, const std::string& name);

}  // namespace rnicsim::testbench
