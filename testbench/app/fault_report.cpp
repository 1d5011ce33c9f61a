#include "testbench/app/fault_report.h"

#include <fmt/core.h>

#include "testbench/app/tables.h"

namespace rnicsim::app {
namespace {

std::string with_unit(sim::Time time) { return fmt::format("{:.1f} us", sim::microseconds(time)); }

std::string story(const testbench::ScriptedFault& fault, const testbench::FaultOutcome& outcome) {
  const sim::Time fired = fault.strikes.front();
  std::vector<std::vector<std::string>> rows;
  rows.push_back(
      {"driver", outcome.detected_at
                     ? fmt::format("after {}, {}", with_unit(*outcome.detected_at - fired),
                                   outcome.detected_by)
                     : "saw nothing of it"});
  if (!outcome.flow_saw.empty()) rows.push_back({"flow", outcome.flow_saw});
  rows.push_back({"recovery", outcome.recovery});
  rows.push_back({"traffic", outcome.stood_still == 0
                                 ? "went on"
                                 : "stood still for " + with_unit(outcome.stood_still)});
  return fmt::format("Fault '{}' struck host{} at {}:\n{}", fault.spec.name,
                     fault.spec.host.value_or(0), with_unit(fired), columns(rows, "  "));
}

}  // namespace

std::string fault_outcomes(const testbench::System& system) {
  std::string text;
  for (const testbench::ScriptedFault& fault : system.faults()) {
    if (fault.outcome) text += story(fault, *fault.outcome);
  }
  return text;
}

std::string why_idle(const testbench::ScriptedFault& fault) {
  const testbench::FaultSpec& spec = fault.spec;
  if (!spec.is_timed()) return fmt::format("{} packets matched", fault.matched);
  if (!fault.started) return "the flows finished before its start";
  if (spec.action == testbench::FaultAction::kEccError) return "no later lookup hit in that cache";
  return fmt::format("{} {} matched", fault.matched, spec.spoils_reads() ? "reads" : "commands");
}

}  // namespace rnicsim::app
