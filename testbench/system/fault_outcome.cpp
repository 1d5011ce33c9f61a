#include "testbench/system/fault_outcome.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "model/firmware/health.h"
#include "testbench/host/driver_watch.h"

namespace rnicsim::testbench {
namespace {

using enum FaultAction;
using Incident = RecoveryLog::Incident;
using Rebuild = RecoveryLog::Rebuild;

constexpr sim::Time time_of(sim::Cycle nanoseconds) { return nanoseconds * sim::kNanosecond; }

bool is_symptom_of(const Symptom& symptom, const FaultSpec& spec) {
  switch (spec.action) {
    case kCompletionTimeout:
      return symptom.syndrome == RNIC_SYNDROME_COMPLETION_TIMEOUT;
    case kUnsupportedRequest:
      return symptom.syndrome == RNIC_SYNDROME_UNSUPPORTED_REQUEST;
    case kPoisonedTlp:
      return symptom.syndrome == RNIC_SYNDROME_POISONED_TLP;
    case kEccError:
      return symptom.source == spec.cache.value_or(RNIC_SOURCE_QP_CACHE) &&
             symptom.syndrome == (spec.is_harmful() ? RNIC_SYNDROME_ECC_UNCORRECTABLE
                                                    : RNIC_SYNDROME_ECC_CORRECTED);
    case kLinkFlap:
      return symptom.kind == Symptom::Kind::kLink;
    case kCommandHang:
      return symptom.kind == Symptom::Kind::kCommand;
    case kFirmwareHang:
      return symptom.kind == Symptom::Kind::kSilence || symptom.kind == Symptom::Kind::kCommand;
    default:
      return symptom.fatal && symptom.kind != Symptom::Kind::kRecord;
  }
}

/// The driver's entry for the first strike, unless a reset for another cause came before it.
const Incident* first_notice(const ScriptedFault& fault, const RecoveryLog& log) {
  for (const Incident& incident : log.incidents) {
    if (time_of(incident.at) < fault.strikes.front()) continue;
    if (is_symptom_of(incident.symptom, fault.spec) || incident.symptom.fatal) return &incident;
  }
  return nullptr;
}

/// The harmful fault on either of the flow's hosts that struck last before it broke.
const ScriptedFault* culprit(const Rebuild& rebuild, const std::vector<const ScriptedFault*>& all) {
  const ScriptedFault* found = nullptr;
  sim::Time latest = 0;
  for (const ScriptedFault* fault : all) {
    const bool near = std::ranges::count(rebuild.hosts, fault->spec.host.value_or(0)) != 0;
    const auto after = std::ranges::upper_bound(fault->strikes, time_of(rebuild.broken));
    if (!near || !fault->spec.is_harmful() || after == fault->strikes.begin()) continue;
    if (*(after - 1) < latest) continue;
    latest = *(after - 1);
    found = fault;
  }
  return found;
}

/// For the flow that suffered most: the pauses that a strike began, or that one of its rebuilds
/// ended.
sim::Time standstill(const ScriptedFault& fault, const std::vector<const Rebuild*>& rebuilds,
                     const RecoveryLog& log) {
  // For what was on its way to arrive.
  const sim::Time reach = fault.spec.duration.value_or(10 * sim::kMicrosecond);
  std::map<std::string, sim::Cycle> sums;
  sim::Cycle longest = 0;
  for (const RecoveryLog::Pause& pause : log.pauses) {
    const auto next = std::ranges::lower_bound(
        fault.strikes, time_of(pause.from) - std::min(time_of(pause.from), reach));
    const bool begun = next != fault.strikes.end() && *next <= time_of(pause.from) + reach &&
                       *next < time_of(pause.until);
    const bool ended = std::ranges::any_of(rebuilds, [&pause](const Rebuild* rebuild) {
      return rebuild->flow == pause.flow && pause.from <= rebuild->resumed &&
             rebuild->resumed <= pause.until;
    });
    if (begun || ended) longest = std::max(longest, sums[pause.flow] += pause.until - pause.from);
  }
  return time_of(longest);
}

std::string describe_recovery(const FaultOutcome& outcome, const Incident* notice,
                              const FaultSpec& spec) {
  std::vector<std::string> steps;
  if (notice != nullptr && notice->reloaded) {
    steps.push_back(fmt::format("the driver reset the NIC and loaded again in {} us",
                                (*notice->reloaded - notice->at + 500) / 1000));
  }
  if (outcome.rebuilds != 0) {
    const std::string who = outcome.rebuilds == 1
                                ? "a flow made new QPs"
                                : fmt::format("flows made new QPs {} times", outcome.rebuilds);
    steps.push_back(fmt::format("{} and sent {} messages again", who, outcome.resent));
  }
  if (!steps.empty()) return fmt::format("{}", fmt::join(steps, "; "));
  return spec.is_harmful() ? "left to the transport" : "none needed";
}

}  // namespace

FaultOutcome outcome_of(const ScriptedFault& fault, const std::vector<const ScriptedFault*>& all,
                        const RecoveryLog& log) {
  FaultOutcome outcome;
  const Incident* notice = first_notice(fault, log);
  if (notice != nullptr && is_symptom_of(notice->symptom, fault.spec)) {
    outcome.detected_at = time_of(notice->at);
    outcome.detected_by = notice->symptom.text;
  }
  outcome.reset = notice != nullptr && notice->reloaded;

  std::vector<const Rebuild*> rebuilds;
  for (const Rebuild& rebuild : log.rebuilds) {
    if (culprit(rebuild, all) != &fault) continue;
    rebuilds.push_back(&rebuild);
    outcome.resent += rebuild.resent;
  }
  outcome.rebuilds = rebuilds.size();
  if (!rebuilds.empty()) outcome.flow_saw = rebuilds.front()->cause;
  outcome.recovery = describe_recovery(outcome, notice, fault.spec);
  outcome.stood_still = standstill(fault, rebuilds, log);
  return outcome;
}

}  // namespace rnicsim::testbench
