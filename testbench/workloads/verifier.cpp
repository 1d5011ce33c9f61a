#include "testbench/workloads/verifier.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "model/protocol/bytes.h"
#include "model/protocol/selective.h"
#include "model/sim/error.h"
#include "model/sim/random.h"

namespace rnicsim::testbench {

void fill_pattern(std::span<std::uint8_t> bytes, std::uint64_t seed) {
  sim::Random random(seed);
  std::size_t at = 0;
  for (; at + 8 <= bytes.size(); at += 8) protocol::store_le64(&bytes[at], random.next());
  for (std::uint64_t rest = random.next(); at < bytes.size(); ++at, rest >>= 8U) {
    bytes[at] = static_cast<std::uint8_t>(rest);
  }
}

Verifier::Verifier(std::string subject, std::span<const std::uint8_t> source, bool keep)
    : subject_(std::move(subject)), source_(source), keep_(keep) {}

void Verifier::expect(const MessageLayout& layout, std::uint32_t qps, std::uint32_t messages) {
  layout_ = layout;
  messages_ = messages;
  lanes_open_ = qps;
  verified_earlier_ = bytes_verified_;
  lanes_.assign(qps, {.message = layout.size() == 0 ? messages : 0});
  loose_.assign(any_order_ ? qps : 0, {});
  for (std::uint32_t qp = 0; qp < qps; ++qp) start_message(qp);
}

void Verifier::rewind(std::span<const std::uint32_t> messages) {
  if (layout_.size() == 0) return;
  lanes_open_ = static_cast<std::uint32_t>(lanes_.size());
  loose_.assign(loose_.size(), {});
  bytes_verified_ = verified_earlier_;
  for (std::uint32_t qp = 0; qp < lanes_.size(); ++qp) {
    bytes_verified_ += std::uint64_t{messages[qp]} * layout_.size();
    lanes_[qp] = {.message = messages[qp]};
    start_message(qp);
  }
}

void Verifier::start_message(std::uint32_t qp) {
  Lane& lane = lanes_[qp];
  lane.offset = 0;
  if (lane.message == messages_) {
    --lanes_open_;
    return;
  }
  lane.destination = layout_.destination_offset(qp, lane.message);
  lane.source = layout_.source_offset(qp, lane.message);
  lane.piece_left = layout_.piece_bytes();
}

void Verifier::end_piece(std::uint32_t qp) {
  Lane& lane = lanes_[qp];
  if (lane.offset == layout_.size()) {
    ++lane.message;
    start_message(qp);
    return;
  }
  lane.destination += layout_.destination_pitch() - layout_.piece_bytes();
  lane.source += layout_.source_pitch() - layout_.piece_bytes();
  lane.piece_left = std::min(layout_.piece_bytes(), layout_.size() - lane.offset);
}

void Verifier::land_in_any_order(std::uint32_t qp, std::uint64_t offset,
                                 std::span<const std::uint8_t> bytes) {
  Lane& lane = lanes_[qp];
  LooseLane& loose = loose_[qp];
  if (lane.piece_left == 0) fail_misplaced(offset, bytes.size());
  const std::size_t most = std::min(messages_ - lane.message, protocol::selective::kMaxWindow);
  while (!loose.land_whole(offset, bytes)) {
    if (loose.awaited() == most) {
      const std::size_t good = loose.land_bytes(offset, bytes);
      if (good == bytes.size()) break;
      throw sim::CheckFailure(fmt::format(
          "{}: wrong data, or data that came twice: no message lacks {:#04x} at buffer offset {}",
          place(qp), bytes[good], offset + good));
    }
    const auto message = static_cast<std::uint32_t>(lane.message + loose.awaited());
    loose.expect({layout_.destination_offset(qp, message),
                  &source_[layout_.source_offset(qp, message)], layout_.size(),
                  layout_.piece_bytes(), layout_.destination_pitch(), layout_.source_pitch()});
  }
  bytes_verified_ += bytes.size();
  while (loose.pop_whole()) {
    ++lane.message;
    lane.piece_left = 0;
    start_message(qp);
  }
  if (loose.awaited() != 0) lane.offset = loose.first_missing();
}

bool Verifier::on_write(std::uint64_t offset, std::span<const std::uint8_t> bytes) {
  if (layout_.lane_at(offset) >= lanes_.size()) fail_misplaced(offset, bytes.size());
  const auto qp = static_cast<std::uint32_t>(layout_.lane_at(offset));
  if (any_order_) {
    land_in_any_order(qp, offset, bytes);
    return keep_;
  }
  Lane& lane = lanes_[qp];
  while (!bytes.empty()) {
    if (offset != lane.destination || lane.piece_left == 0) fail_misplaced(offset, bytes.size());
    const auto run =
        static_cast<std::uint32_t>(std::min<std::size_t>(lane.piece_left, bytes.size()));
    if (std::memcmp(bytes.data(), &source_[lane.source], run) != 0)
      fail_different(qp, bytes.data());
    bytes = bytes.subspan(run);
    offset += run;
    bytes_verified_ += run;
    lane.destination += run;
    lane.source += run;
    lane.offset += run;
    lane.piece_left -= run;
    if (lane.piece_left == 0) end_piece(qp);
  }
  return keep_;
}

std::string Verifier::place(std::uint32_t qp, std::uint64_t further) const {
  return fmt::format("{}, QP {}, message {} of {} bytes, offset {}", subject_, qp,
                     lanes_[qp].message, layout_.size(), lanes_[qp].offset + further);
}

std::string Verifier::missing() const {
  const auto open =
      std::ranges::find_if(lanes_, [](const Lane& one) { return one.piece_left != 0; });
  return open == lanes_.end() ? "" : place(static_cast<std::uint32_t>(open - lanes_.begin()));
}

void Verifier::fail_misplaced(std::uint64_t offset, std::size_t bytes) const {
  const std::string actual =
      fmt::format("{} bytes were written at buffer offset {}", bytes, offset);
  if (layout_.lane_at(offset) >= lanes_.size()) {
    throw sim::CheckFailure(fmt::format("{}: {}, among the guard bytes", subject_, actual));
  }
  const auto qp = static_cast<std::uint32_t>(layout_.lane_at(offset));
  if (lanes_[qp].piece_left == 0) {
    throw sim::CheckFailure(fmt::format("{}, QP {}: expected nothing after its {} messages, but {}",
                                        subject_, qp, messages_, actual));
  }
  throw sim::CheckFailure(fmt::format("{}: expected a write at buffer offset {}, but {}", place(qp),
                                      lanes_[qp].destination, actual));
}

void Verifier::fail_different(std::uint32_t qp, const std::uint8_t* actual) const {
  const std::uint8_t* expected = &source_[lanes_[qp].source];
  std::size_t at = 0;
  while (expected[at] == actual[at]) ++at;
  throw sim::CheckFailure(fmt::format("{}: wrong data: expected {:#04x}, got {:#04x}",
                                      place(qp, at), expected[at], actual[at]));
}

void Verifier::fail_missing(std::uint32_t qp) const {
  throw sim::CheckFailure(
      fmt::format("{}: the message completed, but these bytes have not arrived", place(qp)));
}

bool WriteGuard::on_write(std::uint64_t offset, std::span<const std::uint8_t> bytes) {
  throw sim::CheckFailure(fmt::format("{}: {} bytes were written into the source, at offset {}",
                                      subject_, bytes.size(), offset));
}

}  // namespace rnicsim::testbench
