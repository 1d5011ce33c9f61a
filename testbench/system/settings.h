#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/nic/nic_params.h"
#include "model/sim/params.h"
#include "rtl-bridge/cosim_params.h"
#include "testbench/fabric/switch_params.h"
#include "testbench/fabric/topology.h"
#include "testbench/host/host_params.h"

namespace rnicsim::testbench {

/// How the simulation is run. None of these changes a result.
struct SimParams {
  std::uint64_t shuffle = 0;
  std::uint32_t lookahead_us = 100;
  std::uint32_t watchdog_us = 100'000;
  /// On for code that builds a System itself. The program turns it off, for speed.
  bool check = true;

  void declare(sim::ParamSet& params);
};

/// The settings that may differ from host to host.
struct HostSettings {
  NicParams nic;
  HostParams host;
  LinkParams link;  ///< the host's own, in a fabric

  void declare(sim::ParamSet& params);
};

/// Settings of some hosts, which win over the common ones.
struct HostSpec {
  std::vector<std::uint32_t> hosts;
  std::vector<Assignment> settings;  ///< of HostSettings
  std::string place = "host";        ///< for messages
};

/// Every setting of a System.
struct Settings {
  std::uint64_t seed = 1;
  NicParams nic;
  HostParams host;  ///< with the driver's
  LinkParams link;
  rtl::CosimParams cosim;
  SimParams sim;
  FabricParams fabric;
  SwitchParams switches;
  std::vector<HostSpec> hosts;  ///< later ones win

  /// Everything but the seed.
  void declare(sim::ParamSet& params);
  /// Throws sim::InputError, naming the keys that disagree.
  void validate() const;

  [[nodiscard]] HostSettings of_host(std::uint32_t index) const;
  /// Empty for two hosts back to back. Throws sim::InputError.
  [[nodiscard]] std::optional<Topology> topology() const;

  /// One setting by its key: `settings.set("pcie.lanes", "4")`. Throws sim::InputError.
  Settings& set(std::string_view key, std::string_view text);
};

}  // namespace rnicsim::testbench
