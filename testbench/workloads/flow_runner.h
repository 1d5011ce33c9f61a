#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/sim/probe.h"
#include "testbench/workloads/flow_result.h"
#include "testbench/workloads/flow_spec.h"

namespace rnicsim::testbench {

class Barrier;
class Host;

/// What a flow runs on, and shares with the others.
struct FlowContext {
  std::span<Host* const> hosts;
  Barrier& all_connected;
  Barrier& start_gate;  ///< the same, or the done() of an earlier flow
  const Hazards& hazards;
};

/// The threads behind a Flow, which explains most of these members. Destroying it ends them.
class FlowRunner {
 public:
  FlowRunner() = default;
  virtual ~FlowRunner() = default;
  FlowRunner(const FlowRunner&) = delete;
  FlowRunner& operator=(const FlowRunner&) = delete;

  [[nodiscard]] virtual const FlowSpec& spec() const = 0;
  [[nodiscard]] virtual const std::vector<SizeResult>& results() const = 0;
  [[nodiscard]] virtual std::vector<PartResult> parts() const { return {}; }
  [[nodiscard]] virtual Progress progress() const = 0;
  [[nodiscard]] virtual std::vector<ByteGauge> delivered() const {
    return {{spec().name, [this] { return progress().bytes_verified; }}};
  }
  [[nodiscard]] virtual bool finished() const = 0;
  [[nodiscard]] virtual bool waiting_to_start() const = 0;
  [[nodiscard]] virtual std::optional<std::uint32_t> find_qp(std::uint32_t host,
                                                             std::uint32_t number) const = 0;
  /// Opens when the flow has finished.
  virtual Barrier& done() = 0;

  /// Called by one flow only: the last to connect.
  std::function<void()> on_all_connected;
  std::function<void(const SizeResult&)> on_result;
  std::function<void()> on_finished;
  /// Fires when the measuring of a size begins.
  sim::Probe<> on_warm;
  sim::Probe<> on_cooling;
};

}  // namespace rnicsim::testbench
