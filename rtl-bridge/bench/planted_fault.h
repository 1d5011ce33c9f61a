#pragma once

#include <string>

namespace rnicsim::rtl {

/// A copy of the RTL in `folder`, or of the reference if that is empty, in which `find` is replaced
/// in one file. Returns the copy's folder, which lies in the user's build cache. Throws
/// sim::InputError unless the file has `find` exactly once.
std::string plant_fault(const std::string& folder, const std::string& file, const std::string& find,
                        const std::string& replace);

}  // namespace rnicsim::rtl
