#pragma once

#include <memory>

#include "rtl-bridge/edge/stimulus.h"

namespace rnicsim::rtl::fetcher {

/// Each action is the whole turns of a few engines, interleaved, and the pushes that go with them.
std::unique_ptr<Generator> make_generator(const Geometry& geometry, const Limits& limits);
std::unique_ptr<CoverageModel> make_coverage(const Geometry& geometry, Coverage& coverage);

}  // namespace rnicsim::rtl::fetcher
