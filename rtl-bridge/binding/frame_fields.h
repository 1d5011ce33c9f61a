// Where the fields of a frame lie, to the bit.
#pragma once

#include <vector>

#include "rtl-bridge/binding/fields.h"

namespace rnicsim::rtl {

/// Those that need only the frame's headers.
std::vector<Field> header_fields_of_frames();
/// "icrc" and "fcs", as numbers. Each is worked out where the golden frame does not hold it.
std::vector<Field> trailer_fields(Interface::Content content);

}  // namespace rnicsim::rtl
