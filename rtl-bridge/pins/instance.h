// One Verilated instance of a design, with all its pins found: clocks, resets and interfaces.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "rtl-bridge/pins/bus_pins.h"
#include "rtl-bridge/pins/wiring.h"
#include "rtl-bridge/verilate/verilated_module.h"

namespace rnicsim::rtl {

class Instance {
 public:
  /// Clocks that rise together. The first domain has the golden module's frequency, and
  /// the last is all clocks at once, for resets.
  struct Domain {
    double mhz = 0;
    std::vector<Pin> clocks;
  };

  /// `binding` and `edge` outlive it. Throws InputError if the ports do not fit, or a table that
  /// the RTL reads is missing.
  Instance(const ModuleLibrary& library, const Binding& binding, const Edge& edge,
           std::string subject);

  [[nodiscard]] const VerilatedModule& module() const { return module_; }
  [[nodiscard]] const PinBank& bank() const { return bank_; }
  [[nodiscard]] const std::vector<Domain>& domains() const { return domains_; }
  /// Null for an interface that the design lacks.
  [[nodiscard]] Wiring* wiring(std::uint32_t index) const { return wirings_[index].get(); }
  [[nodiscard]] const std::vector<BusPins>& buses() const { return buses_; }
  [[nodiscard]] std::size_t domain_of(const std::string& clock) const;

  [[nodiscard]] bool tells_idle() const { return !idle_.empty(); }
  [[nodiscard]] bool idle() const {
    bool all = true;
    for (const Pin& pin : idle_) all = all && pin.high();
    return all;
  }
  [[nodiscard]] bool tells_wake() const { return static_cast<bool>(wake_); }
  [[nodiscard]] sim::Cycle wake() const { return wake_ ? wake_.get() : sim::kNever; }

  /// Resets the RTL and runs the set-up steps, all in no simulated time. These three throw
  /// RtlFailure if the RTL stops itself.
  void reset(sim::Cycle cycle);
  /// The first half of a cycle: the clock falls, and outputs follow the inputs.
  void settle(std::size_t domain, sim::Cycle cycle) {
    if (now_) now_.set(cycle);
    drive_clocks(domain, false);
    eval(cycle);
    if (!loops_.empty()) close_loops(cycle);
    if (recording_) record(domain);
  }
  void rise(std::size_t domain, sim::Cycle cycle) {
    drive_clocks(domain, true);
    eval(cycle);
  }

  void start_recording() { recording_ = true; }
  /// Drives this instance as `other` was driven. Returns the cycles of the first domain.
  std::uint64_t replay(const Instance& other);

 private:
  struct Constant {
    Pin pin;
    std::vector<std::uint8_t> value;

    void drive() { pin.copy({value.data(), 0, pin.bits}); }
  };
  struct RegisterWrite {
    const BusPins* bus = nullptr;
    std::uint64_t address = 0;
    std::vector<std::uint8_t> value;
    const Assignment* binding = nullptr;
  };
  struct Step {
    std::vector<Constant> constants;
    std::vector<Pin> until;
    const SetUpStep* binding = nullptr;
    std::vector<RegisterWrite> writes;
  };

  // In instance_buses.cpp.
  void find_buses();
  void find_writes(Step& step) const;
  void run(const RegisterWrite& write, sim::Cycle cycle);

  void find_clocks();
  void find_constants();
  void drive_clocks(std::size_t domain, bool level) const {
    for (const Pin& clock : domains_[domain].clocks) clock.drive(level);
  }
  void eval(sim::Cycle cycle) {
    if (const char* reason = module_.eval()) stopped(cycle, reason);
  }
  [[noreturn]] void stopped(sim::Cycle cycle, const char* reason) const;
  void hold_in_reset();
  void run(Step& step, sim::Cycle cycle);
  void close_loops(sim::Cycle cycle);
  void record(std::size_t domain);

  const Binding& binding_;
  std::string subject_;
  VerilatedModule module_;
  PinBank bank_{module_};
  PinBank behind_buses_;
  std::vector<BusPins> buses_;
  std::vector<Domain> domains_;
  std::size_t all_clocks_ = 0;
  std::vector<Pin> resets_;
  std::vector<Pin> idle_;
  Pin now_;
  Pin wake_;
  std::vector<Constant> ties_;
  std::vector<std::pair<Pin, Pin>> loops_;
  std::vector<Step> set_up_;
  std::vector<std::unique_ptr<Wiring>> wirings_;

  std::vector<std::span<std::uint8_t>> inputs_;
  bool recording_ = false;
  std::vector<std::uint8_t> recorded_;  // for each edge: its domain, then all inputs
};

}  // namespace rnicsim::rtl
