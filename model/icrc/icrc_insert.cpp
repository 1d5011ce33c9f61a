#include "model/icrc/icrc_insert.h"

#include <algorithm>
#include <cstring>
#include <string>

#include "model/protocol/icrc.h"
#include "model/sim/error.h"

namespace rnicsim {

using protocol::kIcrcBytes;

IcrcInsert::IcrcInsert(const sc_core::sc_module_name& name, sim::Clock& clock, const Ports& ports)
    : Block(name, clock),
      in_(ports.in),
      width_(sim::common_width(*this, ports.in, ports.out)),
      out_(*this, ports.out) {
  in_.connect_follower(*this);
}

void IcrcInsert::step() {
  while (out_.drain()) {
    if (out_.is_open() && record_.empty()) {
      out_.load(out_.free_from(), 1);  // the spilled ICRC, which had to wait
    } else if (const sim::Burst* burst = in_.peek()) {
      pass(*burst);
    } else {
      return;
    }
  }
}

void IcrcInsert::pass(const sim::Burst& burst) {
  if (record_.is_new(burst)) absorb(burst);
  const std::uint32_t beats = burst.run.beats;
  const sim::Steps steps = out_.load(burst.run.first, beats + (burst.last && spills_ ? 1 : 0));
  if (burst.last && steps.count >= beats) record_.clear();
  steps.take(in_, 0, std::min(steps.count, beats));
}

void IcrcInsert::absorb(const sim::Burst& burst) {
  constexpr std::uint32_t kLargestBuffer = sim::BufferPool::kCapacities.back();
  if (burst.end + kIcrcBytes > kLargestBuffer) {
    throw sim::CheckFailure(std::string(name()) + " was given a frame of " +
                            std::to_string(burst.end) + " bytes or more");
  }
  if (burst.begin == 0) {
    // A frame cannot move once it has begun to leave, so one of unknown length is always copied.
    in_place_ = sim::can_grow(burst, 0, kIcrcBytes);
    if (in_place_) {
      out_.open(burst.buffer, burst.offset);
    } else {
      const std::uint32_t longest = burst.last ? burst.end : burst.buffer.capacity() - burst.offset;
      out_.open(buffers().get(std::min(longest + sim::kTailroom, kLargestBuffer)), 0);
    }
  }
  if (!in_place_) {
    std::memcpy(out_.packet() + burst.begin, burst.packet() + burst.begin, burst.end - burst.begin);
  }
  const protocol::Bytes frame = record_.add(burst);
  if (!burst.last) return;

  std::uint32_t length = burst.end;
  if (protocol::is_roce(frame)) {
    protocol::store_le32(out_.packet() + length, protocol::compute_icrc(frame));
    length += kIcrcBytes;
    ++frames_;
  }
  spills_ = length > burst.begin + burst.run.beats * width_;
  out_.end_at(length, burst.error);
}

void IcrcInsert::report(sim::Report& report) const {
  out_.report(report);
  if (!record_.empty()) report.waits_for("the rest of a frame from stream " + in_.name());
}

}  // namespace rnicsim
