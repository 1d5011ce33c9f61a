#include "model/core/management_core.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "model/control/control.h"
#include "model/core/register_rules.h"
#include "rnic_registers.h"

namespace rnicsim::core {
namespace {

static_assert(kRegisters.bytes == RNIC_REGISTER_SPACE_BYTES);

/// A timer that is further away than this is as good as off, and its time might overflow.
constexpr sim::Cycle kLongestSleep = sim::Cycle{1} << 44U;

std::string parent_name(const Control& control) {
  const std::string name = control.name();
  return name.substr(0, name.rfind('.'));
}

/// What stays the same when a loop repeats a mistake with other numbers.
std::string kind_of(const std::string& what) {
  return {what.begin(),
          std::ranges::find_if(what, [](unsigned char c) { return std::isdigit(c); })};
}

}  // namespace

ManagementCore& ManagementCore::install(Control& control, const ControlParams& params,
                                        std::shared_ptr<const Image> image) {
  auto made = std::make_unique<ManagementCore>(control, params, std::move(image));
  ManagementCore& core = *made;
  control.set_processor(std::move(made));
  return core;
}

ManagementCore::ManagementCore(Control& control, const ControlParams& params,
                               std::shared_ptr<const Image> image)
    : Process(control, control.clock(), sim::Phase::kControl),
      control_(control),
      name_(parent_name(control)),
      mistakes_fail_(params.mistakes_fail),
      image_(std::move(image)),
      hart_(*image_, *this, params.access_cycles),
      instructions_(control, "core_instructions", "instructions that the RISC-V core retired"),
      awake_cycles_(control, "core_cycles", "cycles in which the RISC-V core was awake"),
      mistake_count_(control, "core_mistakes", "mistakes of the firmware, with their repeats") {
  call_at(now() + 1);
}

sim::Cycle ManagementCore::run(sim::Cycle cycle) {
  if (parked_) resume();
  if (hart_.asleep() && (lines() & hart_.csrs.enabled_lines()) != 0) call_at(cycle + 1);
  return cycle;
}

void ManagementCore::halt() {
  cancel_wake();
  next_step_ = sim::kNever;
}

void ManagementCore::reset() {
  hart_.reset();
  peripherals_.reset(false);
  call_at(now() + 1);
}

void ManagementCore::park() {
  cancel_wake();
  parked_ = true;
}

void ManagementCore::resume() {
  parked_ = false;
  wake_at(next_step_);
}

void ManagementCore::call_at(sim::Cycle cycle) {
  next_step_ = std::min(next_step_, cycle);
  wake_at(cycle);
}

std::uint32_t ManagementCore::lines() const {
  return peripherals_.lines(control_.firmware_peek(RNIC_CORE_EVENTS), now());
}

void ManagementCore::step() {
  next_step_ = sim::kNever;
  const Counts before = hart_.counts();
  if (now() < before.cycle) return call_at(before.cycle);
  peripherals_.slept(now() - before.cycle);
  hart_.idle_until(now());
  hart_.csrs.set_lines(lines());
  if (hart_.asleep() && !hart_.csrs.ends_sleep()) return sleep();
  if (now() >= peripherals_.watchdog_due()) return on_watchdog();

  const sim::Cycle timer = peripherals_.timer_due();
  hart_.run(std::min({(now() / kSamplingCycles + 1) * kSamplingCycles,
                      timer > now() ? timer : sim::kNever, peripherals_.watchdog_due()}));
  instructions_ += hart_.counts().instructions - before.instructions;
  awake_cycles_ += hart_.counts().cycle - now();
  call_at(hart_.counts().cycle);
}

void ManagementCore::sleep() {
  const sim::Cycle timer = peripherals_.timer_due();
  if ((hart_.csrs.enabled_lines() & kTimerLine) != 0 && timer - now() < kLongestSleep) {
    call_at(timer);
  }
}

void ManagementCore::on_watchdog() {
  const std::uint32_t setting = peripherals_.read(RNIC_CPU_WATCHDOG);
  const std::string what = fmt::format("hang: the watchdog expired after {} cycles",
                                       RNIC_GET(RNIC_CPU_WATCHDOG_CYCLES, setting));
  if ((setting & RNIC_CPU_WATCHDOG_REBOOT) == 0) stop(here(), what);
  blame(here(), what + ", and reboots the core", false);
  control_.reset_processor();
  peripherals_.reset(true);
}

std::optional<std::uint32_t> ManagementCore::peek(std::uint32_t offset) const {
  if (!is_register(offset)) return std::nullopt;
  return Peripherals::owns(offset) ? peripherals_.read(offset) : control_.firmware_peek(offset);
}

bool ManagementCore::poke(std::uint32_t offset, std::uint32_t value) {
  if (!is_register(offset)) return false;
  if (Peripherals::owns(offset)) {
    peripherals_.write(offset, value, now());
  } else {
    control_.firmware_write(offset, value);
    control_.wake_next();
  }
  return true;
}

void ManagementCore::jump_to(std::uint32_t pc) {
  hart_.pc = pc & ~1U;
  if (!hart_.asleep()) return;
  hart_.wake();
  call_at(now() + 1);
}

std::uint32_t ManagementCore::read_register(std::uint32_t offset) {
  std::uint32_t value = 0;
  if (!is_register(offset)) {
    misuse(fmt::format("read of unmapped address {:#010x}, where firmware has no register",
                       kRegisters.base + offset));
  } else {
    value = Peripherals::owns(offset) ? peripherals_.read(offset) : control_.firmware_read(offset);
  }
  on_access({false, offset, value});
  return value;
}

void ManagementCore::write_register(std::uint32_t offset, std::uint32_t value) {
  on_access({true, offset, value});
  const std::optional<std::uint32_t> present = peek(offset);
  if (!present) {
    return misuse(fmt::format("write to unmapped address {:#010x}, where firmware has no register",
                              kRegisters.base + offset));
  }
  if (const std::string wrong = judge_write(offset, value, *present); !wrong.empty()) misuse(wrong);
  if (offset == RNIC_CPU_STOP) {
    const Trap* trap = hart_.open_trap();
    stop(here(),
         fmt::format(
             "it stopped with status {}{}", static_cast<std::int32_t>(value),
             trap != nullptr ? " after a trap: " + describe_trap(trap->cause, trap->value) : ""));
  }
  if (!Peripherals::owns(offset)) {
    Site& site = last_writes_[offset];
    site.cycle = now();
    hart_.backtrace(site.backtrace);
    last_write_ = &site;
  }
  poke(offset, value);
}

void ManagementCore::misuse(const std::string& what) { blame(here(), what, true); }

void ManagementCore::note(const Mistake& mistake) {
  const auto cause = mistake.cause ? last_writes_.find(*mistake.cause) : last_writes_.end();
  const Site* site = cause != last_writes_.end() ? &cause->second : last_write_;
  blame(site != nullptr ? *site : here(), mistake.what, mistake.firmware_at_fault);
}

void ManagementCore::trap_loop(const Trap& first, const Backtrace& where) {
  stop({hart_.counts().cycle, where},
       fmt::format("trap loop: no handler gets past this {}; the latest trap is at {}",
                   describe_trap(first.cause, first.value), image_->describe(hart_.pc)));
}

ManagementCore::Site ManagementCore::here() const {
  Site site{hart_.counts().cycle};
  hart_.backtrace(site.backtrace);
  return site;
}

std::string ManagementCore::headline(const Site& site, const std::string& what) const {
  return fmt::format("{} firmware, cycle {}, pc {}: {}", name_, site.cycle,
                     image_->describe(image_->culprit(site.backtrace)), what);
}

void ManagementCore::blame(const Site& site, const std::string& what, bool at_fault) {
  if (at_fault) ++mistake_count_;
  const bool fails = at_fault && mistakes_fail_;
  if (reported_.size() >= kMostReports && !(fails && mistakes_.empty())) return;
  if (!reported_.emplace(image_->culprit(site.backtrace), kind_of(what)).second) return;
  const std::string line = headline(site, what);
  if (fails) mistakes_.push_back(line);
  on_mistake(line + image_->describe(site.backtrace));
}

void ManagementCore::stop(const Site& site, const std::string& what) {
  peripherals_.flush_uart();
  const std::string message = headline(site, what) + image_->describe(site.backtrace);
  on_stop(message);
  throw FirmwareStopped(message);
}

bool ManagementCore::at_rest() const {
  return hart_.asleep() && control_.firmware_peek(RNIC_CORE_EVENTS) == 0;
}

std::string ManagementCore::whereabouts() const {
  const Site site = here();
  const std::string state =
      fmt::format("it is {}, with CORE_EVENTS {:#x} and mie {:#x}",
                  hart_.asleep() ? "asleep in wfi" : "still running",
                  control_.firmware_peek(RNIC_CORE_EVENTS), hart_.csrs.enabled_lines());
  return headline(site, state) + image_->describe(site.backtrace);
}

}  // namespace rnicsim::core
