#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <string>

#include "model/sim/block.h"
#include "model/sim/ring.h"
#include "pcie/datapath.h"
#include "pcie/dma_job.h"
#include "pcie/read_tracker.h"

namespace rnicsim::pcie {

/// The DMA engine's decisions, without time: whose turn it is, where a job is cut, and the header
/// of each TLP. A TLP is chosen only once it has its credits, tag and completion buffer.
class DmaArbiter {
 public:
  /// Channels 1 to this take turns.
  static constexpr std::uint32_t kChannels = 64;

  class Credits {
   public:
    virtual ~Credits() = default;
    virtual bool cover(FlowClass flow, std::uint32_t payload_bytes) = 0;
  };

  /// The counters are `owner`'s.
  explicit DmaArbiter(sim::Block& owner);

  void set(const DmaSettings& settings) { settings_ = settings; }
  void add(const DmaJob& job) {
    queues_[job.channel].jobs.push(job);
    if (job.channel != kUrgentChannel) busy_ |= 1ULL << (job.channel - 1U);
  }
  /// Takes one turn, if any channel can, and describes it in a fresh `piece`.
  bool choose(Credits& credits, DmaPiece& piece);
  /// The fewest cycles that a job's turns take before its last, once `offset` bytes are issued.
  [[nodiscard]] sim::Cycle cycles_before_last(const DmaJob& job, std::uint32_t offset,
                                              const Datapath& datapath) const;
  /// The least of that over the first jobs of all channels, of which one is busy().
  [[nodiscard]] sim::Cycle cycles_before_any_last(const Datapath& datapath) const;

  ReadTracker& reads() { return reads_; }
  [[nodiscard]] const ReadTracker& reads() const { return reads_; }
  [[nodiscard]] bool busy() const { return busy_ != 0 || queued(kUrgentChannel) != 0; }
  [[nodiscard]] std::size_t queued(std::size_t channel) const {
    return queues_[channel].jobs.size();
  }
  /// What a channel's first job waits for, in words.
  [[nodiscard]] const char* awaited(std::size_t channel) const;

 private:
  enum class Stall : std::uint8_t { kTags, kBuffer, kReadCredits, kWriteCredits, kNone };

  struct Queue {
    sim::Ring<DmaJob> jobs;
    std::uint32_t offset = 0;  // how much of the first has been issued
    ReadTracker::Share held;
    Stall stall = Stall::kNone;
  };

  static constexpr std::uint32_t kCacheLineBytes = 64;

  /// The bytes of the next TLP of a range, which never crosses 4 KiB.
  static std::uint32_t next_piece(std::uint64_t address, std::uint32_t bytes, std::uint32_t limit);
  static bool try_answer(const DmaJob& job, Credits& credits, DmaPiece& piece);
  bool try_queue(Queue& queue, Credits& credits, DmaPiece& piece);
  bool try_job(Queue& queue, Credits& credits, DmaPiece& piece);
  bool try_read(Queue& queue, Credits& credits, DmaPiece& piece);
  bool try_write(Queue& queue, Credits& credits, DmaPiece& piece);
  bool stall(Queue& queue, Stall reason);

  DmaSettings settings_;
  std::uint64_t busy_ = 0;  // a bit for each channel that takes turns
  unsigned turn_ = 0;
  ReadTracker reads_;
  std::array<Queue, kChannels + 1> queues_;

  sim::Counter read_bytes_;
  sim::Counter write_bytes_;
  std::array<sim::Counter, 4> stalls_;
};

// A turn is inline: it is the simulation's most frequent piece of work.
inline bool DmaArbiter::choose(Credits& credits, DmaPiece& piece) {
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

inline sim::Cycle DmaArbiter::cycles_before_last(const DmaJob& job, std::uint32_t offset,
                                                 const Datapath& datapath) const {
  const std::uint32_t left = job.length - offset;
  if (!settings_.bus_master || left == 0) return 0;
  if (job.kind == DmaJob::Kind::kRead) return (left - 1) >> std::countr_zero(settings_.mrrs);
  const bool cut = job.kind == DmaJob::Kind::kWrite && left > settings_.mps;
  return cut ? datapath.cycles_for(left - settings_.mps) : 0;
}

inline sim::Cycle DmaArbiter::cycles_before_any_last(const Datapath& datapath) const {
  sim::Cycle least = queued(kUrgentChannel) != 0 ? 0 : sim::kNever;
  for (std::uint64_t left = busy_; left != 0; left &= left - 1) {
    const Queue& queue = queues_[std::countr_zero(left) + 1];
    least = std::min(least, cycles_before_last(queue.jobs.front(), queue.offset, datapath));
  }
  return least;
}

inline bool DmaArbiter::try_queue(Queue& queue, Credits& credits, DmaPiece& piece) {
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

inline bool DmaArbiter::try_job(Queue& queue, Credits& credits, DmaPiece& piece) {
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

inline bool DmaArbiter::try_read(Queue& queue, Credits& credits, DmaPiece& piece) {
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

inline bool DmaArbiter::try_write(Queue& queue, Credits& credits, DmaPiece& piece) {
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

inline bool DmaArbiter::stall(Queue& queue, Stall reason) {
  if (queue.stall == Stall::kNone) ++stalls_[static_cast<std::size_t>(reason)];
  queue.stall = reason;
  return false;
}

inline std::uint32_t DmaArbiter::next_piece(std::uint64_t address, std::uint32_t bytes,
                                            std::uint32_t limit) {
  const auto to_boundary =
      static_cast<std::uint32_t>(kRequestBoundary - address % kRequestBoundary);
  return first_piece(address, std::min(bytes, to_boundary), limit, kCacheLineBytes);
}

inline bool DmaArbiter::try_answer(const DmaJob& job, Credits& credits, DmaPiece& piece) {
  if (!credits.cover(FlowClass::kCompletion, job.length)) return false;
  piece.tlp.encode(Completion{.payload_bytes = job.length});
  protocol::store_be64(&piece.tlp.header[kWordBytes], job.address);
  piece.bytes = job.length;
  piece.has_tlp = piece.last = piece.ends = true;
  return true;
}

}  // namespace rnicsim::pcie
