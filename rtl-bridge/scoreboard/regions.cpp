#include "rtl-bridge/scoreboard/regions.h"

#include <algorithm>
#include <bit>

#include "rtl-bridge/scoreboard/verdict.h"

namespace rnicsim::scoreboard {
namespace {

void append(const Region& region, const protocol::DataSegment& range, Buffer& buffer) {
  for (std::uint64_t done = 0; done < range.length;) {
    const std::uint64_t address = range.address + done;
    Buffer::Extent extent{buffer.usable, region.bus_address + (address - region.address),
                          range.length - done};
    if (!region.pages.empty()) {
      const std::uint64_t page = address / region.page_bytes - region.address / region.page_bytes;
      const std::uint64_t within = address % region.page_bytes;
      extent.bus_address = region.pages[page] + within;
      extent.length = std::min(extent.length, region.page_bytes - within);
    }
    buffer.extents.push_back(extent);
    buffer.usable += extent.length;
    done += extent.length;
  }
}

}  // namespace

std::vector<Buffer::Extent> Buffer::part(std::uint64_t offset, std::uint64_t count) const {
  std::vector<Extent> parts;
  auto extent = std::partition_point(extents.begin(), extents.end(), [&](const Extent& each) {
    return each.offset + each.length <= offset;
  });
  for (std::uint64_t done = 0; done < count && extent != extents.end(); ++extent) {
    const std::uint64_t skip = offset + done - extent->offset;
    parts.push_back(
        {done, extent->bus_address + skip, std::min(count - done, extent->length - skip)});
    done += parts.back().length;
  }
  return parts;
}

void Regions::add(Region region) {
  if (regions_.contains(region.key)) throw BadCall("key " + hex(region.key) + " is in use");
  if (region.length > ~std::max(region.address, region.bus_address)) {
    throw BadCall("the region runs past the last address");
  }
  if (!region.pages.empty() && region.length != 0) {
    if (!std::has_single_bit(region.page_bytes)) throw BadCall("page_bytes is no power of two");
    const std::uint64_t needed = (region.address + region.length - 1) / region.page_bytes -
                                 region.address / region.page_bytes + 1;
    if (region.pages.size() < needed) {
      throw BadCall("the region needs " + std::to_string(needed) + " pages");
    }
  }
  const std::uint32_t key = region.key;
  regions_.emplace(key, std::move(region));
}

void Regions::remove(std::uint32_t key) {
  if (regions_.erase(key) == 0) throw BadCall("there is no region with key " + hex(key));
}

bool Regions::allows(const protocol::DataSegment& range, std::uint32_t pd,
                     std::uint32_t rights) const {
  if (range.length == 0) return true;
  const auto found = regions_.find(range.lkey);
  if (found == regions_.end()) return false;
  const Region& region = found->second;
  return region.pd == pd && (region.access & rights) == rights && range.address >= region.address &&
         range.length <= region.length &&
         range.address - region.address <= region.length - range.length;
}

Buffer Regions::map(std::span<const protocol::DataSegment> segments, std::uint32_t pd,
                    std::uint32_t rights) const {
  Buffer buffer;
  for (const protocol::DataSegment& range : segments) {
    if (buffer.ok() && range.length != 0 && allows(range, pd, rights)) {
      append(regions_.at(range.lkey), range, buffer);
    }
    buffer.length += range.length;
  }
  return buffer;
}

}  // namespace rnicsim::scoreboard
