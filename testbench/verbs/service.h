#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "testbench/exec/handler.h"

namespace rnicsim::verbs {

/// Serves libibverbs and librdmacm to the programs on these hosts. See docs/verbs.md.
std::unique_ptr<exec::Service> make_service(std::vector<testbench::Host*> hosts,
                                            std::uint32_t link_gbps);

}  // namespace rnicsim::verbs
