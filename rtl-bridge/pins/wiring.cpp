#include "rtl-bridge/pins/wiring.h"

#include "model/sim/error.h"

namespace rnicsim::rtl {
namespace {

SignalKind direction_of(const Interface& interface) {
  return interface.direction == Interface::Direction::kInput ? SignalKind::kInput
                                                             : SignalKind::kOutput;
}

std::optional<BeatPins> beats_of(PinBank& bank, const Interface& interface,
                                 const InterfaceBinding& binding) {
  bank.begin_group(interface.name);
  if (interface.kind != Interface::Kind::kPackets || binding.data.text.empty()) return {};
  return BeatPins(bank, binding, direction_of(interface));
}

std::vector<std::uint32_t> terms_of(const PinBank& bank, const Assignment& assignment,
                                    std::uint32_t bits, View& view) {
  try {
    return view.add_port(assignment, bits);
  } catch (const sim::InputError& error) {
    bank.refuse({}, error.what());
  }
}

Channel channel_of(PinBank& bank, const ChannelBinding& binding, SignalKind direction, View& view) {
  Channel channel{.first_term = view.terms().size()};
  if (direction == SignalKind::kInput) {
    channel.valid = bank.take(binding.valid, direction);
    channel.ready = bank.take(binding.ready, SignalKind::kOutput);
  } else {
    channel.also_valid = bank.conjunction(binding.valid);
    if (!channel.also_valid.empty()) {
      channel.valid = channel.also_valid.back();
      channel.also_valid.pop_back();
    }
    channel.ready = bank.take(binding.ready, SignalKind::kInput);
  }
  if (!binding.when.text.empty()) {
    const std::vector<Field> fields = fields_of(view.interface());
    channel.when = binding.when.read(
        [&fields](const std::string& text) { return Condition::parse(text, fields); },
        binding.when.text);
  }
  for (const Assignment& assignment : binding.fields) {
    const Pin port = bank.take(port_of(assignment), direction, 0);
    std::uint32_t lsb = 0;
    for (const std::uint32_t bits : terms_of(bank, assignment, port.bits, view)) {
      channel.fields.push_back(port.slice(lsb, bits));
      if (view.terms()[channel.first_term + channel.fields.size() - 1].name().ends_with(
              ".present") &&
          bits == 1 && channel.valid) {
        channel.presence.push_back(channel.fields.back());
      }
      lsb += bits;
    }
  }
  return channel;
}

}  // namespace

void Channel::show(const Seen& seen) const {
  if (packed) std::memcpy(packed.data, seen.bytes.data(), seen.bytes.size());
  for (std::size_t i = 0; i < fields.size(); ++i) fields[i].set(seen.values[first_term + i]);
}

void Channel::read(Seen& seen) const {
  if (packed) seen.bytes.assign(packed.data, packed.data + (packed.bits + 7) / 8);
  for (std::size_t i = 0; i < fields.size(); ++i) seen.values[first_term + i] = fields[i].get();
}

Wiring::Wiring(PinBank& bank, const Interface& interface, const InterfaceBinding& ports)
    : binding(ports),
      beats(beats_of(bank, interface, ports)),
      view(interface, ports, beats ? beats->lanes() : 1) {
  channels.reserve(ports.channels.size());
  for (const ChannelBinding& channel : ports.channels) {
    channels.push_back(channel_of(bank, channel, direction_of(interface), view));
  }
  if (interface.kind != Interface::Kind::kPackets) {
    channels[0].packed = bank.take_record(ports.data, direction_of(interface), interface.layout);
  }
  bank.begin_group("");
}

bool Wiring::fits_lockstep(std::uint32_t beat_bytes) const {
  const Interface::Kind kind = view.interface().kind;
  if (channels.size() > 1 || !binding.clock.empty() || !binding.assume.empty() ||
      !binding.absent_if.text.empty() || binding.gap != 0 || binding.on_bus || channels[0].when) {
    return false;
  }
  if (kind != Interface::Kind::kPackets) return is_level() == (kind == Interface::Kind::kLevels);
  return beats && view.whole() && view.terms().empty() &&
         (beat_bytes == 0 || beats->lanes() == beat_bytes);
}

HoldCheck Wiring::hold_check(std::size_t channel) const {
  HoldCheck check;
  if (channel == 0 && beats) beats->add_to(check);
  const Channel& wires = channels[channel];
  check.add("data", wires.packed);
  for (std::size_t i = 0; i < wires.fields.size(); ++i) {
    check.add(view.terms()[wires.first_term + i].name(), wires.fields[i]);
  }
  return check;
}

Seen Wiring::zero() const {
  Seen seen;
  if (view.interface().kind == Interface::Kind::kPackets) {
    seen.values.resize(view.terms().size());
  } else {
    view.project({.bytes = std::vector<std::uint8_t>(view.interface().layout.bytes())}, seen);
  }
  return seen;
}

}  // namespace rnicsim::rtl
