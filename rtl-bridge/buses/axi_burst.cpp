#include "rtl-bridge/buses/axi_burst.h"

#include <fmt/core.h>

#include <bit>

namespace rnicsim::rtl {

Burst::Span Burst::beat(std::uint32_t number) const {
  if (number == 0 || type == kFixed) {
    return {address, static_cast<std::uint32_t>(size - address % size)};
  }
  if (type == kIncrementing) return {(address / size + number) * size, size};
  const Span all = whole();
  return {all.address + (address - all.address + number * size) % all.bytes, size};
}

Burst::Span Burst::whole() const {
  const std::uint32_t bytes = type == kFixed ? size : beats * size;
  if (type == kWrapping) return {address / bytes * bytes, bytes};
  return {address, static_cast<std::uint32_t>(bytes - address % size)};
}

BurstPins::BurstPins(const BusPins& pins, const std::string& channel)
    : channel_(channel),
      id_(pins[channel + "id"]),
      address_(pins[channel + "addr"]),
      length_(pins[channel + "len"]),
      size_(pins[channel + "size"]),
      type_(pins[channel + "burst"]),
      lanes_(pins[channel == "aw" ? "wdata" : "rdata"].bits / 8) {}

Burst BurstPins::read(const Place& place, sim::Cycle cycle) const {
  constexpr std::uint32_t kPageBytes = 4096;
  constexpr std::uint32_t kMostBeats = 16;  // unless it increments
  // AXI4-Lite has only whole words.
  const Burst burst{value_or(id_, 0), length_ ? address_.get() : address_.get() / lanes_ * lanes_,
                    static_cast<std::uint32_t>(value_or(length_, 0) + 1),
                    size_ ? 1U << size_.get() : lanes_,
                    static_cast<Burst::Type>(value_or(type_, Burst::kIncrementing))};
  const auto require = [&](bool holds, const char* signal, const char* rule) {
    if (holds) return;
    fail(place, cycle, channel_ + signal, rule,
         fmt::format("{} beats of {} bytes from {:#x}, burst type {}", burst.beats, burst.size,
                     burst.address, int{burst.type}));
  };
  require(burst.type != Burst::kReserved, "burst", "FIXED, INCR or WRAP");
  require(burst.size <= lanes_, "size", "no more than the width of the bus");
  if (burst.type == Burst::kWrapping) {
    require(burst.beats > 1 && burst.beats <= kMostBeats && std::has_single_bit(burst.beats), "len",
            "2, 4, 8 or 16 beats in a WRAP burst");
    require(burst.address % burst.size == 0, "addr", "an aligned start of a WRAP burst");
  }
  require(burst.type != Burst::kFixed || burst.beats <= kMostBeats, "len",
          "up to 16 beats in a FIXED burst");
  require(burst.whole().address % kPageBytes + burst.whole().bytes <= kPageBytes, "len",
          "a burst that does not cross 4 KiB");
  return burst;
}

}  // namespace rnicsim::rtl
