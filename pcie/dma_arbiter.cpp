#include "pcie/dma_arbiter.h"

#include <algorithm>
#include <bit>

namespace rnicsim::pcie {
namespace {

constexpr std::uint32_t kCacheLineBytes = 64;

/// The bytes of the next TLP of a range, which never crosses 4 KiB.
std::uint32_t next_piece(std::uint64_t address, std::uint32_t bytes, std::uint32_t limit) {
  const auto to_boundary =
      static_cast<std::uint32_t>(kRequestBoundary - address % kRequestBoundary);
  return first_piece(address, std::min(bytes, to_boundary), limit, kCacheLineBytes);
}

bool try_answer(const DmaJob& job, DmaArbiter::Credits& credits, DmaPiece& piece) {
  if (!credits.cover(FlowClass::kCompletion, job.length)) return false;
  piece.tlp.encode(Completion{.payload_bytes = job.length});
  protocol::store_be64(&piece.tlp.header[kWordBytes], job.address);
  piece.bytes = job.length;
  piece.has_tlp = piece.last = piece.ends = true;
  return true;
}

}  // namespace

DmaArbiter::DmaArbiter(sim::Block& owner)
    : reads_(owner, settings_),
      read_bytes_(owner, "read_bytes", "bytes asked of host memory"),
      write_bytes_(owner, "write_bytes", "bytes written to host memory"),
      stalls_{{
          {owner, "tag_stalls", "reads that waited for a tag"},
          {owner, "buffer_stalls", "reads that waited for room in the completion buffer"},
          {owner, "read_credit_stalls", "reads that waited for non-posted credits"},
          {owner, "write_credit_stalls", "writes that waited for posted credits"},
      }} {}

[[gnu::flatten]] bool DmaArbiter::choose(Credits& credits, DmaPiece& piece) {
  Queue& urgent = queues_[kUrgentChannel];
  if (!urgent.jobs.empty() && try_queue(urgent, credits, piece)) return true;
  for (std::uint64_t left = std::rotr(busy_, static_cast<int>(turn_)); left != 0;
       left &= left - 1) {
    const unsigned bit = (turn_ + static_cast<unsigned>(std::countr_zero(left))) % kChannels;
    Queue& queue = queues_[bit + 1];
    if (!try_queue(queue, credits, piece)) continue;
    if (queue.jobs.empty()) busy_ &= ~(1ULL << bit);
    turn_ = (bit + 1) % kChannels;
    return true;
  }
  return false;
}

bool DmaArbiter::try_queue(Queue& queue, Credits& credits, DmaPiece& piece) {
  if (!try_job(queue, credits, piece)) return false;
  queue.stall = Stall::kNone;
  piece.id = queue.jobs.front().id;
  piece.channel = queue.jobs.front().channel;
  if (piece.last) {
    queue.jobs.pop();
    queue.offset = 0;
  }
  return true;
}

bool DmaArbiter::try_job(Queue& queue, Credits& credits, DmaPiece& piece) {
  const DmaJob& job = queue.jobs.front();
  if (job.kind == DmaJob::Kind::kAnswer) return try_answer(job, credits, piece);
  if (job.kind != DmaJob::Kind::kFence && job.length != 0) {
    const bool read = job.kind == DmaJob::Kind::kRead;
    if (settings_.bus_master) {
      return read ? try_read(queue, credits, piece) : try_write(queue, credits, piece);
    }
    // Completions for its earlier TLPs may still be on their way.
    if (read && queue.held.tags != 0) return false;
    piece.refused = true;
  }
  piece.last = piece.ends = true;
  return true;
}

bool DmaArbiter::try_read(Queue& queue, Credits& credits, DmaPiece& piece) {
  const DmaJob& job = queue.jobs.front();
  const std::uint64_t address = job.address + queue.offset;
  const std::uint32_t bytes = next_piece(address, job.length - queue.offset, settings_.mrrs);
  const ReadTracker::Shortage shortage = reads_.shortage(queue.held, address, bytes);
  if (shortage != ReadTracker::Shortage::kNone) {
    return stall(queue, shortage == ReadTracker::Shortage::kTags ? Stall::kTags : Stall::kBuffer);
  }
  if (!credits.cover(FlowClass::kNonPosted, 0)) return stall(queue, Stall::kReadCredits);

  const std::uint16_t tag = reads_.start(queue.held, job, queue.offset, bytes);
  piece.tlp.encode(
      Request{TlpType::kMemoryRead, id_of_function(job.function), tag, address, bytes});
  piece.has_tlp = true;
  read_bytes_ += bytes;
  queue.offset += bytes;
  piece.last = queue.offset == job.length;
  return true;
}

bool DmaArbiter::try_write(Queue& queue, Credits& credits, DmaPiece& piece) {
  const DmaJob& job = queue.jobs.front();
  const std::uint64_t address = job.address + queue.offset;
  const std::uint32_t bytes = next_piece(address, job.length - queue.offset, settings_.mps);
  if (!credits.cover(FlowClass::kPosted, padded_bytes(address, bytes))) {
    return stall(queue, Stall::kWriteCredits);
  }
  piece.tlp.encode(Request{TlpType::kMemoryWrite, id_of_function(job.function), 0, address, bytes});
  piece.has_tlp = true;
  piece.offset = queue.offset;
  piece.bytes = bytes;
  piece.lead = lead_bytes(address);
  if (job.channel != kUrgentChannel) write_bytes_ += bytes;
  queue.offset += bytes;
  piece.last = piece.ends = queue.offset == job.length;
  return true;
}

bool DmaArbiter::stall(Queue& queue, Stall reason) {
  if (queue.stall == Stall::kNone) ++stalls_[static_cast<std::size_t>(reason)];
  queue.stall = reason;
  return false;
}

const char* DmaArbiter::awaited(std::size_t channel) const {
  static constexpr std::array<const char*, 5> kAwaited{
      "a tag", "room in the completion buffer", "non-posted credits", "posted credits", "its turn"};
  return kAwaited.at(static_cast<std::size_t>(queues_.at(channel).stall));
}

}  // namespace rnicsim::pcie
