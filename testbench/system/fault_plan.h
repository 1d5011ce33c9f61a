#pragma once

#include <deque>
#include <functional>
#include <map>

#include "testbench/system/device_faults.h"
#include "testbench/system/network.h"
#include "testbench/workloads/workload.h"

namespace rnicsim::testbench {

/// Throws sim::InputError unless `flow`, which `fault` names, has packets for it on the link.
void check_target(const FaultSpec& fault, const FlowSpec& flow);
/// Throws sim::InputError unless the hosts and the link that `fault` names exist. `topology` is
/// null for two hosts back to back.
void check_place(const FaultSpec& fault, const Topology* topology);

/// Joins scripted faults to the flows: it finds a flow's packets, counts a start time from the
/// moment when the flows have connected, and tells them whether they may lose messages.
class FaultPlan final : private FabricClock, public sim::Block {
 public:
  /// Stops the receive side of a host's NIC.
  using Stall = std::function<void(std::uint32_t host, sim::Time from, sim::Time until)>;

  FaultPlan(const sc_core::sc_module_name& name, sim::Wheel& wheel, Network& network,
            Workload& workload, Stall stall, DeviceFaults::Servers servers = {});

  const ScriptedFault& add(const FaultSpec& spec);
  [[nodiscard]] const std::deque<ScriptedFault>& faults() const {
    in_devices_.explain();
    return faults_;
  }

 private:
  void aim_at_flow(FaultSpec& spec) const;
  void aim_at_sender(FaultSpec& spec) const;
  void arm(ScriptedFault& fault, std::optional<std::uint32_t> sender, sim::Time origin);
  void step() override;

  Network& network_;
  Workload& workload_;
  Stall stall_;
  DeviceFaults in_devices_;
  std::deque<ScriptedFault> faults_;
  std::multimap<sim::Cycle, ScriptedFault*> stalls_;  // that have not begun
};

}  // namespace rnicsim::testbench
