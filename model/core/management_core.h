#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "model/control/control_params.h"
#include "model/control/processor.h"
#include "model/core/hart.h"
#include "model/core/peripherals.h"
#include "model/sim/block.h"
#include "model/sim/error.h"

namespace rnicsim {
class Control;
}

namespace rnicsim::core {

/// The firmware cannot go on. The message has a backtrace.
class FirmwareStopped : public sim::CheckFailure {
 public:
  using CheckFailure::CheckFailure;
};

struct RegisterAccess {
  bool write = false;
  std::uint32_t offset = 0;
  std::uint32_t value = 0;
};

/// The RISC-V core that runs a firmware image in place of the compiled-in firmware. It is a process
/// of Control, and runs after it in a cycle. See docs/blocks/core.md.
class ManagementCore final : public Processor, private sim::Process, private HartEnvironment {
 public:
  /// Makes one and gives it to `control`, before the first cycle.
  static ManagementCore& install(Control& control, const ControlParams& params,
                                 std::shared_ptr<const Image> image);
  ManagementCore(Control& control, const ControlParams& params, std::shared_ptr<const Image> image);

  sim::Cycle run(sim::Cycle cycle) override;
  void halt() override;
  void reset() override;
  void note(const Mistake& mistake) override;

  /// Takes its wake-up off the wheel until resume() or the next event, so that firmware which polls
  /// or ticks for ever need not keep a finished simulation alive.
  void park();
  void resume();

  /// That of the NIC.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const Image& image() const { return *image_; }
  [[nodiscard]] Control& control() const { return control_; }
  Hart& hart() { return hart_; }
  Peripherals& peripherals() { return peripherals_; }
  /// A read without side effects; empty where there is no register.
  [[nodiscard]] std::optional<std::uint32_t> peek(std::uint32_t offset) const;
  /// A debugger's write, which acts like the firmware's. False where there is no register.
  bool poke(std::uint32_t offset, std::uint32_t value);

  /// For a debugger: goes on at `pc`, also from wfi.
  void jump_to(std::uint32_t pc);

  /// Whether it sleeps with no event left to handle.
  [[nodiscard]] bool at_rest() const;
  /// What it is doing, with a backtrace.
  [[nodiscard]] std::string whereabouts() const;
  /// The headlines of the mistakes that should fail the run.
  [[nodiscard]] const std::vector<std::string>& mistakes() const { return mistakes_; }

  sim::Probe<const RegisterAccess&> on_access;
  /// With its cycle, PC, symbol and backtrace; once for each place and kind.
  sim::Probe<const std::string&> on_mistake;
  /// Just before FirmwareStopped is thrown.
  sim::Probe<const std::string&> on_stop;

 private:
  /// The interrupt lines are sampled at least this often.
  static constexpr sim::Cycle kSamplingCycles = 32;
  static constexpr std::size_t kMostReports = 20;

  struct Site {
    sim::Cycle cycle = 0;
    Backtrace backtrace;
  };

  void step() override;
  void call_at(sim::Cycle cycle);
  void sleep();
  void on_watchdog();
  [[nodiscard]] std::uint32_t lines() const;

  std::uint32_t read_register(std::uint32_t offset) override;
  void write_register(std::uint32_t offset, std::uint32_t value) override;
  void misuse(const std::string& what) override;
  void trap_loop(const Trap& first, const Backtrace& where) override;

  [[nodiscard]] Site here() const;
  [[nodiscard]] std::string headline(const Site& site, const std::string& what) const;
  void blame(const Site& site, const std::string& what, bool at_fault);
  [[noreturn]] void stop(const Site& site, const std::string& what);

  Control& control_;
  std::string name_;
  bool mistakes_fail_;
  std::shared_ptr<const Image> image_;
  Hart hart_;
  Peripherals peripherals_;
  sim::Cycle next_step_ = sim::kNever;
  bool parked_ = false;

  std::unordered_map<std::uint32_t, Site> last_writes_;  // by register
  const Site* last_write_ = nullptr;
  std::set<std::pair<std::uint32_t, std::string>> reported_;
  std::vector<std::string> mistakes_;

  sim::Counter instructions_;
  sim::Counter awake_cycles_;
  sim::Counter mistake_count_;
};

}  // namespace rnicsim::core
