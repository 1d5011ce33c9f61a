#pragma once

#include <deque>
#include <functional>
#include <map>
#include <vector>

#include "pcie/read_faults.h"
#include "testbench/system/network.h"
#include "testbench/workloads/workload.h"

namespace rnicsim {
class Nic;
}

namespace rnicsim::testbench {

/// Throws sim::InputError if `flow` could be broken by `fault`, and has no way to recover.
void check_recovery(const FaultSpec& fault, const FlowSpec& flow);

/// Injects the faults that are in_device(), each where it would arise. It runs in
/// Phase::kLate, after the NICs and the hosts. See docs/faults.md.
class DeviceFaults final : public sim::Process {
 public:
  struct Server {
    Nic& nic;
    Host& host;
  };
  using Servers = std::function<Server(std::uint32_t)>;

  /// The clock of `plan` counts nanoseconds.
  DeviceFaults(sim::Block& plan, Network& network, Workload& workload, Servers servers);

  /// Throws sim::InputError if the fault cannot work in this system.
  void check(const FaultSpec& spec) const;
  void add(ScriptedFault& fault);
  /// Brings each fault's outcome up to date.
  void explain() const;

 private:
  void prepare(ScriptedFault& fault);
  void step() override;
  void begin(ScriptedFault& fault);
  void finish();
  pcie::ReadFault judge_read(std::uint32_t host, std::uint64_t address);
  void judge_command(ScriptedFault& fault);
  void flap(ScriptedFault& fault);
  void strike(ScriptedFault& fault);

  Network& network_;
  Workload& workload_;
  Servers servers_;
  std::map<std::uint32_t, std::vector<ScriptedFault*>> faults_;  // by host
  std::multimap<sim::Cycle, ScriptedFault*> agenda_;
  std::deque<ScriptedFault> outages_;
  sim::Cycle end_ = sim::kNever;  // just after the flows
};

}  // namespace rnicsim::testbench
