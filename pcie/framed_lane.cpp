#include "pcie/framed_lane.h"

#include <algorithm>
#include <bit>

namespace rnicsim::pcie {
namespace {

constexpr std::uint32_t kFramingBytes = 8;  // start token with sequence number, and LCRC
constexpr std::uint32_t kDllpBytes = 8;
constexpr std::uint32_t kBlockSymbols = 16;
constexpr std::uint32_t kSkpIntervalBlocks = 375;
constexpr std::uint32_t kEndOfStreamBytes = 4;  // the token before an ordered set
// Eight bytes on one lane at 8 GT/s take 65 bit times of 125 ps.
constexpr std::uint64_t kEightBytesPs = 8125;

// The specification's limit on ACK and UpdateFC latency, in symbol times.
std::uint32_t latency_limit(const PcieParams& params) {
  constexpr std::uint32_t kTlpOverhead = 28;
  constexpr std::uint32_t kInternalDelay = 115;
  std::uint32_t factor_tenths = params.lanes == 16 ? 20 : 10;
  if (params.mps <= 256) factor_tenths = params.lanes == 16 ? 30 : params.lanes == 8 ? 25 : 14;
  return (params.mps + kTlpOverhead) * factor_tenths / (10 * params.lanes) + kInternalDelay;
}

std::uint32_t interval_symbols(const PcieParams& params) {
  return params.dllp_interval_symbols != 0 ? params.dllp_interval_symbols : latency_limit(params);
}

}  // namespace

FramedLane::FramedLane(sim::Block& link, const std::string& prefix, const PcieParams& params,
                       std::uint32_t updates, std::uint32_t align_bytes)
    : wheel_(link.wheel()),
      lanes_(params.lanes),
      rate_shift_(params.gen + static_cast<unsigned>(std::countr_zero(params.lanes))),
      align_bytes_(align_bytes),
      updates_per_interval_(updates),
      dllp_interval_(Position{interval_symbols(params)} * lanes_),
      skp_interval_(Position{kSkpIntervalBlocks} * kBlockSymbols * lanes_),
      latency_(params.link_latency_ns * sim::kNanosecond),
      dllps_due_(dllp_interval_),
      skp_due_(skp_interval_),
      acks_(link, prefix + "acks", "ACK DLLPs"),
      updates_(link, prefix + "updates", "UpdateFC DLLPs, up to the last TLP"),
      skps_(link, prefix + "skps", "SKP ordered sets, up to the last TLP") {}

sim::Time FramedLane::time_of(Position position) const {
  return (position * kEightBytesPs) >> rate_shift_;
}

FramedLane::Position FramedLane::position_at(sim::Time time) const {
  return sim::ceil_div(time << rate_shift_, kEightBytesPs);
}

FramedLane::Position FramedLane::dllps_due_at(sim::Time time) const {
  return sim::ceil_div(position_at(time), dllp_interval_) * dllp_interval_;
}

[[gnu::flatten]] sim::Time FramedLane::send(std::uint32_t bytes, sim::Time ready,
                                            sim::Time decided) {
  // After idle symbols, a TLP starts on lane 0.
  if (ready > free_at_)
    idle_until((position_at(ready) + lanes_ - 1) & ~Position{lanes_ - 1}, decided);
  const Position end = cursor_ + bytes + kFramingBytes;
  cursor_ += (bytes + kFramingBytes + align_bytes_ - 1) & ~(align_bytes_ - 1);
  if (cursor_ >= std::min(dllps_due_, skp_due_)) place_overdue(decided);
  free_at_ = time_of(cursor_);
  return time_of(end);
}

// Of all that fell due while idle, only the last DLLPs and the last SKP can be in a TLP's way.
void FramedLane::idle_until(Position start, sim::Time decided) {
  if (dllps_due_ <= start) {
    if (dllps_due_ + dllp_interval_ <= start) {
      const std::uint64_t passed = (start - dllps_due_) / dllp_interval_;
      updates_ += passed * updates_per_interval_;
      dllps_due_ += passed * dllp_interval_;
      while (!owed_acks_.empty() && owed_acks_.front().due < dllps_due_) owed_acks_.pop();
    }
    cursor_ = std::max(cursor_, dllps_due_);
    place_dllps(decided);
  }
  if (skp_due_ <= start) {
    const std::uint64_t passed = (start - skp_due_) / skp_interval_;
    skps_ += passed;
    skp_due_ += passed * skp_interval_;
    const Position after_dllps = std::exchange(cursor_, skp_due_);
    place_skp();
    cursor_ = std::max(cursor_, after_dllps);
  }
  cursor_ = std::max(cursor_, start);
}

void FramedLane::place_overdue(sim::Time decided) {
  // A transmitter that runs late may ask about the past, though by less than the latency.
  while (!late_updates_.empty() && late_updates_.front().sent + 2 * latency_ < wheel_.now()) {
    late_updates_.pop();
  }
  while (cursor_ >= std::min(dllps_due_, skp_due_)) {
    if (skp_due_ < dllps_due_) {
      place_skp();
    } else {
      late_updates_.push(
          {dllps_due_, time_of(cursor_ + Position{updates_per_interval_} * kDllpBytes)});
      place_dllps(decided);
    }
  }
}

void FramedLane::place_dllps(sim::Time decided) {
  bool ack = false;
  while (!owed_acks_.empty() && owed_acks_.front().due <= dllps_due_ &&
         owed_acks_.front().arrival <= decided) {
    owed_acks_.pop();
    ack = true;
  }
  cursor_ += Position{updates_per_interval_ + (ack ? 1U : 0U)} * kDllpBytes;
  updates_ += updates_per_interval_;
  dllps_due_ += dllp_interval_;
}

void FramedLane::place_skp() {
  cursor_ += kEndOfStreamBytes + Position{kBlockSymbols} * lanes_;
  ++skps_;
  skp_due_ += skp_interval_;
}

sim::Time FramedLane::acknowledge(sim::Time arrival) {
  const sim::Time now = wheel_.now();
  // ACKs that have long gone out on an idle lane.
  while (!owed_acks_.empty() &&
         std::max(free_at_, time_of(owed_acks_.front().due)) + time_of(3 * dllp_interval_) < now) {
    owed_acks_.pop();
  }
  const Position due = dllps_due_at(arrival);
  owed_acks_.push({due, arrival});
  ++acks_;
  return time_of(due);
}

Lane::Update FramedLane::update_for(sim::Time freed) const {
  const Position due = dllps_due_at(freed);
  for (std::size_t i = 0; i < late_updates_.size() && late_updates_[i].due <= due; ++i) {
    if (late_updates_[i].due == due) return {time_of(due), late_updates_[i].sent};
  }
  return {time_of(due), time_of(due + Position{updates_per_interval_} * kDllpBytes)};
}

}  // namespace rnicsim::pcie
