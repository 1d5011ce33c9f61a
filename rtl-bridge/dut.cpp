#include "rtl-bridge/dut.h"

#include <sysc/kernel/sc_simcontext.h>

#include "model/protocol/icrc.h"
#include "rtl-bridge/dut_state.h"
#include "rtl-bridge/kits/frame_limits.h"
#include "rtl-bridge/predictors/header_layout.h"
#include "rtl-bridge/rtl_block.h"

namespace rnicsim::rtl {
namespace {

bool has_limits(const Limits& limits) {
  return !limits.allowed.empty() || limits.length_multiple != 1 || limits.min_length != 0 ||
         limits.max_length != UINT32_MAX;
}

/// A packet stage keeps nothing from one packet to the next, so the model can stand in for it on
/// those that its limits rule out.
void enforce(const Limits& limits, View& view) {
  const Interface& interface = view.interface();
  if (interface.direction != Interface::Direction::kInput || !has_limits(limits)) return;
  const FrameLimits rules(limits);
  if (holds_headers(interface)) {
    view.enforce([rules](const Transaction& descriptor) {
      protocol::PacketHeaders headers;
      unpack(descriptor.bytes.data(), headers);
      return rules.allows(headers);
    });
  } else if (interface.content != Interface::Content::kBytes) {
    view.enforce(
        [rules, bare = interface.content == Interface::Content::kFrame](const Transaction& frame) {
          if (!bare || !protocol::is_roce(frame.bytes)) return rules.allows_frame(frame.bytes);
          std::vector<std::uint8_t> whole = frame.bytes;
          whole.resize(whole.size() + protocol::kIcrcBytes);
          protocol::store_icrc(whole);
          return rules.allows_frame(whole);
        });
  }
}

}  // namespace

Dut::State::State(Dut& owner, const Design& chosen, std::string name, const DutOptions& settings)
    : dut(owner),
      design(chosen),
      subject(std::move(name)),
      options(settings),
      instance(design.built().library, design.built().binding, design.edge(), subject),
      waveform(settings.shared_waveform) {
  for (std::uint32_t index = 0; index < design.edge().interfaces.size(); ++index) {
    Wiring* wiring = instance.wiring(index);
    if (wiring != nullptr && design.built().packet_stage) enforce(design.limits(), wiring->view);
  }
  if (options.record_pins) instance.start_recording();
  if (!options.wave_path.empty()) waveform = &own_waveform.emplace(options.wave_path);
  if (waveform != nullptr) {
    track = waveform->add_track(subject, instance.bank(), instance.domains().front().clocks,
                                instance.module().signals());
  }
}

void Dut::State::rethrow(const RtlFailure& failure) {
  ++totals.mismatches;
  RtlFailure::Details details = failure.details();
  details.cycle += origin;
  throw RtlFailure(std::move(details));
}

Dut::Dut(const Design& design, std::string subject, const DutOptions& options)
    : state_(std::make_unique<State>(*this, design, std::move(subject), options)) {}

Dut::~Dut() {
  if (state_->block != nullptr) state_->block->detach();
}

std::unique_ptr<sim::Block> Dut::place(sim::Clock& clock, EdgeStreams& streams,
                                       const MakeGolden& golden, sim::Cycle origin) {
  if (state_->block != nullptr) state_->block->detach();
  state_->origin = origin;
  // The model keeps the plain name, so that its counters are where they always are.
  std::string name = std::string(state_->design.kit().rules().name) + "_rtl";
  if (sc_core::sc_find_object(full_name(name).c_str()) != nullptr) {
    name = sc_core::sc_gen_unique_name(name.c_str());
  }
  auto block = std::make_unique<RtlBlock>(name.c_str(), clock, *state_, streams);
  block->make_model(golden);
  return block;
}

void Dut::check_nothing_owed() try {
  if (state_->block != nullptr) state_->block->check_nothing_owed();
} catch (const RtlFailure& failure) {
  state_->rethrow(failure);
}

void Dut::finish() {
  check_nothing_owed();
  if (state_->tally.compared != 0 || !state_->options.scoreboard) return;
  const sim::Cycle now = state_->block != nullptr ? state_->block->now() : 0;
  state_->rethrow(RtlFailure({{state_->subject}, now, "compared", "at least one output", "none"}));
}

void Dut::close_waveform() {
  if (state_->own_waveform) state_->own_waveform->close();
}

std::vector<WaveSignal> Dut::wave_signals() const {
  return Waveform::signals_of(state_->subject, state_->instance.bank());
}

BlockTotals Dut::totals() const {
  BlockTotals totals = state_->totals;
  totals.compared = state_->tally.compared;
  totals.waived = state_->tally.waived;
  totals.unmapped = state_->tally.unmapped;
  return totals;
}

void Dut::write_coverage(const std::string& path) const {
  state_->instance.module().write_coverage(path);
}

std::uint64_t Dut::replay() const {
  const Design::Built& built = state_->design.built();
  return Instance(built.library, built.binding, built.edge, state_->subject)
      .replay(state_->instance);
}

std::string full_name(const std::string& name) {
  const sc_core::sc_object* parent = sc_core::sc_get_curr_simcontext()->active_object();
  return parent == nullptr ? name : std::string(parent->name()) + "." + name;
}

}  // namespace rnicsim::rtl
