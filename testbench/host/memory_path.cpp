#include "testbench/host/memory_path.h"

#include <algorithm>

namespace rnicsim::testbench {
namespace {

constexpr std::uint64_t kDriverPageBytes = 4096;

const HostParams::Link* link_to_buffers(const HostParams& params) {
  if (params.buffers == HostParams::Placement::kLocal) return nullptr;
  return params.buffers == HostParams::Placement::kFar ? &params.far : &params.gpu;
}

}  // namespace

MemoryPath::MemoryPath(sim::Block& host, const HostParams& params)
    : params_(params),
      link_(link_to_buffers(params)),
      iotlb_(params.iommu.on ? params.iommu.entries : 0),
      walkers_(params.iommu.walkers),
      read_slots_(link_ != nullptr ? link_->reads : 0),
      hits_(host, "iotlb_hits", "DMA requests whose page the IOMMU had, or was walking to"),
      misses_(host, "iotlb_misses", "DMA requests that made the IOMMU walk its tables") {}

sim::Time MemoryPath::finish(const Access& access, sim::Time now, sim::Time memory_time) {
  const sim::Time translated = params_.iommu.on ? translate(access, now) : now;
  if (link_ == nullptr || !access.application) return translated + memory_time;
  return cross_link(access, translated, memory_time);
}

sim::Time MemoryPath::translate(const Access& access, sim::Time now) {
  const std::uint64_t page_bytes = access.application ? params_.page_bytes : kDriverPageBytes;
  const std::uint64_t page = access.address & ~(page_bytes - 1);
  auto entry = std::ranges::find(iotlb_, page, &Translation::page);
  if (entry != iotlb_.end()) {
    ++hits_;
  } else {
    ++misses_;
    sim::Time& walker = *std::ranges::min_element(walkers_);
    walker = std::max(walker, now) + params_.iommu.walk_ns * sim::kNanosecond;
    *--entry = {page, walker};
  }
  std::rotate(iotlb_.begin(), entry, entry + 1);
  return std::max(now, iotlb_.front().ready);
}

sim::Time MemoryPath::cross_link(const Access& access, sim::Time from, sim::Time memory_time) {
  const sim::Time one_way = link_->round_trip_ns * sim::kNanosecond / 2;
  const sim::Time on_link =
      sim::ceil_div<sim::Time>(access.bytes * 8 * sim::kNanosecond, link_->gbps);
  if (access.write) {
    outward_ = std::max(outward_, from) + on_link;
    return outward_ + memory_time;  // posted: the root complex does not wait for it to arrive
  }
  sim::Time& slot = *std::ranges::min_element(read_slots_);
  // A read does not pass the writes before it.
  const sim::Time fetched = sim::latest(from, slot, outward_) + one_way + memory_time;
  homeward_ = std::max(homeward_, fetched) + on_link;
  return slot = homeward_ + one_way;
}

}  // namespace rnicsim::testbench
