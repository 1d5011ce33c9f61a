#include "rtl-bridge/pins/hold_check.h"

#include <fmt/core.h>

#include <algorithm>

namespace rnicsim::rtl {

void HoldCheck::add(std::string name, const Pin& pin) {
  if (!pin) return;
  wires_.push_back({std::move(name), pin, std::vector<std::uint8_t>((pin.lsb + pin.bits + 7) / 8)});
}

void HoldCheck::follow(const Place& place, sim::Cycle cycle, bool valid, bool ready) {
  if (since_ == sim::kNever) {
    since_ = cycle;
    for (Wires& wires : wires_) {
      wires.held[0] = *wires.pin.data;
      if (wires.held.size() > 1) std::memcpy(wires.held.data(), wires.pin.data, wires.held.size());
    }
    return;
  }
  if (!valid) broken(place, cycle, "valid", 1, 0);
  for (const Wires& wires : wires_) {
    if (wires.held.size() == 1
            ? wires.held[0] != *wires.pin.data
            : !std::equal(wires.held.begin(), wires.held.end(), wires.pin.data)) {
      check(place, cycle, wires);
    }
  }
  if (ready) since_ = sim::kNever;
}

// The bytes around a slice may hold other wires, which are free to change.
void HoldCheck::check(const Place& place, sim::Cycle cycle, const Wires& wires) const {
  const Pin& pin = wires.pin;
  const std::uint32_t step = pin.bits > 64 ? 8 : 64;
  for (std::uint32_t from = 0; from < pin.bits; from += step) {
    const std::uint32_t bits = std::min(step, pin.bits - from);
    const std::uint64_t before = bits_at(wires.held.data(), pin.lsb + from, bits);
    const std::uint64_t now = bits_at(pin.data, pin.lsb + from, bits);
    if (before == now) continue;
    broken(place, cycle, step == 8 ? fmt::format("{} byte {}", wires.name, from / 8) : wires.name,
           before, now);
  }
}

void HoldCheck::broken(const Place& place, sim::Cycle cycle, std::string field,
                       std::uint64_t expected, std::uint64_t actual) const {
  fail(place, cycle, std::move(field),
       fmt::format("{:#x}, as offered {} cycles before and not yet accepted", expected,
                   cycle - since_),
       hex(actual));
}

}  // namespace rnicsim::rtl
