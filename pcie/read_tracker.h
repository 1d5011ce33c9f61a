#pragma once

#include <algorithm>
#include <vector>

#include "model/sim/block.h"
#include "pcie/dma_job.h"

namespace rnicsim::pcie {

/// The DMA engine's reads in flight. Each holds a tag and room in the completion buffer until its
/// last completion is through. The last few of both are reserved for channels that hold few.
class ReadTracker {
 public:
  /// Tags, and bytes of completion buffer.
  struct Share {
    std::uint32_t tags = 0;
    std::uint32_t bytes = 0;
  };
  enum class Shortage : std::uint8_t { kNone, kTags, kBuffer };

  ReadTracker(sim::Block& owner, const DmaSettings& settings);

  /// What keeps a channel that has `held` from reading a range.
  [[nodiscard]] Shortage shortage(const Share& held, std::uint64_t address,
                                  std::uint32_t bytes) const;
  /// Returns the tag of the read of `bytes` from `offset` in a job.
  std::uint16_t start(Share& held, const DmaJob& job, std::uint32_t offset, std::uint32_t bytes);
  DmaLanding land(const Completion& completion);
  /// Frees what a read holds, once its last completion has landed and is through.
  void release(std::uint16_t index);

  [[nodiscard]] std::uint32_t in_flight() const { return used_.tags; }

 private:
  // The top two bits of a 10-bit tag are never both zero.
  static constexpr std::uint16_t kFirstTenBitTag = PcieParams::kEightBitTags;

  struct Read {
    std::uint32_t id = 0;
    std::uint32_t end = 0;  // offset in the job
    std::uint32_t buffer_bytes = 0;
    Share* holder = nullptr;
  };
  struct Progress {
    std::uint32_t left = 0;
    bool failed = false;
  };

  const DmaSettings& settings_;
  Share used_;
  std::vector<Read> reads_;  // as many as have ever been in flight at once
  std::vector<std::uint16_t> free_;
  std::vector<Progress> jobs_;  // by id

  sim::Counter failed_;
  sim::Counter most_in_flight_;
};

inline DmaLanding ReadTracker::land(const Completion& completion) {
  const auto index = static_cast<std::uint16_t>(
      completion.tag - (completion.tag >= kFirstTenBitTag ? kFirstTenBitTag : 0));
  const Read& read = reads_.at(index);
  const bool ok = completion.status == CompletionStatus::kSuccess;
  const std::uint32_t lead = lead_bytes(completion.lower_address);
  const std::uint32_t bytes =
      ok ? std::min(completion.byte_count, completion.payload_bytes - lead) : completion.byte_count;
  Progress& job = jobs_[read.id];
  job.left -= bytes;
  if (!ok) {
    job.failed = true;
    ++failed_;
  }
  return {.id = read.id,
          .offset = read.end - completion.byte_count,
          .bytes = bytes,
          .lead = lead,
          .read = index,
          .ok = ok,
          .ends_read = bytes == completion.byte_count,
          .ends_job = job.left == 0,
          .job_failed = job.failed};
}

}  // namespace rnicsim::pcie
