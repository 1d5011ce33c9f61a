#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "model/sim/probe.h"
#include "testbench/workloads/flow_result.h"
#include "testbench/workloads/flow_spec.h"

namespace rnicsim::testbench {

class Barrier;
class FlowRunner;
class Host;

/// One perftest run, or a workload of many hosts, in progress or finished.
class Flow {
 public:
  explicit Flow(std::unique_ptr<FlowRunner> runner);
  ~Flow();
  Flow(const Flow&) = delete;
  Flow& operator=(const Flow&) = delete;

  [[nodiscard]] const FlowSpec& spec() const;
  /// One for each size that has finished.
  [[nodiscard]] const std::vector<SizeResult>& results() const;
  /// What makes up its result, if it is of many hosts and has just one.
  [[nodiscard]] std::vector<PartResult> parts() const;
  [[nodiscard]] Progress progress() const;
  /// One for each of its senders, or one for all.
  [[nodiscard]] std::vector<ByteGauge> delivered() const;
  [[nodiscard]] bool finished() const;
  /// The place among the flow's QPs of the one that has this number on this host.
  [[nodiscard]] std::optional<std::uint32_t> find_qp(std::uint32_t host,
                                                     std::uint32_t number) const;

  /// Fires as each size finishes.
  sim::Probe<const SizeResult&> on_result;
  /// Fires as the warm-up of each size ends.
  sim::Probe<> on_warm;
  /// Fires if the measuring ends while requests are still outstanding.
  sim::Probe<> on_cooling;

 private:
  friend class Workload;
  std::unique_ptr<FlowRunner> runner_;
};

/// The flows of a simulation. Add them all, then run the wheel: they connect, start together, and
/// verify every byte that arrives. Wrong data or an error completion comes out of the wheel as a
/// sim::CheckFailure. Destroy the workload before its hosts; that ends its threads.
class Workload {
 public:
  /// FlowSpec::client and server are positions in `hosts`.
  explicit Workload(std::vector<Host*> hosts);
  ~Workload();
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;

  /// Throws sim::InputError if the flow is not valid.
  Flow& add(const FlowSpec& spec);
  /// Unless it is told of losses here, before it starts, a flow lets no message go missing.
  Hazards& hazards() { return hazards_; }

  [[nodiscard]] const std::vector<std::unique_ptr<Flow>>& flows() const { return flows_; }
  [[nodiscard]] bool finished() const;
  /// Whether there are flows that have not all connected yet.
  [[nodiscard]] bool connecting() const;
  /// Summed over the flows.
  [[nodiscard]] Progress progress() const;
  /// True while a flow waits for its start time, which a watchdog must not take for a stall.
  [[nodiscard]] bool waiting_to_start() const;

  /// Fires when the last flow has connected, with the later time from which their starts count.
  sim::Probe<sim::Time> on_connected;
  /// Fires when the last flow finishes.
  sim::Probe<> on_finished;

 private:
  std::vector<Host*> hosts_;
  std::vector<std::uint64_t> qps_;  // on each host
  Hazards hazards_;
  std::unique_ptr<Barrier> connected_;
  std::vector<std::unique_ptr<Flow>> flows_;
};

}  // namespace rnicsim::testbench
