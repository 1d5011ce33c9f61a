#pragma once

#include <cstdint>
#include <vector>

#include "model/sim/block.h"
#include "testbench/host/host_params.h"

namespace rnicsim::testbench {

/// What may lie between the root complex and the memory that a DMA request is for: an IOMMU, and
/// for an application's buffer the link to another socket or to a GPU. See docs/host.md.
class MemoryPath {
 public:
  struct Access {
    std::uint64_t address = 0;
    std::uint32_t bytes = 0;
    bool write = false;
    bool application = false;  ///< rather than a ring or table of the driver's
  };

  MemoryPath(sim::Block& host, const HostParams& params);

  [[nodiscard]] bool is_direct() const { return !params_.iommu.on && link_ == nullptr; }
  /// When a request that comes at `now` is answered, if the memory itself takes `memory_time`.
  sim::Time finish(const Access& access, sim::Time now, sim::Time memory_time);

 private:
  struct Translation {
    std::uint64_t page = UINT64_MAX;
    sim::Time ready = 0;
  };

  sim::Time translate(const Access& access, sim::Time now);
  sim::Time cross_link(const Access& access, sim::Time from, sim::Time memory_time);

  const HostParams& params_;
  const HostParams::Link* link_;
  std::vector<Translation> iotlb_;  // the latest used first
  // When each of these is free again.
  std::vector<sim::Time> walkers_;
  std::vector<sim::Time> read_slots_;
  sim::Time outward_ = 0;
  sim::Time homeward_ = 0;

  sim::Counter hits_;
  sim::Counter misses_;
};

}  // namespace rnicsim::testbench
