// The parts of the kit of block `doorbell`.
#pragma once

#include <memory>

#include "rtl-bridge/kits/kit.h"
#include "rtl-bridge/predictors/doorbell_edge.h"

namespace rnicsim::rtl::doorbell {

std::unique_ptr<Generator> make_generator(std::uint32_t push_buffers, const Limits& limits);
std::unique_ptr<Environment> make_consumer(sim::Random random);
std::unique_ptr<CoverageModel> make_coverage(const Limits& limits, Coverage& coverage);

}  // namespace rnicsim::rtl::doorbell
