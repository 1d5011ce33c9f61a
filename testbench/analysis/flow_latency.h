#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "testbench/analysis/tracker.h"
#include "testbench/workloads/workload.h"

namespace rnicsim::analysis {

/// Counts it, with its stages up to `last`.
void add_journey(Breakdown& sums, const Journey& journey, Stage last);

/// Sums the stages of the very requests that a flow times.
class FlowLatency {
 public:
  FlowLatency(const testbench::Flow& flow, Tracker& tracker);

  [[nodiscard]] const testbench::Flow& flow() const { return flow_; }
  [[nodiscard]] bool measuring() const { return warm_at_ != sim::kNever; }

  [[nodiscard]] sim::Time last_poll() const { return last_poll_; }

  void begin(sim::Time now) { warm_at_ = now; }
  void cool(sim::Time now) { cooling_at_ = now; }
  void posted(std::uint32_t host, std::uint32_t qpn, sim::Time began);
  void ended(const Journey& journey);
  /// Adds its breakdowns to `into`. `result` is null if the run broke off.
  void end(const testbench::SizeResult* result, std::vector<Breakdown>& into);

 private:
  struct Ping {
    std::uint32_t host = 0;
    std::uint32_t qpn = 0;
    Journey completed;
  };

  void answer_ping(sim::Time time);

  const testbench::Flow& flow_;
  Tracker& tracker_;
  bool ping_pong_;
  bool steady_;
  sim::Time warm_at_ = sim::kNever;
  sim::Time cooling_at_ = sim::kNever;
  sim::Time last_poll_ = 0;
  std::optional<Ping> ping_;
  Breakdown to_completion_;
  Breakdown one_way_;
};

}  // namespace rnicsim::analysis
