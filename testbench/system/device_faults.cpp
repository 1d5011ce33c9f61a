#include "testbench/system/device_faults.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/nic/fault_handler.h"
#include "model/nic/nic.h"
#include "model/sim/error.h"
#include "testbench/host/driver_watch.h"
#include "testbench/host/host.h"
#include "testbench/system/fault_outcome.h"

namespace rnicsim::testbench {
namespace {

using enum FaultAction;

pcie::ReadFault read_fault_of(FaultAction action) {
  if (action == kCompletionTimeout) return pcie::ReadFault::kDropped;
  return action == kPoisonedTlp ? pcie::ReadFault::kPoisoned : pcie::ReadFault::kRefused;
}

ReadKind kind_of_read(std::string_view channel, bool pinned) {
  if (pinned) return ReadKind::kPayload;
  if (channel == "send_queues" || channel.ends_with("wqe_cache")) return ReadKind::kWqe;
  if (channel == "page_cache") return ReadKind::kTranslation;
  if (channel == "doorbell_records") return ReadKind::kDoorbellRecord;
  return channel.ends_with("_cache") ? ReadKind::kContext : ReadKind::kAny;
}

std::uint8_t cache_of(const FaultSpec& spec) { return spec.cache.value_or(RNIC_SOURCE_QP_CACHE); }

}  // namespace

void check_recovery(const FaultSpec& fault, const FlowSpec& flow) {
  if (!fault.in_device() || !fault.is_harmful() || fault.action == kLinkFlap || !flow.group) return;
  for (const FlowEnd& end : flow.ends()) {
    if (end.host != fault.host) continue;
    throw sim::InputError(
        fmt::format("flow '{}' uses host {}, and only a flow of two hosts can recover from '{}'",
                    flow.name, end.host, name(fault.action)));
  }
}

DeviceFaults::DeviceFaults(sim::Block& plan, Network& network, Workload& workload, Servers servers)
    : Process(plan, plan.clock(), sim::Phase::kLate),
      network_(network),
      workload_(workload),
      servers_(std::move(servers)) {
  workload.on_finished.listen([this] {
    if (faults_.empty()) return;
    end_ = now() + 1;
    wake_at(end_);
  });
}

void DeviceFaults::check(const FaultSpec& spec) const {
  if (!workload_.connecting() || clock().wheel().now() != 0) {
    throw sim::InputError("a fault in a NIC must be added after a flow, and before the run");
  }
  for (const auto& flow : workload_.flows()) check_recovery(spec, flow->spec());
  const FaultHandler& handler = servers_(spec.host.value_or(0)).nic.faults();
  if (spec.action == kEccError && handler.cache(cache_of(spec)).diverted()) {
    throw sim::InputError(fmt::format(
        "fault '{}': 'ecc_error' cannot strike {} as RTL, whose memories have no ECC; leave that "
        "block out of --rtl, or choose another cache",
        spec.name, rnic_source_name(cache_of(spec))));
  }
}

void DeviceFaults::add(ScriptedFault& fault) {
  const FaultSpec& spec = fault.spec;
  prepare(fault);
  if (spec.is_harmful()) workload_.hazards().lossy = true;
  if (spec.action == kCommandHang && spec.nth) {
    fault.started = true;
    return;
  }
  workload_.on_connected.listen([this, &fault](sim::Time origin) {
    wake_at(agenda_.emplace(clock().at_or_after(origin + fault.spec.start), &fault)->first);
  });
}

void DeviceFaults::prepare(ScriptedFault& fault) {
  const std::uint32_t index = fault.spec.host.value_or(0);
  const Server server = servers_(index);
  server.host.watch_driver();
  faults_[index].push_back(&fault);
  if (fault.spec.spoils_reads()) {
    server.nic.pcie().spoil_reads(
        [this, index](std::uint64_t address) { return judge_read(index, address); });
  }
  if (fault.spec.action == kCommandHang) {
    server.nic.faults().control().on_command.listen([this, &fault] { judge_command(fault); });
  }
}

void DeviceFaults::step() {
  if (now() >= end_) return finish();
  while (!agenda_.empty() && agenda_.begin()->first <= now()) {
    begin(*agenda_.extract(agenda_.begin()).mapped());
  }
  wake_at(agenda_.empty() ? end_ : std::min(end_, agenda_.begin()->first));
}

void DeviceFaults::finish() {
  agenda_.clear();
  for (const auto& [host, faults] : faults_) servers_(host).host.watch()->stop();
}

void DeviceFaults::begin(ScriptedFault& fault) {
  const FaultSpec& spec = fault.spec;
  const Server server = servers_(spec.host.value_or(0));
  fault.started = true;
  if (spec.action == kEccError) {
    server.nic.faults().upset(cache_of(spec), spec.bits.value_or(1),
                              [this, &fault] { strike(fault); });
  } else if (spec.action == kLinkFlap) {
    flap(fault);
  } else if (spec.action == kCommandHang) {
    server.host.watch()->query_port();
  } else if (spec.action == kFirmwareHang) {
    server.nic.faults().control().halt_processor();
    strike(fault);
  } else if (spec.action == kReset) {
    Host& host = server.host;
    host.spawn("reset", [&host] { reset_function(host.platform()); });
    strike(fault);
  }
}

pcie::ReadFault DeviceFaults::judge_read(std::uint32_t host, std::uint64_t address) {
  const Server server = servers_(host);
  for (ScriptedFault* fault : faults_[host]) {
    const FaultSpec& spec = fault->spec;
    const bool spent = fault->fired >= spec.count.value_or(spec.every ? FaultSpec::kUnlimited : 1);
    if (!spec.spoils_reads() || !fault->started || spent || now() >= end_) continue;
    const ReadKind wanted = spec.read.value_or(ReadKind::kPayload);
    if (wanted != ReadKind::kAny &&
        wanted != kind_of_read(server.nic.pcie().reader_of(address),
                               server.host.memory().is_pinned(address))) {
      continue;
    }
    if (!spec.strikes(++fault->matched)) continue;
    strike(*fault);
    return read_fault_of(spec.action);  // the other faults wait for the next read
  }
  return pcie::ReadFault::kNone;
}

void DeviceFaults::judge_command(ScriptedFault& fault) {
  if (!fault.started || fault.fired != 0 || !fault.spec.strikes(++fault.matched)) return;
  servers_(fault.spec.host.value_or(0)).nic.faults().control().jam_dma_window();
  strike(fault);
}

// Between two outages, the link is up for as long as it was down.
void DeviceFaults::flap(ScriptedFault& fault) {
  const FaultSpec& spec = fault.spec;
  const Fabric* fabric = network_.fabric();
  const std::size_t link =
      fabric != nullptr ? fabric->topology().uplink(spec.host.value_or(0)).edge : 0;
  outages_.push_back({{.action = kDown, .duration = spec.duration}});
  network_.links()[link]->arm(outages_.back(), clock().time_of(now() + 1));
  strike(fault);
  if (fault.fired < spec.count.value_or(1)) {
    agenda_.emplace(now() + 2 * clock().at_or_after(spec.duration.value_or(0)), &fault);
  }
}

void DeviceFaults::strike(ScriptedFault& fault) {
  ++fault.fired;
  fault.strikes.push_back(clock().wheel().now());
  if (fault.spec.is_harmful()) ++servers_(fault.spec.host.value_or(0)).host.watch()->log.blows;
}

void DeviceFaults::explain() const {
  std::vector<const ScriptedFault*> all;
  for (const auto& [host, faults] : faults_) all.insert(all.end(), faults.begin(), faults.end());
  for (const auto& [host, faults] : faults_) {
    for (ScriptedFault* fault : faults) {
      if (fault->fired != 0)
        fault->outcome = outcome_of(*fault, all, servers_(host).host.watch()->log);
    }
  }
}

}  // namespace rnicsim::testbench
