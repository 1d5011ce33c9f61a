// What the bench needs for the module `dcqcn`.
#pragma once

#include <memory>

#include "rtl-bridge/edge/stimulus.h"
#include "rtl-bridge/predictors/dcqcn_edge.h"

namespace rnicsim::rtl::dcqcn {

/// `profile` holds the registers that the settings of the run give.
std::unique_ptr<Generator> make_generator(const Registers& profile, const Limits& limits);
std::unique_ptr<Environment> make_contexts(sim::Random random);
std::unique_ptr<CoverageModel> make_coverage(const Limits& limits, Coverage& coverage);

}  // namespace rnicsim::rtl::dcqcn
