#include "rtl-bridge/waveform.h"

#include <algorithm>

namespace rnicsim::rtl {
namespace {

constexpr std::uint8_t kLow = 0;
constexpr std::uint8_t kHigh = 1;

// In a waveform a dot separates scopes.
std::string flat(std::string name) {
  std::ranges::replace(name, '.', '_');
  return name;
}

/// Calls `visit(scope, name, bits, lsb)` for a port, or for each of its fields.
template <class Visit>
void for_each_signal(const std::string& scope, const PinBank::Port& port, Visit visit) {
  if (port.layout == nullptr) {
    visit(scope, port.name, port.bits, 0);
    return;
  }
  for (const BitField& field : port.layout->fields) {
    visit(scope + "." + port.name, flat(field.name), field.bits, field.lsb);
  }
}

}  // namespace

std::vector<WaveSignal> Waveform::signals_of(const std::string& scope, const PinBank& bank) {
  std::vector<WaveSignal> signals;
  for (const PinBank::Port& port : bank.ports()) {
    for_each_signal(
        scope, port,
        [&](const std::string& path, const std::string& name, std::uint32_t bits,
            std::uint32_t /*lsb*/) {
          signals.push_back({port.group, std::string(path).append(".").append(name), bits});
        });
  }
  std::ranges::stable_sort(signals, {}, &WaveSignal::group);
  return signals;
}

std::size_t Waveform::add_track(const std::string& scope, const PinBank& bank,
                                std::span<const Pin> clocks, std::span<const SignalInfo> signals) {
  Track track;
  for (const PinBank::Port& port : bank.ports()) {
    if (port.bits == 1 && std::ranges::count(clocks, port.data, &Pin::data) != 0) {
      track.clocks.push_back(writer_.add(scope, port.name, 1));
      continue;
    }
    for_each_signal(scope, port,
                    [&](const std::string& path, const std::string& name, std::uint32_t bits,
                        std::uint32_t lsb) {
                      track.taps.push_back({writer_.add(path, name, bits), port.data, lsb});
                    });
  }
  for (const SignalInfo& signal : signals) {
    const bool in_top = *signal.scope == '\0';
    if (signal.kind != SignalKind::kRegister || (in_top && bank.has(signal.name))) continue;
    track.taps.push_back(
        {writer_.add(in_top ? scope : scope + "." + signal.scope, signal.name, signal.bits),
         static_cast<const std::uint8_t*>(signal.data)});
  }
  tracks_.push_back(std::move(track));
  return tracks_.size() - 1;
}

void Waveform::add_track(const std::string& scope, const sim::Clock& clock,
                         std::unique_ptr<ModelPins> pins) {
  const std::size_t index = add_track(scope, pins->bank(), {});
  Track& track = tracks_[index];
  track.clocks.push_back(writer_.add(scope, "clk_i", 1));
  track.model = std::move(pins);
  track.model_clock = &clock;
}

void Waveform::record(std::size_t track, const sim::Clock& clock, sim::Cycle cycle) {
  record_before(clock.time_of(cycle));
  rise(tracks_[track], clock, cycle);
}

sim::Time Waveform::Track::next_time() const {
  if (falls != sim::kNever || !model) return falls;
  const sim::Cycle cycle = model->next_cycle();
  return cycle == sim::kNever ? sim::kNever : model_clock->time_of(cycle);
}

void Waveform::record_before(sim::Time time) {
  while (!tracks_.empty()) {
    Track& track = *std::ranges::min_element(tracks_, {}, &Track::next_time);
    if (track.next_time() >= time) return;
    if (track.falls != sim::kNever) {
      latest_ = std::max(latest_, std::exchange(track.falls, sim::kNever));
      for (const auto clock : track.clocks) writer_.set(latest_, clock, &kLow);
    } else {
      const sim::Cycle cycle = track.model->next_cycle();
      track.model->show(cycle);
      rise(track, *track.model_clock, cycle);
    }
  }
}

void Waveform::rise(Track& track, const sim::Clock& clock, sim::Cycle cycle) {
  latest_ = std::max(latest_, clock.time_of(cycle));
  for (const auto signal : track.clocks) writer_.set(latest_, signal, &kHigh);
  for (const Tap& tap : track.taps) writer_.set(latest_, tap.signal, tap.data, tap.lsb);
  track.falls = (clock.time_of(cycle) + clock.time_of(cycle + 1)) / 2;
}

void Waveform::close() {
  // Models may have committed cycles that are still to come.
  record_before(sim::kNever);
  writer_.close();
}

}  // namespace rnicsim::rtl
