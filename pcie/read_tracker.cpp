#include "pcie/read_tracker.h"

namespace rnicsim::pcie {
namespace {

// The buffer is reserved in lines, since the host may answer each with a completion of its own.
std::uint32_t buffer_bytes_for(std::uint64_t address, std::uint32_t bytes) {
  constexpr std::uint32_t kLine = PcieParams::kCompletionLineBytes;
  return sim::ceil_div(static_cast<std::uint32_t>(address % kLine) + bytes, kLine) * kLine;
}

bool may_take(std::uint32_t amount, std::uint32_t used, std::uint32_t limit, std::uint32_t held,
              std::uint32_t reserved) {
  const bool holds_few = held == 0 || held + amount <= reserved;
  return used + amount + (holds_few ? 0 : reserved) <= limit;
}

}  // namespace

ReadTracker::ReadTracker(sim::Block& owner, const DmaSettings& settings)
    : settings_(settings),
      failed_(owner, "failed_reads", "read requests that the host refused"),
      most_in_flight_(owner, "most_tags", "most read requests in flight at once") {}

ReadTracker::Shortage ReadTracker::shortage(const Share& held, std::uint64_t address,
                                            std::uint32_t bytes) const {
  if (!may_take(1, used_.tags, settings_.tags, held.tags, settings_.reserved_tags)) {
    return Shortage::kTags;
  }
  return may_take(buffer_bytes_for(address, bytes), used_.bytes, settings_.buffer_bytes, held.bytes,
                  settings_.reserved_bytes)
             ? Shortage::kNone
             : Shortage::kBuffer;
}

std::uint16_t ReadTracker::start(Share& held, const DmaJob& job, std::uint32_t offset,
                                 std::uint32_t bytes) {
  if (free_.empty()) {
    free_.push_back(static_cast<std::uint16_t>(reads_.size()));
    reads_.emplace_back();
    most_in_flight_.raise_to(reads_.size());
  }
  const std::uint16_t index = free_.back();
  free_.pop_back();
  if (job.id >= jobs_.size()) jobs_.resize(job.id + 1);
  if (offset == 0) jobs_[job.id] = {job.length, false};

  const std::uint32_t buffer_bytes = buffer_bytes_for(job.address + offset, bytes);
  reads_[index] = {job.id, offset + bytes, buffer_bytes, &held};
  for (Share* share : {&held, &used_}) {
    ++share->tags;
    share->bytes += buffer_bytes;
  }
  return static_cast<std::uint16_t>(index + (settings_.ten_bit_tags ? kFirstTenBitTag : 0));
}

void ReadTracker::release(std::uint16_t index) {
  const Read& read = reads_[index];
  for (Share* share : {read.holder, &used_}) {
    --share->tags;
    share->bytes -= read.buffer_bytes;
  }
  free_.push_back(index);
}

}  // namespace rnicsim::pcie
