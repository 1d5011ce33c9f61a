#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <unordered_map>
#include <vector>

#include "testbench/analysis/cache_watch.h"
#include "testbench/analysis/flow_latency.h"
#include "testbench/analysis/load_meter.h"

namespace rnicsim::analysis {

/// Measures latency, loads and caches while any flow is measuring, a period at a time.
class Statistics {
 public:
  Statistics(const testbench::System& system, const std::vector<NicParts>& nics, Tracker& tracker);
  Statistics(const Statistics&) = delete;
  Statistics& operator=(const Statistics&) = delete;

  /// Returns when it wants its next sample.
  sim::Time sample(sim::Time now) { return period_ ? loads_.sample(now) : sim::kNever; }
  void finish(Findings& into);

 private:
  void watch(testbench::Flow& flow, Tracker& tracker);
  FlowLatency* flow_of(std::uint32_t host, std::uint32_t qpn);
  void open(sim::Time start);
  void end(FlowLatency& flow, const testbench::SizeResult* result);

  sim::Wheel& wheel_;
  LoadMeter loads_;
  CacheWatch caches_{CacheWatch::Limits()};
  std::deque<FlowLatency> flows_;
  std::vector<std::vector<FlowLatency*>> flows_of_host_;
  std::unordered_map<std::uint64_t, FlowLatency*> flow_of_qp_;
  std::uint32_t measuring_ = 0;     // flows
  std::vector<std::uint64_t> qps_;  // by host: those of the flows that are measuring
  std::vector<std::uint64_t> most_qps_;
  std::optional<Period> period_;
  std::vector<Period> periods_;
};

}  // namespace rnicsim::analysis
