#include "model/cache/cache_memory.h"

namespace rnicsim {

void CacheMemory::step() {
  std::erase_if(in_flight_, [this](CacheLine* line) {
    if (!line->dma_done.done(owner_)) return false;
    (line->transfer == CacheLine::Transfer::kFill ? filled : written).push(line);
    return true;
  });
  if (!to_submit_.empty()) submit();
}

void CacheMemory::submit() {
  if (to_submit_.front().from > owner_.now()) return owner_.wake_at(to_submit_.front().from);
  if (!dma_.slots().take(owner_, 1)) return;
  CacheLine& line = *to_submit_.pop().line;
  const bool fill = line.transfer == CacheLine::Transfer::kFill;
  in_flight_.push_back(&line);
  dma_.submit({fill ? pcie::DmaRequest::Kind::kRead : pcie::DmaRequest::Kind::kWrite,
               line.key.function, line.source.address, line.dma_data, &line.dma_done});
  if (line.dma_done.done(owner_)) owner_.wake_next();
  if (!to_submit_.empty()) owner_.wake_at(to_submit_.front().from);
}

void CacheMemory::report(sim::Report& report) const {
  if (!in_flight_.empty()) report.waits_for("host memory");
  if (!to_submit_.empty()) report.waits_for("room in its DMA channel");
}

}  // namespace rnicsim
