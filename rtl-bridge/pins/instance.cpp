#include "rtl-bridge/pins/instance.h"

#include <fmt/core.h>

#include <algorithm>

namespace rnicsim::rtl {
namespace {

constexpr SignalKind kInput = SignalKind::kInput;
constexpr SignalKind kOutput = SignalKind::kOutput;

std::vector<std::uint8_t> value_of(const Assignment& assignment, const Pin& pin) {
  return assignment.read([&pin](const std::string& text) { return parse_constant(text, pin.bits); },
                         assignment.text);
}

}  // namespace

Instance::Instance(const ModuleLibrary& library, const Binding& binding, const Edge& edge,
                   std::string subject)
    : binding_(binding), subject_(std::move(subject)), module_(library) {
  find_clocks();
  idle_ = bank_.conjunction(binding.idle);
  const auto optional = [&](const PortRef& given, const char* usual) {
    return binding.is_reference() && bank_.has(usual) ? PortRef{.text = usual} : given;
  };
  now_ = bank_.take(optional(binding.now, "now_i"), kInput, 64);
  wake_ = bank_.take(optional(binding.wake, "wake_o"), kOutput, 64);
  for (std::size_t index = 0; index < edge.interfaces.size(); ++index) {
    const InterfaceBinding& ports = binding.interfaces[index];
    wirings_.push_back(ports.role == InterfaceBinding::Role::kMapped
                           ? std::make_unique<Wiring>(ports.on_bus ? behind_buses_ : bank_,
                                                      edge.interfaces[index], ports)
                           : nullptr);
  }
  find_buses();
  find_constants();
  for (const PinBank::Port& port : bank_.ports()) {
    if (port.kind == kInput) inputs_.emplace_back(port.data, (port.bits + 7) / 8);
  }

  // The initial blocks run now, and read their tables.
  hold_in_reset();
  if (const char* reason = module_.eval()) {
    throw sim::InputError(fmt::format("cannot start {}: {}", module_.description(), reason));
  }
}

void Instance::find_clocks() {
  domains_.emplace_back();
  Domain all;
  for (const ClockBinding& clock : binding_.clocks) {
    if (std::ranges::count(domains_, clock.mhz, &Domain::mhz) == 0) domains_.push_back({clock.mhz});
    all.clocks.push_back(bank_.take(clock.port, kInput));
    domains_[domain_of(clock.port.text)].clocks.push_back(all.clocks.back());
  }
  all_clocks_ = domains_.size();
  domains_.push_back(std::move(all));
  for (const ResetBinding& reset : binding_.resets) {
    resets_.push_back(bank_.take(reset.port, kInput));
    if (!reset.active_high) resets_.back().inverted = !resets_.back().inverted;
  }
}

std::size_t Instance::domain_of(const std::string& clock) const {
  const auto named = [&clock](const ClockBinding& each) {
    return clock.empty() || each.port.text == clock;
  };
  const double mhz = std::ranges::find_if(binding_.clocks, named)->mhz;
  return static_cast<std::size_t>(std::ranges::find(domains_, mhz, &Domain::mhz) -
                                  domains_.begin());
}

void Instance::find_constants() {
  for (const Assignment& tie : binding_.ties) {
    const Pin pin = bank_.take(port_of(tie), kInput, 0);
    ties_.push_back({pin, value_of(tie, pin)});
  }
  for (const Assignment& loop : binding_.loops) {
    const Pin input = bank_.take(port_of(loop), kInput, 0);
    loops_.emplace_back(input, bank_.share(loop, nullptr, input.bits));
  }
  for (const std::string& name : binding_.ignored.items) {
    PortRef ignored = binding_.ignored;
    ignored.text = name;
    bank_.share(ignored, &kOutput, 0);
  }
  for (const SetUpStep& step : binding_.set_up) {
    set_up_.push_back({{}, bank_.conjunction(step.until), &step});
    find_writes(set_up_.back());
    for (const Assignment& assignment : step.set) {
      const Pin pin = bank_.share(port_of(assignment), &kInput, 0);
      set_up_.back().constants.push_back({pin, value_of(assignment, pin)});
    }
  }
}

void Instance::hold_in_reset() {
  for (const std::span<std::uint8_t> input : inputs_) std::ranges::fill(input, 0);
  for (const auto& wiring : wirings_) {
    if (!wiring || wiring->view.interface().direction != Interface::Direction::kInput) continue;
    if (wiring->is_level()) wiring->channels[0].show(wiring->zero());
    for (const Channel& channel : wiring->channels) {
      if (channel.valid) channel.valid.drive(false);
    }
  }
  for (Constant& tie : ties_) tie.drive();
  for (const Pin& reset : resets_) reset.drive(true);
}

void Instance::reset(sim::Cycle cycle) {
  hold_in_reset();
  for (std::uint32_t edge = 0; edge < binding_.reset_cycles; ++edge) {
    settle(all_clocks_, cycle);
    rise(all_clocks_, cycle);
  }
  for (const Pin& reset : resets_) reset.drive(false);
  for (Step& step : set_up_) run(step, cycle);
}

void Instance::run(Step& step, sim::Cycle cycle) {
  for (Constant& constant : step.constants) constant.drive();
  for (const RegisterWrite& write : step.writes) run(write, cycle);
  for (std::uint32_t done = 0, waited = 0; done < step.binding->cycles;) {
    settle(all_clocks_, cycle);
    if (done != 0 || std::ranges::all_of(step.until, &Pin::high)) {
      ++done;
    } else if (++waited == binding_.hang_cycles) {
      fail({subject_}, cycle, step.binding->until.text,
           fmt::format("1, which the set-up step at {} waits for", step.binding->until.place),
           fmt::format("0 for {} cycles", waited));
    }
    rise(all_clocks_, cycle);
  }
}

void Instance::close_loops(sim::Cycle cycle) {
  for (std::size_t round = 0;; ++round) {
    bool changed = false;
    for (const auto& [input, output] : loops_) changed |= input.copy(output);
    if (!changed) return;
    if (round > loops_.size() + 8) stopped(cycle, "a loop of the binding that does not settle");
    eval(cycle);
  }
}

void Instance::stopped(sim::Cycle cycle, const char* reason) const {
  fail({subject_}, cycle, "simulation", "to go on", fmt::format("stopped by {}", reason));
}

void Instance::record(std::size_t domain) {
  recorded_.push_back(static_cast<std::uint8_t>(domain));
  for (const auto input : inputs_) recorded_.insert(recorded_.end(), input.begin(), input.end());
}

std::uint64_t Instance::replay(const Instance& other) {
  std::uint64_t cycles = 0;
  const std::uint8_t* const end = other.recorded_.data() + other.recorded_.size();
  for (const std::uint8_t* next = other.recorded_.data(); next != end;) {
    const std::size_t domain = *next++;
    for (const auto input : inputs_) {
      std::memcpy(input.data(), next, input.size());
      next += input.size();
    }
    eval(cycles);
    rise(domain, cycles);
    if (domain == 0) ++cycles;
  }
  return cycles;
}

}  // namespace rnicsim::rtl
