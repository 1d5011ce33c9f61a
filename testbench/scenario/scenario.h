// Scenario and profile files: see docs/scenarios.md and docs/profiles.md. Every function throws
// sim::InputError with the place and the cause.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "testbench/fabric/fault.h"
#include "testbench/scenario/overrides.h"
#include "testbench/scenario/rtl_fault_table.h"
#include "testbench/system/settings.h"
#include "testbench/workloads/flow_spec.h"
#include "traces/text/document.h"

namespace rnicsim::testbench {

inline constexpr const char* kDefaultProfile = "fpga-100g";

/// All that a run needs, resolved and valid.
struct Scenario {
  std::string name;
  std::string description;
  std::string profile;
  Settings settings;
  std::vector<FlowSpec> flows;
  std::vector<FaultSpec> faults;
  std::vector<RtlFault> rtl_faults;
  Entry counters{.kind = Entry::Kind::kList};  ///< those to print after the results
  std::vector<std::string> files;              ///< those that it was read from
};

/// The names of the [[tables]] that a scenario may have.
std::vector<std::string> scenario_lists();

/// A scenario as it is written, with no key checked yet.
struct ScenarioFile {
  Document document;
  std::string folder;  ///< what the names in it are relative to
  bool is_file = false;
};

/// The two halves of load_scenario().
ScenarioFile open_scenario(const std::string& name);
Scenario build_scenario(const ScenarioFile& file, const Overrides& overrides = {});

/// `name` is a bundled scenario or a file.
Scenario load_scenario(const std::string& name, const Overrides& overrides = {});

/// A scenario without flows, which has the name and description of its profile.
Scenario load_profile(const Overrides& overrides);

/// The settings of a bundled profile or a profile file.
Settings profile_settings(const std::string& name);

}  // namespace rnicsim::testbench
