// Watches a System without changing what it does. See docs/analysis.md.
#pragma once

#include <memory>
#include <string>

#include "testbench/analysis/findings.h"

namespace rnicsim::testbench {
class System;
}

namespace rnicsim::analysis {

struct Options {
  bool statistics = false;    ///< Findings::periods and caches
  bool history = false;       ///< Findings::history
  std::string timeline_path;  ///< empty for none, as is the next
  std::string series_path;
  sim::Time interval = 0;  ///< of the history and the series; 0 for their defaults
};

/// Make it once the flows are added and before the run, and keep it while the system runs.
class Analysis {
 public:
  /// Throws sim::InputError if a file cannot be written.
  Analysis(testbench::System& system, const Options& options);
  ~Analysis();
  Analysis(const Analysis&) = delete;
  Analysis& operator=(const Analysis&) = delete;

  /// Completes the files, however the run ended. Call it once.
  Findings finish();

 private:
  struct Watchers;
  std::unique_ptr<Watchers> watchers_;
};

}  // namespace rnicsim::analysis
