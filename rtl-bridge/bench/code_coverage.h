// Verilator's line and toggle coverage. A point is hit if any instance in any run hit it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "rtl-bridge/bench/outcome.h"

namespace rnicsim::rtl {

struct Covered {
  std::uint64_t hit = 0;
  std::uint64_t total = 0;
  std::vector<std::string> holes;

  [[nodiscard]] double percent() const {
    return total == 0 ? 100 : 100.0 * static_cast<double>(hit) / static_cast<double>(total);
  }
};

Counts read_points(const Dut& dut);

Covered covered_bins(const Counts& bins);
/// Blocks and branches. A hole is such as "parser.sv:57 (else)".
Covered covered_lines(const Counts& points);
/// Bits. A hole is such as "parser.sv:33 take", or "parser.sv:35 word_q (2 bits)".
Covered covered_toggles(const Counts& points);

/// What verilator_coverage reads.
std::string coverage_file(const Counts& points);

}  // namespace rnicsim::rtl
