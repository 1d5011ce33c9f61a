// Stimulus from a file: a capture, the log of a system run, or a saved case.
#pragma once

#include <string>
#include <vector>

#include "rtl-bridge/bench/test_case.h"

namespace rnicsim::rtl {

struct FileStimulus {
  TestCase test;
  bool saved = false;              ///< it has its own paces, so there is one way to run it
  std::vector<std::string> notes;  ///< what was left out

  /// The case at the pace of `seed`. Seed 1 has no stalls, and no gaps but those of a log.
  [[nodiscard]] TestCase paced(const Edge& edge, std::uint64_t seed) const;
};

/// Throws sim::InputError if the file is bad or has nothing for the design.
FileStimulus load_stimulus(const std::string& path, const Design& design, const NicParams& params);

}  // namespace rnicsim::rtl
