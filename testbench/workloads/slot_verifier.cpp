#include "testbench/workloads/slot_verifier.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "model/protocol/crc32.h"
#include "model/sim/error.h"

namespace rnicsim::testbench {
namespace {

/// Contents come round again. A repeat of one of this many latest messages is a duplicate; an older
/// one is taken for the next message that looks the same.
constexpr std::uint32_t kRecentMessages = 8;

}  // namespace

SlotVerifier::SlotVerifier(std::string subject, std::span<const std::uint8_t> source,
                           const FlowSpec& spec)
    : subject_(std::move(subject)), source_(source), places_(spec), writes_(is_write(spec.test)) {}

void SlotVerifier::expect(const MessageLayout& layout, std::uint32_t qps, std::uint32_t messages) {
  layout_ = layout;
  messages_ = messages;
  slots_.assign(places_.slots(), {});
  crcs_.assign(layout.source_positions(), std::nullopt);
  const bool invisible = writes_ && layout.size() == 0;
  lanes_.assign(qps, {.arrived = invisible ? messages : 0});
  outstanding_ = invisible ? 0 : std::uint64_t{qps} * messages;
}

void SlotVerifier::rewind(std::span<const std::uint32_t> messages) {
  slots_.assign(places_.slots(), {});
  early_.clear();
  if (lossy_ || (writes_ && layout_.size() == 0)) return;
  for (std::uint32_t qp = 0; qp < lanes_.size(); ++qp) {
    const std::uint64_t again = lanes_[qp].arrived - messages[qp];
    outstanding_ += again;
    bytes_verified_ -= again * layout_.size();
    lanes_[qp] = {messages[qp], messages[qp]};
  }
}

std::uint64_t SlotVerifier::next_offset(std::uint32_t slot) const {
  const std::uint32_t filled = slots_[slot].filled;
  return places_.offset(slot) + filled / places_.piece_bytes() * places_.piece_pitch() +
         filled % places_.piece_bytes();
}

bool SlotVerifier::on_write(std::uint64_t offset, std::span<const std::uint8_t> bytes) {
  const auto refuse = [&](const char* where) {
    throw sim::CheckFailure(fmt::format("{}: {} bytes were written at buffer offset {}, {}",
                                        subject_, bytes.size(), offset, where));
  };
  if (places_.slot_at(offset) >= slots_.size()) refuse("among the guard bytes");
  const auto index = static_cast<std::uint32_t>(places_.slot_at(offset));
  Slot& slot = slots_[index];
  if (lossy_ && offset == places_.offset(index)) slot = {};  // the last one broke off
  bytes_landed_ += bytes.size();
  if (any_order_ && !lossy_ && offset > next_offset(index)) {
    if (!early_.try_emplace(offset, bytes.begin(), bytes.end()).second)
      refuse("for the second time");
    return false;
  }
  if (!append(index, offset, bytes)) refuse("where no message goes on");
  while (!early_.empty() && slot.filled != layout_.size()) {
    const auto next = early_.extract(next_offset(index));
    if (next.empty()) break;
    if (!append(index, next.key(), next.mapped())) refuse("before bytes where no message goes on");
  }
  if (writes_ && slot.filled == layout_.size()) take(index, index);
  return false;
}

bool SlotVerifier::append(std::uint32_t index, std::uint64_t offset,
                          std::span<const std::uint8_t> bytes) {
  Slot& slot = slots_[index];
  const std::uint32_t piece_left = places_.piece_bytes() - slot.filled % places_.piece_bytes();
  if (offset != next_offset(index) ||
      bytes.size() > std::min(piece_left, layout_.size() - slot.filled)) {
    return false;
  }
  slot.crc = protocol::crc32(slot.crc, bytes);
  slot.filled += static_cast<std::uint32_t>(bytes.size());
  return true;
}

void SlotVerifier::take(std::uint32_t slot, std::uint32_t qp) {
  const Slot held = std::exchange(slots_[slot], {});
  if (held.filled != layout_.size()) {
    fail(qp, fmt::format("the message completed, but only {} bytes have arrived", held.filled));
  }
  const auto stray = early_.lower_bound(places_.offset(slot));
  if (stray != early_.end() && places_.slot_at(stray->first) == slot) {
    fail(qp,
         fmt::format("bytes that are not its own were written at buffer offset {}", stray->first));
  }
  if (lossy_) {
    take_any(qp, held.crc);
  } else {
    take_in_order(qp, held.crc);
  }
}

bool SlotVerifier::is_message(std::uint32_t qp, std::uint32_t message, std::uint32_t crc) {
  std::optional<std::uint32_t>& expected = crcs_[layout_.source_position(qp, message)];
  if (!expected) {
    std::uint32_t sum = 0;
    std::uint64_t offset = layout_.source_offset(qp, message);
    for (std::uint32_t left = layout_.size(); left != 0; offset += layout_.source_pitch()) {
      const std::uint32_t length = std::min(left, layout_.piece_bytes());
      sum = protocol::crc32(sum, source_.subspan(offset, length));
      left -= length;
    }
    expected = sum;
  }
  return *expected == crc;
}

void SlotVerifier::take_in_order(std::uint32_t qp, std::uint32_t crc) {
  const std::uint32_t message = lanes_[qp].next;
  if (message == messages_) fail(qp, "one more came than was sent");
  if (!is_message(qp, message, crc)) fail(qp, "wrong data, or another message in its place");
  count(qp, message);
}

// Looks outwards from the message that is due.
void SlotVerifier::take_any(std::uint32_t qp, std::uint32_t crc) {
  Lane& lane = lanes_[qp];
  bool repeats_one = false;
  for (std::uint32_t distance = 0; distance < layout_.source_positions(); ++distance) {
    // Before the first message, the second of these wraps to a number past the last.
    for (const std::uint32_t message : {lane.next + distance, lane.next - 1 - distance}) {
      if (message >= messages_ || !is_message(qp, message, crc)) continue;
      if (message >= lane.seen.size()) lane.seen.resize(std::size_t{message} + 1);
      if (!lane.seen[message]) {
        lane.seen[message] = true;
        return count(qp, message);
      }
      if (distance < kRecentMessages) return;
      repeats_one = true;
    }
  }
  if (!repeats_one) fail(qp, "wrong data: what came is none of this QP's messages");
}

void SlotVerifier::count(std::uint32_t qp, std::uint32_t message) {
  Lane& lane = lanes_[qp];
  lane.next = std::max(lane.next, message + 1);
  ++lane.arrived;
  --outstanding_;
  bytes_verified_ += layout_.size();
}

std::string SlotVerifier::missing() const {
  const auto open =
      std::ranges::find_if(lanes_, [this](const Lane& lane) { return lane.arrived < messages_; });
  if (open == lanes_.end()) return "";
  return fmt::format("{}, QP {}, message {}", subject_, open - lanes_.begin(), open->next);
}

void SlotVerifier::fail_missing(std::uint32_t qp) const {
  fail(qp, "the message completed, but its bytes have not arrived");
}

void SlotVerifier::fail(std::uint32_t qp, const std::string& cause) const {
  throw sim::CheckFailure(fmt::format("{}, QP {}, message {} of {} bytes: {}", subject_, qp,
                                      lanes_[qp].next, layout_.size(), cause));
}

}  // namespace rnicsim::testbench
