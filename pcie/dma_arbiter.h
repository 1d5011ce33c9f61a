#pragma once

#include <array>
#include <string>

#include "model/sim/block.h"
#include "model/sim/ring.h"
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

}  // namespace rnicsim::pcie
