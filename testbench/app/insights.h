// The flags that look into a run: --analyse, --report, --timeline, --prometheus and --series.
#pragma once

#include <optional>
#include <string>

#include "testbench/analysis/analysis.h"
#include "testbench/app/command.h"
#include "testbench/app/outputs.h"
#include "testbench/scenario/scenario.h"
#include "testbench/system/system.h"

namespace rnicsim::app {

/// A path that is empty was not given.
struct InsightRequest {
  bool analyse = false;
  std::string report;
  std::string timeline;
  std::string prometheus;
  std::string series;
  sim::Time interval = 0;
};

void add_insight_flags(Command& command, InsightRequest& request);

class Insights {
 public:
  /// Throws sim::InputError if a file cannot be written.
  Insights(const InsightRequest& request, Outputs& outputs);

  /// Before the run, with the flows added.
  void watch(testbench::System& system);
  /// After it: writes the files. `error` is empty if every check held.
  void finish(const testbench::Scenario& scenario, const testbench::System& system,
              const std::string& error);

  /// Null unless they were asked for.
  [[nodiscard]] const analysis::Findings* findings() const {
    return options_.statistics ? &findings_ : nullptr;
  }
  /// For the console.
  [[nodiscard]] std::string text() const;

 private:
  analysis::Options options_;
  std::string report_path_;
  std::string prometheus_path_;
  std::optional<analysis::Analysis> analysis_;
  analysis::Findings findings_;
};

}  // namespace rnicsim::app
