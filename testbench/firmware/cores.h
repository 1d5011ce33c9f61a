#pragma once

#include <exception>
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

  /// For when the work is done: lets the wheel go idle if only firmware keeps it busy.
  void park_if_alone(const sim::Wheel& wheel);
  /// After a run that ended well. Throws sim::CheckFailure if the firmware made mistakes.
  void judge() const;
  /// Where firmware may be what made a run fail, throws the same with what the cores have to add.
  void explain(const std::exception& failure) const;

 private:
  std::map<std::string, std::shared_ptr<const core::Image>> images_;
  std::vector<core::ManagementCore*> cores_;
};

/// In the order of their NICs.
std::vector<core::ManagementCore*> find_cores(const sim::Wheel& wheel);

}  // namespace rnicsim::testbench
