#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "testbench/analysis/findings.h"
#include "testbench/analysis/nic_parts.h"

namespace rnicsim::analysis {

/// Samples queues, flows, pauses and marks. When it has kMostSamples it drops every other one and
/// doubles its interval.
class Historian {
 public:
  static constexpr std::size_t kMostSamples = 400;

  Historian(const testbench::System& system, const std::vector<NicParts>& nics, sim::Time interval);

  /// Takes a sample if one is due, and returns when the next is.
  sim::Time sample(sim::Time now);
  [[nodiscard]] History finish(sim::Time now);

 private:
  void add(std::string name, Track::Kind kind, std::function<std::uint64_t()> read);
  void record(sim::Time now);
  /// There are no flows, and nothing has changed since the last sample.
  [[nodiscard]] bool is_idle() const;
  void record_end_of_idleness();

  const testbench::Workload& workload_;
  bool over_ = false;  // timers may run on long after the last flow
  sim::Time interval_;
  sim::Time idle_at_ = 0;
  History history_;
  std::vector<std::function<std::uint64_t()>> readers_;  // one for each track
};

}  // namespace rnicsim::analysis
