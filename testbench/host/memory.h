#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "testbench/driver/platform.h"

namespace rnicsim::testbench {

/// Where a host's bytes really are. One that hands out shared memory lets another process see them.
class MemoryBacking {
 public:
  virtual ~MemoryBacking() = default;

  /// Zeroed bytes, aligned to 4 KiB if there are that many and to 64 bytes otherwise.
  virtual std::uint8_t* obtain(std::uint64_t bytes) = 0;
  virtual void release(std::uint8_t* data, std::uint64_t bytes) = 0;
};

/// This process's own memory, in which a page that is never touched costs nothing.
std::unique_ptr<MemoryBacking> private_backing();

/// Sees each DMA write to a buffer as it lands.
class WriteObserver {
 public:
  virtual ~WriteObserver() = default;

  /// `offset` is from the start of the buffer. False drops the bytes instead of storing them.
  virtual bool on_write(std::uint64_t offset, std::span<const std::uint8_t> bytes) = 0;
  /// For bytes that are kept elsewhere: true if it has filled `out` for a DMA read.
  virtual bool on_read(std::uint64_t /*offset*/, std::span<std::uint8_t> /*out*/) { return false; }
  /// Whether neighbouring writes may come as one, and late, as long as that is before software
  /// runs.
  [[nodiscard]] virtual bool allows_late_writes() const { return false; }
};

/// A host's memory, and its map from DMA addresses to bytes. The top bits of a DMA address choose
/// a mapping and the rest is arithmetic, so there are no page tables to fill or to search. No
/// address depends on where the bytes really are, and none is used twice.
class Memory {
 public:
  /// Addresses below this are never mapped.
  static constexpr std::uint64_t kFirstDmaAddress = 1ULL << 36U;
  static constexpr std::uint64_t kMaxBufferBytes = 1ULL << 34U;

  explicit Memory(std::uint32_t page_bytes,
                  std::unique_ptr<MemoryBacking> backing = private_backing());
  ~Memory();
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;

  /// An application's buffer: zeroed, at the start of a page, and out of DMA's reach until pinned.
  Buffer allocate(std::uint64_t bytes);
  /// `buffer` is one from allocate(). Null takes the observer away.
  void observe(const Buffer& buffer, WriteObserver* observer);
  /// Frees one from allocate(). DMA to pages of it that are still pinned faults from now on.
  void release(const Buffer& buffer);

  /// Maps any bytes of this process. No two of their pages are neighbours in DMA space.
  PinnedPages pin(const Buffer& buffer);
  void unpin(std::uint64_t handle);

  Buffer allocate_dma(std::uint64_t bytes);
  void free_dma(const Buffer& buffer);

  /// Whether a DMA address is one that pin() gave.
  [[nodiscard]] bool is_pinned(std::uint64_t address) const;
  /// Where the bytes are, if writes to them may be late: they are mapped, in a buffer from
  /// allocate(), and its observer allows it. Otherwise null.
  [[nodiscard]] const std::uint8_t* find_for_late_write(std::uint64_t address,
                                                        std::uint64_t bytes) const;
  /// Each returns where the bytes are, or null if they are not all mapped.
  const std::uint8_t* dma_read(std::uint64_t address, std::span<std::uint8_t> out) const;
  const std::uint8_t* dma_write(std::uint64_t address, std::span<const std::uint8_t> bytes);

 private:
  struct Area {
    std::uint8_t* data = nullptr;
    std::uint64_t bytes = 0;
    WriteObserver* observer = nullptr;
    mutable std::vector<std::uint64_t> pins;  // every handle that it has had
  };
  struct Mapping {
    std::uint8_t* data = nullptr;  // the byte at `begin`
    const Area* area = nullptr;    // null for bytes that are not ours
    std::uint64_t begin = 0;       // offsets from the start of the first page
    std::uint64_t end = 0;
    std::uint64_t slots = 0;  // a power of two that holds the pages; 0 if contiguous
  };

  Area& add_area(std::uint64_t bytes);
  [[nodiscard]] const Area* area_holding(const std::uint8_t* data) const;
  [[nodiscard]] std::uint8_t* locate(std::uint64_t address, std::uint64_t bytes) const;

  std::unique_ptr<MemoryBacking> backing_;
  std::map<const std::uint8_t*, Area> areas_;
  std::vector<Mapping> mappings_;
  std::uint64_t next_virtual_;
  std::uint64_t page_bytes_;
  unsigned page_shift_;
};

}  // namespace rnicsim::testbench
