#pragma once

#include <string>

struct rnic_cc_algorithm;

namespace rnicsim::testbench {

/// Loads a user's congestion control from a shared object, or from a C or C++ file, which it
/// compiles and caches. It stays loaded. Throws sim::InputError.
const rnic_cc_algorithm* load_algorithm(const std::string& file);

}  // namespace rnicsim::testbench
