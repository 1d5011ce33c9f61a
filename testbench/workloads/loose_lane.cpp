#include "testbench/workloads/loose_lane.h"

#include <algorithm>
#include <cstring>

namespace rnicsim::testbench {

std::optional<LooseLane::Range> LooseLane::Awaited::match(
    std::uint64_t offset, std::span<const std::uint8_t> bytes) const {
  if (offset < message.destination) return std::nullopt;
  const std::uint64_t in_piece = (offset - message.destination) % message.destination_pitch;
  const std::uint64_t start =
      (offset - message.destination) / message.destination_pitch * message.piece_bytes + in_piece;
  const bool has_gaps = message.destination_pitch != message.piece_bytes;
  if (start + bytes.size() > message.bytes ||
      (has_gaps && in_piece + bytes.size() > message.piece_bytes)) {
    return std::nullopt;
  }
  for (std::uint64_t done = 0; done < bytes.size();) {
    const std::uint64_t within = (start + done) % message.piece_bytes;
    const std::uint64_t run = std::min(bytes.size() - done, message.piece_bytes - within);
    const std::uint64_t source =
        (start + done) / message.piece_bytes * message.source_pitch + within;
    if (std::memcmp(&bytes[done], message.contents + source, run) != 0) return std::nullopt;
    done += run;
  }
  return Range(start, start + bytes.size());
}

std::uint32_t LooseLane::Awaited::landed_in(Range range) const {
  const auto overlap = [range](Range other) {
    const std::uint32_t end = std::min(range.second, other.second);
    return end - std::min(end, std::max(range.first, other.first));
  };
  std::uint32_t count = overlap({0, leading});
  for (const Range& other : further) count += overlap(other);
  return count;
}

void LooseLane::Awaited::add(Range range) {
  auto next = std::ranges::upper_bound(further, range);
  if (next != further.end() && next->first == range.second) {
    range.second = next->second;
    next = further.erase(next);
  }
  if (range.first == leading) {
    leading = range.second;
  } else if (next != further.begin() && std::prev(next)->second == range.first) {
    std::prev(next)->second = range.second;
  } else {
    further.insert(next, range);
  }
}

bool LooseLane::land_whole(std::uint64_t offset, std::span<const std::uint8_t> bytes) {
  for (std::size_t index = 0; index < awaited_.size(); ++index) {
    Awaited& awaited = awaited_[index];
    if (awaited.leading == awaited.message.bytes) continue;
    const std::optional<Range> range = awaited.match(offset, bytes);
    const std::uint32_t landed = range ? awaited.landed_in(*range) : 0;
    if (!range || landed == bytes.size()) continue;
    if (landed != 0) return false;  // a short write of another message looked like this one's
    awaited.add(*range);
    begun_ = std::max(begun_, index + 1);
    return true;
  }
  return false;
}

std::size_t LooseLane::land_bytes(std::uint64_t offset, std::span<const std::uint8_t> bytes) {
  // One byte would match some later message by chance, so one that has not begun must match all of
  // the write.
  const auto takes = [&](std::size_t index, std::size_t at) {
    Awaited& awaited = awaited_[index];
    const std::optional<Range> range = awaited.match(offset + at, bytes.subspan(at, 1));
    if (!range || awaited.landed_in(*range) != 0) return false;
    if (index >= begun_ && !awaited.match(offset, bytes)) return false;
    awaited.add(*range);
    return true;
  };
  std::size_t begun = begun_;
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    std::size_t index = 0;
    while (index < awaited_.size() && !takes(index, at)) ++index;
    if (index == awaited_.size()) return at;
    begun = std::max(begun, index + 1);
  }
  begun_ = begun;
  return bytes.size();
}

bool LooseLane::pop_whole() {
  if (awaited_.empty() || awaited_.front().leading != awaited_.front().message.bytes) return false;
  awaited_.pop();
  --begun_;
  return true;
}

}  // namespace rnicsim::testbench
