#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "testbench/fabric/fabric.h"
#include "testbench/system/settings.h"
#include "testbench/workloads/flow_result.h"

namespace rnicsim::testbench {

/// All between the NICs: one link, or a fabric.
class Network {
 public:
  /// `topology` is Settings::topology(), and `ports` has an entry for each host.
  Network(sim::Wheel& wheel, const Settings& settings, std::optional<Topology> topology,
          const std::vector<Fabric::HostPort>& ports);

  /// Null for two hosts back to back.
  [[nodiscard]] Fabric* fabric() const { return fabric_.get(); }
  /// In the order of the topology's edges.
  [[nodiscard]] const std::vector<Link*>& links() const { return links_; }
  /// What it may do to messages, short of scripted faults.
  [[nodiscard]] const Hazards& hazards() const { return hazards_; }
  /// Of too little headroom, of drops, and of deadlocks that were left to the watchdog.
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

  /// After a run: warns of drops that a mistake in the settings explains.
  void explain_drops();

 private:
  void judge_switches(const Settings& settings);
  void judge_nics(const Settings& settings);
  /// One warning for all the ports that are short of headroom, which names the worst.
  void note_shortfall(const char* key, const std::string& where, std::uint64_t has,
                      std::uint64_t needs);
  void warn_of_shortfall();

  std::unique_ptr<Link> link_;
  std::unique_ptr<Fabric> fabric_;
  std::vector<Link*> links_;
  Hazards hazards_;
  std::vector<std::string> warnings_;
  std::string shortfall_;
  std::uint64_t most_needed_ = 0;
};

/// The NIC of `host` as it is built: on a fabric it has the rate of its link, and automatic
/// headroom that suits the link's length.
NicParams nic_params(const Settings& settings, const Topology* topology, std::uint32_t host);

}  // namespace rnicsim::testbench
