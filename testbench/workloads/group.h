#pragma once

#include <memory>
#include <string>
#include <vector>

#include "testbench/workloads/flow_runner.h"

namespace rnicsim::testbench {

/// What makes a flow one of many hosts; testbench/collectives has the kinds. Each function takes
/// the flow that holds the group.
class Group {
 public:
  virtual ~Group() = default;

  /// As in "ring_allreduce".
  [[nodiscard]] virtual const std::string& test() const = 0;
  /// As in "16 hosts -> host0".
  [[nodiscard]] virtual std::string describe() const = 0;
  [[nodiscard]] virtual std::vector<FlowEnd> ends(const FlowSpec& flow) const = 0;
  /// Throws sim::InputError with the cause.
  virtual void validate(const FlowSpec& flow) const = 0;
  [[nodiscard]] virtual std::unique_ptr<FlowRunner> start(const FlowSpec& flow,
                                                          const FlowContext& context) const = 0;
};

}  // namespace rnicsim::testbench
