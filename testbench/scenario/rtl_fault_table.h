#pragma once

#include <string>

#include "traces/text/document.h"

namespace rnicsim::testbench {

/// An edit to the RTL of a block, which then runs as RTL.
struct RtlFault {
  std::string place;
  std::string block;
  std::string file;
  std::string find;
  std::string replace;
};

/// Throws sim::InputError with the place and the cause.
RtlFault read_rtl_fault(const Table& table);

}  // namespace rnicsim::testbench
