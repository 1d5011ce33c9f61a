#pragma once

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

}  // namespace rnicsim::pcie
