#include "rtl-bridge/pins/beat_pins.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace rnicsim::rtl {
namespace {

constexpr std::uint8_t kJunk = 0xA5;

/// A count of all lanes may be written as 0, so that it needs no more bits than `empty` does.
Pin counter(PinBank& bank, const PortRef& reference, SignalKind direction, std::uint32_t lanes) {
  const Pin pin = bank.take(reference, direction, 0);
  const auto least = static_cast<std::uint32_t>(std::bit_width(lanes - 1));
  if (pin && (pin.bits < least || pin.bits > 64)) {
    bank.refuse(reference, fmt::format("port {} has {} bits, but {} lanes need {} to 64",
                                       reference.text, pin.bits, lanes, least));
  }
  return pin;
}

}  // namespace

BeatPins::BeatPins(PinBank& bank, const InterfaceBinding& binding, SignalKind direction)
    : data_(bank.take(binding.data, direction, binding.data_bits)),
      lanes_(data_.bits / 8),
      high_first_(binding.high_lane_first) {
  if (data_.bits % 8 != 0 || lanes_ > kMostLanes || data_.lsb != 0 || data_.inverted) {
    bank.refuse(binding.data,
                fmt::format("port {} has {} bits, but data must be 1 to {} whole, plain bytes",
                            binding.data.text, data_.bits, kMostLanes));
  }
  keep_ = bank.take(binding.keep, direction, lanes_);
  if (keep_ && lanes_ > 64) {
    upper_keep_ = keep_.slice(64, lanes_ - 64);
    keep_.bits = 64;
  }
  count_ = counter(bank, binding.count, direction, lanes_);
  empty_ = counter(bank, binding.empty, direction, lanes_);
  first_ = bank.take(binding.first, direction);
  last_ = bank.take(binding.last, direction);
  bad_ = bank.take(binding.bad, direction);
}

void BeatPins::add_to(HoldCheck& check) const {
  check.add("data", data_);
  check.add("keep", keep_);
  check.add("keep", upper_keep_);
  check.add("count", count_);
  check.add("empty", empty_);
  check.add("first", first_);
  check.add("last", last_);
  check.add("user", bad_);
}

BeatPins::Lanes BeatPins::keep_for(std::uint32_t bytes) const {
  const Lanes low = ~Lanes{0} >> (kMostLanes - bytes);
  return high_first_ ? low << (lanes_ - bytes) : low;
}

void BeatPins::show(std::span<const std::uint8_t> bytes, bool first, bool last, bool bad) const {
  const auto count = static_cast<std::uint32_t>(bytes.size());
  if (count < lanes_) std::memset(data_.data, kJunk, lanes_);
  if (high_first_) {
    std::ranges::reverse_copy(bytes, data_.data + lanes_ - count);
  } else {
    std::memcpy(data_.data, bytes.data(), count);
  }
  const Lanes keep = keep_for(count);
  if (keep_) keep_.set(static_cast<std::uint64_t>(keep));
  if (upper_keep_) upper_keep_.set(static_cast<std::uint64_t>(keep >> 64U));
  if (count_) count_.set(count);
  if (empty_) empty_.set(lanes_ - count);
  if (first_) first_.drive(first);
  last_.drive(last);
  if (bad_) bad_.drive(last && bad);
}

std::uint32_t BeatPins::checked_bytes(const Place& place, sim::Cycle cycle, bool first) const {
  if (first_ && first_.high() != first) {
    fail(place, cycle, "first", first ? "1, as a packet starts" : "0, within a packet",
         first ? "0" : "1");
  }
  if (keep_) return kept_bytes(place, cycle);
  return last() && (count_ || empty_) ? counted_bytes(place, cycle) : lanes_;
}

std::uint32_t BeatPins::kept_bytes(const Place& place, sim::Cycle cycle) const {
  const std::uint64_t low = keep_.get();
  const std::uint64_t high = upper_keep_ ? upper_keep_.get() : 0;
  const Lanes keep = Lanes{high} << 64U | low;
  if (keep == keep_for(lanes_)) return lanes_;
  if (!last()) {
    fail(place, cycle, "keep", "a full beat, since it is not the last", fmt::format("{:#x}", keep));
  }
  const auto bytes = static_cast<std::uint32_t>(std::popcount(low) + std::popcount(high));
  if (bytes == 0 || keep != keep_for(bytes)) {
    fail(place, cycle, "keep",
         high_first_ ? "one or more lanes from the top down" : "one or more lanes from lane 0 up",
         fmt::format("{:#x}", keep));
  }
  return bytes;
}

std::uint32_t BeatPins::counted_bytes(const Place& place, sim::Cycle cycle) const {
  const std::uint64_t value = (count_ ? count_ : empty_).get();
  const bool wraps = count_ && count_.bits < static_cast<std::uint32_t>(std::bit_width(lanes_));
  const std::uint64_t bytes = !count_ ? lanes_ - value : wraps && value == 0 ? lanes_ : value;
  if (bytes == 0 || bytes > lanes_) {
    fail(place, cycle, count_ ? "count" : "empty", fmt::format("a beat of 1 to {} bytes", lanes_),
         hex(value));
  }
  return static_cast<std::uint32_t>(bytes);
}

void BeatPins::read(std::uint8_t* into, std::uint32_t bytes) const {
  if (high_first_) {
    std::reverse_copy(data_.data + lanes_ - bytes, data_.data + lanes_, into);
  } else {
    std::memcpy(into, data_.data, bytes);
  }
}

}  // namespace rnicsim::rtl
