#include "model/translation/memory_port.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace rnicsim {
namespace {

/// The part of a region's page list that starts at page `first`. It is empty beyond the region.
LineSource page_line(const rnic_key_context& region, std::uint64_t first, std::uint32_t per_line) {
  const std::uint64_t pages = ((region.start + region.length - 1) >> region.log_page_bytes) -
                              (region.start >> region.log_page_bytes) + 1;
  const std::uint64_t count = std::min<std::uint64_t>(per_line, pages - std::min(first, pages));
  return {region.page_list + first * Translation::kPageEntryBytes,
          static_cast<std::uint32_t>(count * Translation::kPageEntryBytes)};
}

/// Looks up the line of pages that `tag` names, and fetches the next if the cache is set to.
void look_up_pages(ContextCache& cache, LineHandle& handle, CacheKey tag,
                   const rnic_key_context& region) {
  const std::uint32_t per_line = cache.params().per_line;
  const LineSource line = page_line(region, std::uint64_t{tag.part} * per_line, per_line);
  cache.acquire(handle, tag, line.address, line.bytes);
  if (!cache.params().prefetch) return;
  const LineSource next = page_line(region, std::uint64_t{++tag.part} * per_line, per_line);
  if (next.bytes != 0) cache.prefetch(tag, next.address, next.bytes);
}

/// Walks the segments of a message, and says which bytes of a packet lie in each.
class Overlap {
 public:
  Overlap(std::uint32_t offset, std::uint32_t bytes) : skip_(offset), left_(bytes) {}

  [[nodiscard]] bool finished() const { return left_ == 0; }
  /// Moves on to the next segment. False if none of the packet is in it.
  bool enter(std::uint32_t segment_length) {
    in_packet += length;
    in_segment = std::min(skip_, segment_length);
    skip_ -= in_segment;
    length = std::min(left_, segment_length - in_segment);
    left_ -= length;
    return length != 0;
  }

  std::uint32_t in_segment = 0;
  std::uint32_t in_packet = 0;
  std::uint32_t length = 0;

 private:
  std::uint32_t skip_;
  std::uint32_t left_;
};

}  // namespace

bool MemoryPort::look_up(LineHandle& handle, std::uint16_t function, std::uint32_t key) {
  const std::uint32_t index = key >> 8U;
  if (!translation_.keys_.in_table(index)) return false;
  // If the host refuses the read, the line is zero, which is no key.
  if (!handle.holds({function, index})) translation_.keys_.acquire(handle, function, index);
  return true;
}

inline MemoryPort::Verdict MemoryPort::judge(const Accessor& who,
                                             const protocol::DataSegment& range) const {
  if (!is_alive(who)) return {};
  const auto& key = key_.read<rnic_key_context>();
  const rnic_key_context* region = &key;
  bool known = key.valid != 0 && key.variant == (range.lkey & 0xFFU);
  if (known && is_window(key)) {
    known = parent_.holds({who.function, key.parent >> 8U});
    if (known) region = &parent_.read<rnic_key_context>();
    known = known && region->valid != 0 && incarnation(*region) == key.page_list &&
            (who.rights & ~RNIC_ACCESS_LOCAL_WRITE) != 0 &&
            (key.kind == RNIC_KEY_WINDOW_1 || is_bound_by(key, who));
  }
  if (!known) return {nullptr, &translation_.bad_key_};
  if (key.pd != who.pd) return {nullptr, &translation_.bad_domain_};
  if ((key.access & who.rights) != who.rights) return {nullptr, &translation_.bad_rights_};
  if (!covers(key, range.address, range.length)) return {nullptr, &translation_.bad_range_};
  return {region};
}

const rnic_key_context* MemoryPort::region_for(const Accessor& who,
                                               const protocol::DataSegment& range) {
  const Verdict verdict = judge(who, range);
  if (verdict.cause != nullptr) ++*verdict.cause;
  return verdict.region;
}

inline MemoryPort::Piece MemoryPort::piece_of(const Accessor& who,
                                              const protocol::DataSegment& range,
                                              const rnic_key_context& region,
                                              const Transfer& transfer, std::uint32_t moved) const {
  const auto& key = key_.read<rnic_key_context>();
  const std::uint64_t address = range.address + transfer.offset + moved;
  const std::uint64_t page_bytes = std::uint64_t{1} << region.log_page_bytes;
  const std::uint64_t page =
      (address >> region.log_page_bytes) - (region.start >> region.log_page_bytes);
  const std::uint32_t per_line = translation_.pages_.params().per_line;
  const std::uint64_t in_page = address & (page_bytes - 1);
  return {
      .line = {who.function, (&region == &key ? range.lkey : key.parent) >> 8U,
               static_cast<std::uint32_t>(page >> std::countr_zero(per_line)), incarnation(region)},
      .entry = static_cast<std::uint32_t>(page & (per_line - 1)),
      .first = moved,
      .bytes = static_cast<std::uint32_t>(
          std::min<std::uint64_t>(transfer.data.length - moved, page_bytes - in_page)),
      .in_page = in_page};
}

inline void MemoryPort::submit(const Accessor& who, const Transfer& transfer, const Piece& piece) {
  dma_.submit({transfer.direction, who.function,
               (&pages_.read<std::uint64_t>())[piece.entry] + piece.in_page,
               transfer.data.part(piece.first, piece.bytes), transfer.done});
}

bool MemoryPort::move_at_once(const Accessor& who, const protocol::DataSegment& range,
                              const Transfer& transfer) {
  const std::uint32_t index = range.lkey >> 8U;
  if (!key_.holds({who.function, index}) || !translation_.keys_.in_table(index) ||
      range.length == 0 || transfer.data.length == 0 || !key_.ready().done(engine_) ||
      is_window(key_.read<rnic_key_context>())) {
    return false;
  }
  const rnic_key_context* region = judge(who, range).region;
  if (region == nullptr) return false;
  const Piece piece = piece_of(who, range, *region, transfer, 0);
  if (piece.bytes != transfer.data.length || !pages_.holds(piece.line) ||
      !dma_.slots().take(engine_, 1)) {
    return false;
  }
  submit(who, transfer, piece);
  return true;
}

sim::Task<bool> MemoryPort::move(const Accessor& who, const protocol::DataSegment& range,
                                 const Transfer& transfer) {
  if (move_at_once(who, range, transfer)) return sim::Task<bool>::done({true});
  return move_in_steps(who, range, transfer);
}

sim::Task<bool> MemoryPort::move_in_steps(Accessor who, protocol::DataSegment range,
                                          Transfer transfer) {
  if (range.length == 0) co_return true;
  if (!look_up(key_, who.function, range.lkey)) {
    ++translation_.bad_key_;
    co_return false;
  }
  co_await engine_.finish("a memory key", key_.ready());
  const auto& key = key_.read<rnic_key_context>();
  if (is_window(key) && key.valid != 0 && look_up(parent_, who.function, key.parent)) {
    co_await engine_.finish("a memory key", parent_.ready());
  }

  // Each wait is followed by a new check, as the key or the QP may be gone by then.
  bool has_slot = false;
  std::uint32_t moved = 0;
  const rnic_key_context* region = region_for(who, range);
  while (region != nullptr && moved < transfer.data.length) {
    const Piece piece = piece_of(who, range, *region, transfer, moved);
    if (!pages_.holds(piece.line)) {
      look_up_pages(translation_.pages_, pages_, piece.line, *region);
      co_await engine_.finish("a page translation", pages_.ready());
      region = region_for(who, range);
      if (pages_.ready().take_failure()) {
        ++translation_.bad_page_list_;
        pages_.release();
        region = nullptr;
      }
    } else if (!has_slot && !dma_.slots().take(engine_, 1)) {
      co_await engine_.take("room in the DMA queue", dma_.slots(), 1);
      has_slot = true;
      region = region_for(who, range);
    } else {
      submit(who, transfer, piece);
      has_slot = false;
      moved += piece.bytes;
    }
  }
  if (has_slot) dma_.slots().give(1, engine_.now() + 1);
  co_return region != nullptr;
}

sim::Task<bool> MemoryPort::check(Accessor who, const protocol::SendWqe& wqe) {
  const sim::Slice nothing;
  const Transfer none{Direction::kRead, 0, nothing};
  for (std::uint32_t position = wqe.first_segment(); position < wqe.ds();) {
    const protocol::SendSegment segment = wqe.segment_at(position);
    position += segment.ds;
    const protocol::DataSegment range{segment.length, segment.lkey, segment.address};
    const bool ok = co_await move(who, range, none);
    if (!ok) co_return false;
  }
  co_return true;
}

sim::Task<bool> MemoryPort::move(const Accessor& who, const protocol::SendWqe& wqe,
                                 const Transfer& transfer) {
  if (wqe.ds() != wqe.first_segment() + 1 || wqe.has_inline() || transfer.data.length == 0) {
    return gather(who, wqe, transfer);
  }
  const protocol::SendSegment only = wqe.segment_at(wqe.first_segment());
  return move(who, {only.length, only.lkey, only.address}, transfer);
}

sim::Task<bool> MemoryPort::gather(Accessor who, const protocol::SendWqe& wqe, Transfer transfer) {
  Overlap overlap(transfer.offset, transfer.data.length);
  for (std::uint32_t position = wqe.first_segment(); !overlap.finished();) {
    const protocol::SendSegment segment = wqe.segment_at(position);
    position += segment.ds;
    if (!overlap.enter(segment.length)) continue;
    if (segment.inline_data != nullptr) {
      std::memcpy(transfer.data.data() + overlap.in_packet,
                  segment.inline_data + overlap.in_segment, overlap.length);
      continue;
    }
    const protocol::DataSegment range{segment.length, segment.lkey, segment.address};
    const sim::Slice bytes = transfer.data.part(overlap.in_packet, overlap.length);
    const Transfer part{transfer.direction, overlap.in_segment, bytes, transfer.done};
    const bool ok = co_await move(who, range, part);
    if (!ok) co_return false;
  }
  co_return true;
}

sim::Task<bool> MemoryPort::move(Accessor who, const protocol::ReceiveWqe& wqe, Transfer transfer) {
  Overlap overlap(transfer.offset, transfer.data.length);
  for (std::uint32_t index = 0; !overlap.finished(); ++index) {
    const protocol::DataSegment range = wqe.segment(index);
    if (!overlap.enter(range.length)) continue;
    const sim::Slice bytes = transfer.data.part(overlap.in_packet, overlap.length);
    const Transfer part{transfer.direction, overlap.in_segment, bytes, transfer.done};
    const bool ok = co_await move(who, range, part);
    if (!ok) co_return false;
  }
  co_return true;
}

}  // namespace rnicsim
