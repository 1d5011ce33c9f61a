// Hosts, each with a NIC. Two are back to back, unless the settings ask for a fabric:
//
//     host0 <-PCIe-> nic0 <-link or fabric-> nic1 <-PCIe-> host1
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "model/sim/wheel.h"
#include "rtl-bridge/cosim.h"
#include "testbench/fabric/fault.h"
#include "testbench/system/settings.h"
#include "testbench/workloads/workload.h"

namespace rnicsim {
class Nic;
namespace traces {
class Checker;
}
}  // namespace rnicsim

namespace rnicsim::testbench {

class Fabric;

struct SystemOptions {
  std::vector<std::string> rtl_blocks;  ///< from rtl::parse_blocks()
  std::string rtl_dir;                  ///< empty for the reference RTL
  std::string pcap_path;                ///< empty for none
  std::string wave_path;                ///< empty for none
  std::string tapped_module;            ///< with `tap`, as in rtl::CosimOptions
  decltype(rtl::CosimOptions::tap) tap;
};

/// Throws sim::InputError if the packets of `flow` could never arrive. `topology` may be null.
void check_path(const FlowSpec& flow, const Settings& settings, const Topology* topology);

struct CounterInfo {
  std::string name;
  std::string meaning;
};

/// A whole simulation, with a SystemC kernel of its own. Only one may exist at a time; any number
/// may follow each other.
///
///     System system(Settings().set("link.loss", "0.01"));
///     const Flow& flow = system.add_flow({.test = Test::kReadBw, .sizes = {4096}});
///     system.run();
class System {
 public:
  /// Without a fabric.
  static constexpr unsigned kHosts = 2;

  /// Called between slices of simulated time, many times a second. False stops the run.
  using KeepGoing = std::function<bool()>;

  /// Throws sim::InputError for settings that disagree, RTL that does not build, or a trace that
  /// cannot be written.
  explicit System(const Settings& settings = {}, const SystemOptions& options = {});
  ~System();
  System(const System&) = delete;
  System& operator=(const System&) = delete;

  /// Add every flow before the first run. Throws sim::InputError if the flow is not valid.
  Flow& add_flow(const FlowSpec& spec);
  /// A scripted link fault: `from` is a host, and `flow` one that was added before. `start` counts
  /// from the moment when the flows have connected, or from now if none is waiting to. The result
  /// is kept up to date. Throws sim::InputError if the fault is not valid.
  const ScriptedFault& add_fault(const FaultSpec& spec);

  /// `sampler` is called while all blocks stand still, and returns the later time at which it wants
  /// to be called again. It may be called sooner, as after sim::Wheel::stop(). It keeps no run
  /// alive, and is given before the first.
  void sample_with(std::function<sim::Time()> sampler);
  /// For other code on the hosts: the watchdog takes any change in `work` for progress.
  void count_as_progress(std::function<std::uint64_t()> work);

  /// Simulates until nothing is left to do: the flows, and any other code on the hosts' cores.
  /// Returns false if `keep_going` stopped it first. Throws sim::CheckFailure for a failed check,
  /// a stall, or a tag, credit or buffer not returned. More work may follow a good run.
  bool run_until_idle(const KeepGoing& keep_going = {});
  /// run_until_idle(), after which the traces are completed however it ended. Call it once.
  bool run(const KeepGoing& keep_going = {});

  [[nodiscard]] const Settings& settings() const;
  [[nodiscard]] sim::Wheel& wheel() const;
  [[nodiscard]] unsigned hosts() const;
  /// Null for two hosts back to back.
  [[nodiscard]] Fabric* fabric() const;
  /// What a user should know of, though the run goes on. It may grow during the run.
  [[nodiscard]] const std::vector<std::string>& warnings() const;
  [[nodiscard]] Host& host(unsigned index) const;
  [[nodiscard]] Nic& nic(unsigned index) const;
  [[nodiscard]] const Workload& workload() const;
  [[nodiscard]] const std::deque<ScriptedFault>& faults() const;
  /// The live checker; null without sim.check. Give it any frame that is injected past the MACs.
  [[nodiscard]] traces::Checker* checker() const;

  /// Core cycles at the end of the last flow; until then, and without flows, up to the present.
  [[nodiscard]] sim::Cycle cycles() const;
  /// RoCE packets that the NICs accepted, other than ACKs and CNPs.
  [[nodiscard]] std::uint64_t data_packets() const;
  /// Of every frame and TLP so far, with its time.
  [[nodiscard]] std::string digest() const;
  [[nodiscard]] std::map<std::string, std::uint64_t> counters() const;
  /// By its full name, as in "nic0.qp_cache.hits". Throws sim::InputError, naming the nearest.
  [[nodiscard]] std::uint64_t counter(const std::string& name) const;
  /// In order of name.
  [[nodiscard]] std::vector<CounterInfo> describe_counters() const;
  /// For the blocks that run as RTL.
  [[nodiscard]] std::map<std::string, rtl::BlockTotals> cosim_totals() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace rnicsim::testbench
