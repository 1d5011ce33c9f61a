#pragma once

#include <vector>

#include "model/cache/cache_line.h"
#include "model/sim/ring.h"
#include "pcie/dma_channel.h"

namespace rnicsim {

/// A cache's reads and write-backs, from the queue before its DMA channel until they are back.
class CacheMemory {
 public:
  /// `owner` calls step() whenever it is woken.
  CacheMemory(sim::Process& owner, pcie::DmaChannel& dma) : owner_(owner), dma_(dma) {}

  /// Submits the line's transfer in the future cycle `from`, or as soon after as it can.
  void send(CacheLine& line, sim::Cycle from) {
    if (to_submit_.empty()) owner_.wake_at(from);
    to_submit_.push({&line, from});
  }
  void step();
  void report(sim::Report& report) const;

  /// The transfers that are back, oldest first.
  sim::Ring<CacheLine*> filled;
  sim::Ring<CacheLine*> written;

 private:
  struct Queued {
    CacheLine* line = nullptr;
    sim::Cycle from = 0;
  };

  void submit();

  sim::Process& owner_;
  pcie::DmaChannel& dma_;
  sim::Ring<Queued> to_submit_;
  std::vector<CacheLine*> in_flight_;
};

}  // namespace rnicsim
