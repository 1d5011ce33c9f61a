#include "testbench/scenario/populate.h"

#include <fmt/core.h>

#include "testbench/system/system.h"
#include "traces/text/units.h"

namespace rnicsim::testbench {

void populate(System& system, const Scenario& scenario) {
  for (const std::string& name : scenario.counters.values()) {
    scenario.counters.read([&](const std::string& text) { return system.counter(text); },
                           plain(name));
  }
  for (const FlowSpec& flow : scenario.flows) {
    try {
      system.add_flow(flow);
    } catch (const sim::InputError& error) {
      throw sim::InputError(fmt::format("{}: {}: {}", scenario.name, flow.name, error.what()));
    }
  }
  for (const FaultSpec& fault : scenario.faults) system.add_fault(fault);
}

}  // namespace rnicsim::testbench
