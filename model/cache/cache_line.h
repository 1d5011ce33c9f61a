#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "model/sim/buffer.h"
#include "model/sim/countdown.h"

namespace rnicsim {

class ContextCache;
class LineHandle;

/// A cache tag.
struct CacheKey {
  std::uint16_t function = 0;
  std::uint32_t index = 0;       // the object: a QP number, CQ number or key index
  std::uint32_t part = 0;        // which of its lines, if it has many
  std::uint64_t generation = 0;  // which of its lives

  bool operator==(const CacheKey&) const = default;
};

/// Where a line comes from if it is absent.
struct LineSource {
  std::uint64_t address = 0;
  std::uint32_t bytes = 0;
};

/// The cache's own record of a line.
struct CacheLine {
  enum class Transfer : std::uint8_t { kNone, kFill, kWriteback };

  [[nodiscard]] std::uint8_t* data() { return reinterpret_cast<std::uint8_t*>(words.data()); }

  CacheKey key;
  CacheLine* next = nullptr;  // in its bucket of the LineIndex
  std::vector<std::uint64_t> words;
  std::uint32_t set = 0;
  std::uint32_t way = 0;
  std::uint32_t users = 0;
  Transfer transfer = Transfer::kNone;
  bool dirty = false;
  bool in_set = false;
  bool loaded = false;  // false until its read is back, and if the host refused that
  bool stale = false;   // invalidated: no lookup may find it
  LineSource source;
  sim::Slice dma_data;
  sim::Countdown dma_done;
  std::vector<LineHandle*> waiters;  // null for one that has gone
};

/// A user's hold on a line, which keeps the line on chip. Users that hold the same line see each
/// other's changes. A handle stays at its address, and does not outlive the cache.
class LineHandle {
 public:
  LineHandle() = default;
  ~LineHandle() { release(); }
  LineHandle(const LineHandle&) = delete;
  LineHandle& operator=(const LineHandle&) = delete;

  sim::Countdown& ready() { return ready_; }
  [[nodiscard]] bool holds(const CacheKey& key) const { return line_ != nullptr && key_ == key; }

  template <class T>
  [[nodiscard]] const T& read() const {
    return *reinterpret_cast<const T*>(entry_);
  }
  /// Marks the line dirty.
  template <class T>
  T& modify() {
    line_->dirty = true;
    return *reinterpret_cast<T*>(entry_);
  }
  /// The whole line.
  [[nodiscard]] std::span<const std::uint8_t> bytes() const {
    return {line_->data(), line_->source.bytes};
  }

  void release() {
    if (cache_ != nullptr) let_go();
  }

  /// For whoever serves the lookup.
  void attach(CacheLine& line) {
    line_ = &line;
    entry_ = line.data() + offset_;
  }

 private:
  friend class ContextCache;
  void let_go();

  std::uint8_t* entry_ = nullptr;
  CacheLine* line_ = nullptr;  // null until the lookup has had its port cycle
  ContextCache* cache_ = nullptr;
  CacheKey key_;
  std::uint32_t offset_ = 0;
  sim::Countdown ready_;
};

}  // namespace rnicsim
