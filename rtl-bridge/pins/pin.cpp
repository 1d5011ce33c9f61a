#include "rtl-bridge/pins/pin.h"

#include <fmt/core.h>

#include <algorithm>

#include "rtl-bridge/binding/expression.h"
#include "rtl-bridge/verilate/verilated_module.h"

namespace rnicsim::rtl {
namespace {

const char* name_of(SignalKind direction) {
  return direction == SignalKind::kInput ? "input" : "output";
}

}  // namespace

bool Pin::copy(const Pin& source) const {
  bool changed = false;
  for (std::uint32_t from = 0; from < bits; from += 64) {
    const std::uint32_t count = std::min(64U, bits - from);
    const std::uint64_t value = source.slice(from, count).get();
    changed |= slice(from, count).get() != value;
    slice(from, count).set(value);
  }
  return changed;
}

PinBank::PinBank(const VerilatedModule& module) : description_(module.description()) {
  for (const SignalInfo& signal : module.signals()) {
    if (signal.kind == SignalKind::kRegister) continue;
    ports_.push_back(
        {signal.name, static_cast<std::uint8_t*>(signal.data), signal.bits, signal.kind});
  }
  std::ranges::sort(ports_, {}, &Port::name);
}

bool PinBank::has(const std::string& name) const {
  return std::ranges::find(ports_, name, &Port::name) != ports_.end();
}

void PinBank::refuse(const PortRef& reference, const std::string& cause) const {
  std::string message = cause;
  for (const SignalKind direction : {SignalKind::kInput, SignalKind::kOutput}) {
    std::vector<std::string> names;
    for (const Port& port : ports_) {
      if (port.kind != direction) continue;
      names.push_back(port.bits == 1 ? port.name
                                     : fmt::format("{}[{}:0]", port.name, port.bits - 1));
    }
    message += fmt::format("\n  its {}s: {}", name_of(direction), listed(names));
  }
  if (reference.place.empty()) throw sim::InputError(message);
  reference.refuse(message);
}

PinBank::Found PinBank::find(const PortRef& reference, const SignalKind* direction,
                             std::uint32_t bits) {
  const Selection part = reference.read(Selection::parse, reference.text);
  if (description_.empty()) {
    ports_.push_back({part.name, memory_.emplace_back((bits + 7) / 8).data(), bits, *direction});
  }
  const auto port = std::ranges::find(ports_, part.name, &Port::name);
  if (port == ports_.end()) {
    std::vector<std::string> names;
    for (const Port& other : ports_) names.push_back(other.name);
    refuse(reference, fmt::format("{} has no port {}; the nearest is {}", description_, part.name,
                                  sim::nearest(part.name, names)));
  }
  if (part.lsb + part.bits > port->bits) {
    refuse(reference,
           fmt::format("port {} of {} has only {} bits", part.name, description_, port->bits));
  }
  const std::uint32_t width = part.bits != 0 ? part.bits : port->bits;
  const SignalKind wanted = direction != nullptr ? *direction : port->kind;
  if (wanted != port->kind || (bits != 0 && bits != width)) {
    refuse(reference,
           fmt::format("port {} of {} is a {}-bit {}, but must be {} {}", reference.text,
                       description_, width, name_of(port->kind),
                       bits == 0 ? "an" : fmt::format("a {}-bit", bits), name_of(wanted)));
  }
  if (!std::exchange(port->used, true)) port->group = group_;
  return {*port, part.lsb, Pin{port->data, 0, port->bits, part.inverted}.slice(part.lsb, width)};
}

Pin PinBank::share(const PortRef& reference, const SignalKind* direction, std::uint32_t bits) {
  return find(reference, direction, bits).pin;
}

Pin PinBank::take(const PortRef& reference, SignalKind direction, std::uint32_t bits) {
  if (reference.text.empty()) return {};
  const auto [port, lsb, pin] = find(reference, &direction, bits);
  if (direction == SignalKind::kOutput) return pin;
  port.driven.resize(port.bits);
  for (std::uint32_t bit = lsb; bit < lsb + pin.bits; ++bit) {
    if (port.driven[bit]) refuse(reference, fmt::format("input {} is driven twice", port.name));
    port.driven[bit] = true;
  }
  return pin;
}

Pin PinBank::take_record(const PortRef& reference, SignalKind direction, const ItemLayout& layout) {
  const Pin pin = take(reference, direction, layout.bits());
  if (!pin) return pin;
  const auto port = std::ranges::find(ports_, reference.text, &Port::name);
  if (port == ports_.end()) refuse(reference, "a packed record must be a whole port");
  port->layout = &layout;
  return pin;
}

std::vector<Pin> PinBank::conjunction(const PortRef& reference) {
  std::vector<Pin> pins;
  if (reference.text.empty()) return pins;
  const std::vector<std::string_view> parts = operands_of(reference.text, '&');
  const SignalKind output = SignalKind::kOutput;
  for (const std::string_view text : parts) {
    PortRef part = reference;
    part.text = text;
    if (!text.empty()) pins.push_back(share(part, parts.size() == 1 ? &output : nullptr, 1));
  }
  if (pins.empty()) refuse(reference, "names no port");
  return pins;
}

PortRef port_of(const Assignment& assignment) {
  PortRef reference = assignment;
  reference.text = assignment.spelled;
  return reference;
}

}  // namespace rnicsim::rtl
