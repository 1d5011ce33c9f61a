// Many seeds of one design.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "rtl-bridge/bench/diagnosis.h"
#include "rtl-bridge/bench/file_stimulus.h"

namespace rnicsim::rtl {

struct RegressionOptions {
  std::uint64_t first_seed = 1;
  std::optional<std::uint64_t> seeds;  ///< 8 if empty, or 4 with stimulus from a file
  CaseOptions random;
  std::string stimulus_path;  ///< empty for random stimulus
  Children children;
  bool stop_at_failure = false;
  bool code_coverage = false;
  bool cost = false;      ///< measure against a bare replay
  std::string wave_path;  ///< for the whole of the first seed
  bool shrink = true;
  std::string failure_folder;  ///< empty for no files
};

struct SeedResult {
  std::uint64_t seed = 0;
  std::optional<Failure> failure;
  std::uint64_t compared = 0;
  std::uint64_t cpu_ns = 0;
};

/// The least of several timings of the first seed's case.
struct Cost {
  std::uint64_t cycles = 0;
  std::uint64_t cosim_ns = UINT64_MAX;
  std::uint64_t replay_ns = UINT64_MAX;

  [[nodiscard]] double ratio() const {
    return static_cast<double>(cosim_ns) / static_cast<double>(replay_ns);
  }
};

struct Regression {
  Design design;
  std::vector<std::string> notes;
  std::vector<SeedResult> seeds;
  BlockTotals totals;
  Counts bins;
  Counts points;
  std::optional<Diagnosis> diagnosis;  ///< of the first seed that failed
  std::optional<Cost> cost;

  [[nodiscard]] std::size_t failures() const;
  /// Null if none failed.
  [[nodiscard]] const SeedResult* first_failure() const;
  [[nodiscard]] double cycles_per_cpu_second() const;
};

/// Throws sim::InputError, and Interrupted.
Regression run_regression(const Design& design, const NicParams& params,
                          const RegressionOptions& options);

}  // namespace rnicsim::rtl
