#pragma once

#include <deque>
#include <string>
#include <vector>

#include "testbench/fabric/link.h"
#include "testbench/fabric/switch.h"

namespace rnicsim::testbench {

/// A base of Fabric, whose block needs its clock first.
struct FabricClock {
  sim::Clock nanoseconds;
};

/// The switches and links of a topology, with their routes. It routes round links that fail, and
/// throws sim::CheckFailure from the wheel for a PFC deadlock that no watchdog will break.
class Fabric final : private FabricClock, public sim::Block {
 public:
  struct HostPort {
    WirePort* port = nullptr;
    protocol::MacAddress mac{};
    protocol::Gid gid{};
    std::vector<std::pair<protocol::MacAddress, protocol::Gid>> vfs{};
  };

  /// Connects `hosts`, one for each of the topology's. Throws sim::InputError for routes or
  /// thresholds that are not valid.
  Fabric(const sc_core::sc_module_name& name, sim::Wheel& wheel, Topology topology,
         const FabricParams& params, const SwitchParams& switch_params,
         const std::vector<HostPort>& hosts);
  ~Fabric() override;

  [[nodiscard]] const Topology& topology() const { return topology_; }
  [[nodiscard]] const Directory& directory() const { return directory_; }
  [[nodiscard]] std::deque<Switch>& switches() { return switches_; }
  /// In the order of the topology's edges.
  [[nodiscard]] std::deque<Link>& links() { return links_; }
  /// The port of the switch `at` towards `peer`. Throws sim::InputError if there is none.
  [[nodiscard]] SwitchPort& port(const std::string& at, const std::string& peer);
  [[nodiscard]] const SwitchCounters& totals() const { return totals_; }

  /// Fires with the report of each deadlock that is left to the watchdog.
  sim::Probe<const std::string&> on_deadlock;

 private:
  struct Change {
    sim::Cycle due = 0;
    std::uint32_t edge = 0;
    bool up = false;
  };

  void step() override;
  void note_carrier(std::uint32_t edge, bool up);
  void reroute();
  void plan_search();
  void search_for_deadlock();

  Topology topology_;
  SwitchParams switch_params_;
  sim::Cycle reroute_cycles_;
  Routes routes_;
  Directory directory_;
  SwitchCounters totals_{*this, ""};
  SwitchContext context_;
  std::deque<Switch> switches_;
  std::deque<Link> links_;

  std::vector<bool> down_;  // as the routes know it
  sim::Ring<Change> changes_;
  sim::Cycle next_search_ = sim::kNever;
  bool deadlocked_ = false;
  sim::Counter reroutes_{*this, "reroutes", "times that the routes followed a change of links"};
  sim::Counter deadlocks_{*this, "deadlocks", "wait cycles of paused queues that were found"};
};

}  // namespace rnicsim::testbench
