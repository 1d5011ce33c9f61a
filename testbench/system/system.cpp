#include "testbench/system/system.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "model/mac/mac.h"
#include "model/nic/nic.h"
#include "model/sim/error.h"
#include "pcie/subsystem.h"
#include "testbench/firmware/cores.h"
#include "testbench/host/host.h"
#include "testbench/system/capture.h"
#include "testbench/system/counter_names.h"
#include "testbench/system/digest.h"
#include "testbench/system/fault_plan.h"
#include "testbench/system/huge_heap.h"
#include "testbench/system/live_check.h"
#include "testbench/system/network.h"
#include "testbench/system/supervisor.h"

namespace rnicsim::testbench {
namespace {

/// A host with its NIC.
struct Server {
  std::unique_ptr<Nic> nic;
  std::unique_ptr<Host> host;
};

/// They go in the reverse order of their making, in which the wheel finds each block at once.
struct Servers : std::vector<Server> {
  ~Servers() {
    while (!empty()) pop_back();
  }
};

}  // namespace

/// In the order of construction.
struct System::Parts {
  Parts(const Settings& chosen, const SystemOptions& options);

  void add_host(unsigned index, const NicParams& nic_params);
  void watch(unsigned index, std::span<sim::Block* const> blocks);
  void watch(Fabric& fabric);
  [[nodiscard]] std::uint64_t data_packets() const;
  [[nodiscard]] std::uint64_t progress() const;
  void choose_shortcuts();
  void do_put_off_work();
  void close_traces();
  void abandon_traces();

  std::optional<HugeHeap> heap;
  Settings settings;

  sim::Kernel kernel;
  sim::Wheel wheel;
  Supervisor supervisor;
  Digest digest;
  std::optional<Capture> capture;
  std::optional<LiveCheck> check;
  rtl::Cosim cosim;
  Servers servers;
  Cores cores;

  std::unique_ptr<Network> network;
  std::unique_ptr<Workload> workload;
  std::unique_ptr<FaultPlan> faults;

  std::vector<const sim::Counter*> packets_received;
  std::vector<const sim::Counter*> useful_work;
  std::function<std::uint64_t()> other_work;
  std::optional<sim::Cycle> last_flow_end;
};

System::Parts::Parts(const Settings& chosen, const SystemOptions& options)
    : settings(chosen),
      wheel({.seed = chosen.seed,
             .lookahead = chosen.sim.lookahead_us * sim::kMicrosecond,
             .shuffle = chosen.sim.shuffle}),
      supervisor(
          wheel, chosen.sim.watchdog_us * sim::kMicrosecond,
          {.progress =
               [this] {
                 if (heap) heap->advise();
                 return progress();
               },
           .finished = [this] { return workload->flows().empty() || workload->finished(); }}),
      cosim(wheel, settings.cosim,
            {.blocks = options.rtl_blocks,
             .width_bits = chosen.nic.width_bits,
             .source_dir = options.rtl_dir,
             .wave_path = options.wave_path,
             .nic = &settings.nic,
             .tapped_module = options.tapped_module,
             .tap = options.tap}) {
  if (!options.pcap_path.empty()) capture.emplace(options.pcap_path);
  if (settings.sim.check) check.emplace(settings.nic.mac.gbps);
  std::optional<Topology> topology = settings.topology();
  std::vector<Host*> hosts;
  std::vector<Fabric::HostPort> ports;
  for (unsigned index = 0; index < (topology ? topology->hosts() : kHosts); ++index) {
    const NicParams nic = nic_params(settings, topology ? &*topology : nullptr, index);
    if (!options.rtl_blocks.empty() && nic.width_bits != settings.nic.width_bits) {
      throw sim::InputError("with RTL, nic.width_bits must be the same for all hosts");
    }
    add_host(index, nic);
    const PortAddress& address = hosts.emplace_back(servers.back().host.get())->address();
    ports.push_back({&servers.back().nic->mac(), address.mac, address.gid});
    for (std::uint32_t vf = 1; vf <= nic.pcie.vfs; ++vf) {
      const PortAddress own = hosts.back()->address(static_cast<std::uint16_t>(vf));
      ports.back().vfs.emplace_back(own.mac, own.gid);
    }
  }
  network = std::make_unique<Network>(wheel, settings, std::move(topology), ports);
  if (Fabric* fabric = network->fabric()) watch(*fabric);
  workload = std::make_unique<Workload>(std::move(hosts));
  faults = std::make_unique<FaultPlan>(
      "faults", wheel, *network, *workload,
      [this](std::uint32_t host, sim::Time from, sim::Time until) {
        servers[host].nic->mac().stall_receive(from, until);
      },
      [this](std::uint32_t host) {
        return DeviceFaults::Server{*servers[host].nic, *servers[host].host};
      });
  workload->on_finished.listen([this] { last_flow_end = servers[0].nic->core_clock().now(); });
}

void System::Parts::add_host(unsigned index, const NicParams& nic_params) {
  if (index == HugeHeap::kWorthwhileHosts) heap.emplace();
  if (heap) heap->advise();
  const std::size_t first_block = wheel.blocks().size();
  Server& server = servers.emplace_back();
  server.nic = std::make_unique<Nic>(fmt::format("nic{}", index).c_str(), wheel, nic_params,
                                     cosim.factory());

  pcie::Subsystem& pcie = server.nic->pcie();
  server.host = std::make_unique<Host>(fmt::format("host{}", index).c_str(), wheel,
                                       settings.of_host(index).host, index, pcie.cpu_socket,
                                       pcie.memory_socket);

  cores.add(std::span(wheel.blocks()).subspan(first_block), nic_params.control);
  watch(index, std::span(wheel.blocks()).subspan(first_block));
}

void System::Parts::watch(Fabric& fabric) {
  const bool delivered = settings.fabric.capture == FabricParams::Tap::kDelivered;
  for (Switch& one : fabric.switches()) {
    Digest::Source& source = digest.source(one.name());
    for (SwitchPort& port : one.ports()) {
      port.on_transmit.listen([&source](const Frame& frame) {
        source.add_frame(frame.first_bit, frame.without_fcs());
      });
      const std::uint32_t peer = port.link().peer;
      if (!capture || !fabric.topology().is_host(peer)) continue;
      port.on_transmit.listen(
          [this, delivered, tap = fabric.topology().hosts() + peer](const Frame& frame) {
            if (delivered || protocol::is_mac_control(frame.without_fcs())) {
              capture->add(tap, frame.first_bit, frame.without_fcs());
            }
          });
    }
  }
}

void System::Parts::watch(unsigned index, std::span<sim::Block* const> blocks) {
  Nic& nic = *servers[index].nic;
  const std::string name = nic.name();
  packets_received.push_back(&find_counter(blocks, name + ".receive.data_packets"));
  useful_work.push_back(&find_counter(blocks, name + ".receive.payload_bytes"));
  useful_work.push_back(&find_counter(blocks, name + ".completion.cqes"));
  const bool captured = capture && (!settings.fabric.has_switches() ||
                                    settings.fabric.capture == FabricParams::Tap::kSent);

  const auto hash_into = [](Digest::Source& source) {
    return [&source](sim::Time time, Digest::Bytes header, Digest::Bytes payload) {
      source.add_tlp(time, header, payload);
    };
  };
  nic.pcie().upstream_probe().listen(hash_into(digest.source(name + ".upstream")));
  nic.pcie().downstream_probe().listen(hash_into(digest.source(name + ".downstream")));
  nic.mac().on_transmit.listen(
      [this, index, captured, &wire = digest.source(name + ".wire")](const Frame& frame) {
        wire.add_frame(frame.first_bit, frame.without_fcs());
        if (captured) capture->add(index, frame.first_bit, frame.without_fcs());
        supervisor.notice_traffic();
      });
  nic.mac().on_loopback.listen([this, &loop = digest.source(name + ".loop")](const Frame& frame) {
    loop.add_frame(frame.first_bit, frame.without_fcs());
    supervisor.notice_traffic();
  });
  // Last, so that the capture holds the frame at fault.
  if (check) check->watch(nic);
}

// Packets do not count: a QP that resends for ever delivers plenty.
std::uint64_t System::Parts::progress() const {
  std::uint64_t sum = workload->progress().activity + (other_work ? other_work() : 0);
  for (const sim::Counter* counter : useful_work) sum += counter->value();
  return sum;
}

std::uint64_t System::Parts::data_packets() const {
  std::uint64_t sum = 0;
  for (const sim::Counter* counter : packets_received) sum += counter->value();
  return sum;
}

void System::Parts::choose_shortcuts() {
  if (settings.nic.beat_by_beat) return;
  // A sampler reads counters in mid-run, which they would leave a little ahead or behind.
  if (supervisor.sampler) wheel.forbid_following();
  for (const Server& server : servers) {
    server.nic->mac().imply_fcs();
    if (!supervisor.sampler) server.nic->pcie().connect(server.host->direct_memory());
  }
}

// So that a run that broke off has the digest of all that happened until then.
void System::Parts::do_put_off_work() {
  for (const Server& server : servers) {
    try {
      server.nic->pcie().catch_up();
    } catch (const sim::CheckFailure&) {
      continue;  // the first failure is the one to report
    }
  }
}

void System::Parts::close_traces() {
  if (capture) capture->close();
  cosim.finish();
}

void System::Parts::abandon_traces() {
  try {
    close_traces();
  } catch (const sim::CheckFailure&) {
    // A run that was cut short leaves transfers in flight, which is no fault of the RTL.
    return;
  }
}

System::System(const Settings& settings, const SystemOptions& options) {
  settings.validate();
  parts_ = std::make_unique<Parts>(settings, options);
}

System::~System() = default;

Flow& System::add_flow(const FlowSpec& spec) {
  check_path(spec, settings(), fabric() != nullptr ? &fabric()->topology() : nullptr);
  return parts_->workload->add(spec);
}

const ScriptedFault& System::add_fault(const FaultSpec& spec) { return parts_->faults->add(spec); }

void System::sample_with(std::function<sim::Time()> sampler) {
  parts_->supervisor.sampler = std::move(sampler);
}

void System::count_as_progress(std::function<std::uint64_t()> work) {
  parts_->other_work = std::move(work);
}

bool System::run_until_idle(const KeepGoing& keep_going) {
  parts_->choose_shortcuts();
  if (parts_->cores.empty()) return parts_->supervisor.run(keep_going);
  const auto hosts_finished = [this] {
    return std::ranges::all_of(parts_->servers,
                               [](const Server& one) { return one.host->finished(); });
  };
  return parts_->cores.run(
      wheel(), hosts_finished, keep_going,
      [this](const KeepGoing& each_slice) { return parts_->supervisor.run(each_slice); });
}

bool System::run(const KeepGoing& keep_going) {
  bool completed = false;
  try {
    completed = run_until_idle(keep_going);
  } catch (...) {
    parts_->do_put_off_work();
    parts_->network->explain_drops();
    parts_->abandon_traces();
    throw;
  }
  parts_->network->explain_drops();
  if (completed) {
    parts_->close_traces();
  } else {
    parts_->abandon_traces();
  }
  return completed;
}

const Settings& System::settings() const { return parts_->settings; }
sim::Wheel& System::wheel() const { return parts_->wheel; }
unsigned System::hosts() const { return static_cast<unsigned>(parts_->servers.size()); }
Fabric* System::fabric() const { return parts_->network->fabric(); }
const std::vector<std::string>& System::warnings() const { return parts_->network->warnings(); }
Host& System::host(unsigned index) const { return *parts_->servers.at(index).host; }
Nic& System::nic(unsigned index) const { return *parts_->servers.at(index).nic; }
const Workload& System::workload() const { return *parts_->workload; }
const std::deque<ScriptedFault>& System::faults() const { return parts_->faults->faults(); }

traces::Checker* System::checker() const {
  std::optional<LiveCheck>& check = parts_->check;
  return check ? &check->checker() : nullptr;
}

sim::Cycle System::cycles() const {
  return parts_->last_flow_end.value_or(nic(0).core_clock().now());
}

std::uint64_t System::data_packets() const { return parts_->data_packets(); }
std::string System::digest() const { return parts_->digest.text(); }

std::map<std::string, std::uint64_t> System::counters() const {
  return sim::read_counters(wheel());
}

std::uint64_t System::counter(const std::string& name) const {
  return find_counter(wheel().blocks(), name).value();
}

std::vector<CounterInfo> System::describe_counters() const {
  std::vector<CounterInfo> all;
  for (const sim::Block* block : wheel().blocks()) {
    for (const sim::Counter* counter : block->counters()) {
      all.push_back({full_name(*block, *counter), counter->meaning()});
    }
  }
  std::ranges::sort(all, {}, &CounterInfo::name);
  return all;
}

std::map<std::string, rtl::BlockTotals> System::cosim_totals() const {
  return parts_->cosim.totals();
}

}  // namespace rnicsim::testbench
