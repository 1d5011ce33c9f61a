#pragma once

#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "model/control/control_params.h"
#include "model/sim/wheel.h"

namespace rnicsim::core {
struct Image;
class ManagementCore;
}  // namespace rnicsim::core

namespace rnicsim::testbench {

/// The RISC-V cores of a simulation: one for each NIC whose `nic.firmware` names an image.
class Cores {
 public:
  /// `blocks` are those of one NIC. Throws sim::InputError if the image is no good.
  void add(std::span<sim::Block* const> blocks, const ControlParams& params);
  [[nodiscard]] bool empty() const { return cores_.empty(); }

  using Question = std::function<bool()>;
  /// Calls `supervised`, which simulates, and asks its argument between slices whether to go on.
  /// Once the hosts have finished, firmware alone does not keep that going. Throws
  /// sim::CheckFailure for the firmware's mistakes, and adds to a failure what the cores are doing.
  bool run(const sim::Wheel& wheel, const Question& hosts_finished, const Question& keep_going,
           const std::function<bool(const Question&)>& supervised);

 private:
  void park_if_alone(const sim::Wheel& wheel);
  void judge() const;
  void explain(const std::exception& failure) const;

  std::map<std::string, std::shared_ptr<const core::Image>> images_;
  std::vector<core::ManagementCore*> cores_;
};

/// In the order of their NICs.
std::vector<core::ManagementCore*> find_cores(const sim::Wheel& wheel);

}  // namespace rnicsim::testbench
