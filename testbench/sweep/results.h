// What a sweep has measured. The stored form is in docs/sweeps.md.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "model/sim/params.h"

namespace rnicsim::testbench::sweep {

using Values = std::vector<std::pair<std::string, std::string>>;

/// One flow at one message size.
struct Measurement {
  std::string flow;
  std::map<std::string, double> metrics;
};

struct Run {
  std::string error;  ///< empty if all held
  std::string version;
  std::uint64_t seed = 0;
  std::string digest;
  std::string profile;
  std::vector<Measurement> measurements;
  std::map<std::string, sim::Param::Value> settings;
  std::vector<Values> flows;
};

struct PointResult {
  Values values;
  std::vector<Run> runs;  ///< one for each seed

  /// That of the first run that failed, or empty.
  [[nodiscard]] std::string error() const {
    for (const Run& run : runs) {
      if (!run.error.empty()) return run.error;
    }
    return {};
  }
};

struct Target {
  std::string metric;
  bool at_least = true;
  double value = 0;
};

/// The end of one search.
struct Finding {
  std::size_t point = 0;  ///< the smallest that meets the target, or else the largest tried
  bool met = false;
};

struct Results {
  std::string name;
  std::string description;
  std::string version;
  std::vector<PointResult> points;
  std::optional<Target> target;
  std::vector<Finding> findings;
};

}  // namespace rnicsim::testbench::sweep
