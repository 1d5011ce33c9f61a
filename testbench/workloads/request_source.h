#pragma once

#include <cstdint>
#include <vector>

#include "model/sim/random.h"
#include "testbench/workloads/flow_spec.h"

namespace rnicsim::testbench {

/// The requests of one of a flow's threads, which has every `threads`-th QP from `thread` on. They
/// depend on the seed alone, and not on when they are asked for.
class RequestSource {
 public:
  RequestSource(const FlowSpec& spec, std::uint32_t thread, std::uint32_t threads,
                sim::Random random);

  /// False when there are no more.
  bool next(WorkRequest& request);

 private:
  bool next_of_trace(WorkRequest& request);
  std::uint32_t choose_qp();
  std::uint32_t choose_size();
  std::uint64_t next_arrival();

  const TrafficSpec& traffic_;
  QpPattern pattern_;
  Operation operation_;
  std::uint32_t thread_;
  std::uint32_t threads_;
  std::uint32_t qps_;  // its own
  sim::Random random_;
  std::vector<SizeShare> sizes_;
  std::uint32_t size_weights_ = 0;
  std::vector<double> zipf_sums_;
  std::uint64_t count_ = 0;
  std::uint64_t issued_ = 0;  // or the position in the trace
  std::uint32_t burst_qp_ = 0;
  double mean_gap_ns_ = 0;
  double due_ns_ = 0;
};

/// Whether a flow that is scheduled() is long enough for a steady MeasuredWindow.
bool measures_steady_state(const FlowSpec& spec);

/// Thread number `thread`'s part of `total`, in proportion to its QPs. The parts add up.
std::uint64_t share_of_thread(std::uint64_t total, std::uint32_t qps, std::uint32_t thread,
                              std::uint32_t threads);

}  // namespace rnicsim::testbench
