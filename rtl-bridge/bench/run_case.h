#pragma once

#include "rtl-bridge/bench/outcome.h"
#include "rtl-bridge/bench/test_case.h"

namespace rnicsim::rtl {

struct RunOptions {
  DutOptions dut;              ///< with `record_pins`, the pins are replayed and that is timed
  bool bins = false;           ///< count functional coverage
  bool code_coverage = false;  ///< needs DesignOptions::coverage
};

/// Runs the case in this process, which must have no SystemC kernel yet.
Outcome run_case(const Design& design, const NicParams& params, const TestCase& test,
                 const RunOptions& options = {});

}  // namespace rnicsim::rtl
