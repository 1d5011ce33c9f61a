// The three families of GroupTest, and what they share.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "model/sim/error.h"
#include "testbench/collectives/group_spec.h"
#include "testbench/workloads/flow_runner.h"
#include "testbench/workloads/require.h"

namespace rnicsim::testbench {

struct Kind {
  void (*set_defaults)(FlowSpec&);
  void (*validate)(const FlowSpec&, const GroupSpec&);
  /// The group lives as long as any copy of the flow.
  std::unique_ptr<FlowRunner> (*start)(const FlowSpec&, const GroupSpec&, const FlowContext&);
};

extern const Kind kPairs;
extern const Kind kCollective;
extern const Kind kStorage;

/// Of the data that all the hosts of one flow hold.
inline constexpr std::uint64_t kMostGroupBytes = 1ULL << 35U;

/// The same settings, between two hosts.
inline FlowSpec without_group(FlowSpec flow) {
  flow.group = nullptr;
  return flow;
}

inline Figure bandwidth_figure(double gbps) { return {"gbps", "BW average[Gb/sec]", gbps}; }

/// Sets the rates of `result` for `bytes` in its `messages`, from its start to its end.
inline void set_rates(SizeResult& result, std::uint64_t bytes) {
  if (result.end <= result.start) return;
  const double nanoseconds = static_cast<double>(result.end - result.start) / sim::kNanosecond;
  result.gbps = result.peak_gbps = 8 * static_cast<double>(bytes) / nanoseconds;
  result.mpps = 1000 * static_cast<double>(result.messages) / nanoseconds;
}

}  // namespace rnicsim::testbench
