#include "testbench/host/memory.h"

#include <algorithm>
#include <bit>

#include <stdexcept>

#include "model/sim/time.h"

namespace rnicsim::testbench {
namespace {

constexpr std::uint64_t kSmallPage = 4096;
constexpr std::uint64_t kLine = 64;
constexpr unsigned kMappingShift = std::countr_zero(Memory::kFirstDmaAddress);
constexpr std::uint64_t kFirstVirtualAddress = 0x7F00'0000'0000;

// Page i goes to slot i * kScatter, and slots are two pages apart.
constexpr std::uint64_t kScatter = 0x9E3779B1;
constexpr std::uint64_t kGather = 0x0E8B2F51;
static_assert(static_cast<std::uint32_t>(kScatter * kGather) == 1);

constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t unit) {
  return sim::ceil_div(value, unit) * unit;
}

void check_size(std::uint64_t bytes) {
  if (bytes > Memory::kMaxBufferBytes) throw std::length_error("a host buffer is above 16 GiB");
}

}  // namespace

Memory::Memory(std::uint32_t page_bytes, std::unique_ptr<MemoryBacking> backing)
    : backing_(std::move(backing)),
      mappings_(1),
      next_virtual_(kFirstVirtualAddress),
      page_bytes_(page_bytes),
      page_shift_(std::countr_zero(page_bytes)) {}

Memory::~Memory() {
  for (const auto& [start, area] : areas_) backing_->release(area.data, area.bytes);
}

Memory::Area& Memory::add_area(std::uint64_t bytes) {
  std::uint8_t* data = backing_->obtain(bytes);
  return areas_[data] = {data, bytes, nullptr};
}

const Memory::Area* Memory::area_holding(const std::uint8_t* data) const {
  const auto after = areas_.upper_bound(data);
  if (after == areas_.begin()) return nullptr;
  const Area& area = std::prev(after)->second;
  return data < area.data + area.bytes ? &area : nullptr;
}

Buffer Memory::allocate(std::uint64_t bytes) {
  check_size(bytes);
  const Area& area = add_area(round_up(std::max<std::uint64_t>(bytes, 1), kSmallPage));
  const Buffer buffer{area.data, next_virtual_, bytes};
  next_virtual_ += round_up(area.bytes, page_bytes_) + page_bytes_;
  return buffer;
}

void Memory::observe(const Buffer& buffer, WriteObserver* observer) {
  areas_.at(buffer.data).observer = observer;
}

void Memory::release(const Buffer& buffer) {
  const Area& area = areas_.at(buffer.data);
  for (const std::uint64_t handle : area.pins) unpin(handle);
  backing_->release(area.data, area.bytes);
  areas_.erase(buffer.data);
}

PinnedPages Memory::pin(const Buffer& buffer) {
  check_size(buffer.bytes);
  const std::uint64_t first = buffer.address % page_bytes_;
  const std::uint64_t lead = first % kSmallPage;
  const std::uint64_t end = round_up(first + buffer.bytes, kSmallPage);
  const std::uint64_t pages = sim::ceil_div(end, page_bytes_);
  const std::uint64_t slots = std::bit_ceil(pages);

  PinnedPages pinned{static_cast<std::uint32_t>(page_bytes_), {}, mappings_.size()};
  mappings_.push_back({buffer.data - lead, area_holding(buffer.data), first - lead, end, slots});
  if (const Area* area = mappings_.back().area) area->pins.push_back(pinned.handle);
  pinned.addresses.reserve(pages);
  for (std::uint64_t page = 0; page < pages; ++page) {
    const std::uint64_t slot = (page * kScatter) & (slots - 1);
    pinned.addresses.push_back((pinned.handle << kMappingShift) + 2 * slot * page_bytes_);
  }
  return pinned;
}

void Memory::unpin(std::uint64_t handle) { mappings_.at(handle) = {}; }

Buffer Memory::allocate_dma(std::uint64_t bytes) {
  check_size(bytes);
  const Area& area = add_area(round_up(std::max<std::uint64_t>(bytes, 1), kLine));
  const Buffer buffer{area.data, mappings_.size() << kMappingShift, bytes};
  mappings_.push_back({area.data, &area, 0, area.bytes, 0});
  return buffer;
}

void Memory::free_dma(const Buffer& buffer) {
  unpin(buffer.address >> kMappingShift);
  backing_->release(buffer.data, areas_.at(buffer.data).bytes);
  areas_.erase(buffer.data);
}

inline std::uint8_t* Memory::locate(std::uint64_t address, std::uint64_t bytes) const {
  const std::uint64_t index = address >> kMappingShift;
  if (index >= mappings_.size()) return nullptr;
  const Mapping& mapping = mappings_[index];
  std::uint64_t offset = address % kFirstDmaAddress;
  if (mapping.slots != 0) {
    const std::uint64_t slot = offset >> (page_shift_ + 1);
    const std::uint64_t within = offset & (2 * page_bytes_ - 1);
    if (slot >= mapping.slots || within + bytes > page_bytes_) return nullptr;
    offset = (((slot * kGather) & (mapping.slots - 1)) << page_shift_) + within;
  }
  if (offset < mapping.begin || offset + bytes > mapping.end) return nullptr;
  return mapping.data + (offset - mapping.begin);
}

bool Memory::is_pinned(std::uint64_t address) const {
  const std::uint64_t index = address >> kMappingShift;
  return index < mappings_.size() && mappings_[index].slots != 0;
}

const std::uint8_t* Memory::find_for_late_write(std::uint64_t address, std::uint64_t bytes) const {
  if (!is_pinned(address)) return nullptr;
  const Area* area = mappings_[address >> kMappingShift].area;
  const bool allowed =
      area != nullptr && (area->observer == nullptr || area->observer->allows_late_writes());
  return allowed ? locate(address, bytes) : nullptr;
}

const std::uint8_t* Memory::dma_read(std::uint64_t address, std::span<std::uint8_t> out) const {
  const std::uint8_t* data = locate(address, out.size());
  if (data == nullptr) return nullptr;
  const Area* area = mappings_[address >> kMappingShift].area;
  const bool observed = area != nullptr && area->observer != nullptr;
  if (!observed || !area->observer->on_read(data - area->data, out)) {
    std::copy_n(data, out.size(), out.data());
  }
  return data;
}

const std::uint8_t* Memory::dma_write(std::uint64_t address, std::span<const std::uint8_t> bytes) {
  std::uint8_t* data = locate(address, bytes.size());
  if (data == nullptr) return nullptr;
  const Area* area = mappings_[address >> kMappingShift].area;
  const bool observed = area != nullptr && area->observer != nullptr;
  if (!observed || area->observer->on_write(data - area->data, bytes)) {
    // Not ranges::copy, which GCC 12 does byte by byte when its source is constant.
    std::copy_n(bytes.data(), bytes.size(), data);
  }
  return data;
}

}  // namespace rnicsim::testbench
