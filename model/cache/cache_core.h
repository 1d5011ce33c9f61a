#pragma once

#include <cstdint>
#include <vector>

#include "model/cache/line_index.h"
#include "model/cache/replacement.h"
#include "model/sim/block.h"
#include "model/sim/pool.h"
#include "model/sim/probe.h"
#include "model/sim/ring.h"

namespace rnicsim {

struct CacheAccess {
  enum class Kind : std::uint8_t { kLookup, kPrefetch, kInstall, kInvalidate };
  enum class Outcome : std::uint8_t {
    kHit,
    kMerged,   // the line is being read
    kMiss,     // absent; all but an invalidation place it
    kDropped,  // a prefetch of an absent line, for which there was no room
  };

  Kind kind = Kind::kLookup;
  Outcome outcome = Outcome::kHit;
  /// Whether the line was in its set. If it was found elsewhere, in the victim buffer, a lookup or
  /// an install places it again as on a miss. A prefetch that finds its line changes nothing.
  bool in_set = false;
  CacheKey key;  // of the line: for a table, `index` is the entry's divided by `per_line`
};

/// The decisions of a cache, without time: tags, replacement, merging, victims and write-backs.
/// Each operation is the work of one port cycle, and none may start while busy().
class CacheCore {
 public:
  /// The counters are `owner`'s.
  CacheCore(sim::Block& owner, const CacheParams& params, std::uint32_t line_bytes);

  /// Whether a lookup would find the line on chip with its data. Changes nothing.
  [[nodiscard]] bool contains(const CacheKey& key) const {
    const CacheLine* line = index_.find(key);
    return line != nullptr && line->loaded;
  }
  [[nodiscard]] CacheLine* find(const CacheKey& key) const { return index_.find(key); }
  /// Set by set; null where a way is empty.
  [[nodiscard]] const std::vector<CacheLine*>& lines() const { return ways_; }
  /// Whether a request can be served. One may start two transfers.
  [[nodiscard]] bool accepts() const {
    return transfers_ + 2 <= params_.transfers() && !(params_.blocking && fills_ != 0);
  }
  [[nodiscard]] bool quiet() const { return transfers_ == 0; }
  [[nodiscard]] std::uint64_t holds() const { return holds_; }

  /// If the line's transfer is a fill, the caller joins its waiters.
  CacheLine& look_up(const CacheKey& key, const LineSource& source);
  /// look_up() for the usual case, a hit that leaves nothing to do. Otherwise null, with no effect.
  CacheLine* try_hit(const CacheKey& key) {
    if (on_access.has_listeners()) return nullptr;
    if (latest_hit_ == nullptr || latest_hit_->key != key) {
      CacheLine* line = index_.find(key);
      if (line == nullptr || !line->in_set || !line->loaded ||
          line->transfer != CacheLine::Transfer::kNone) {
        return nullptr;
      }
      replacement_.hit(line->set, line->way);
      latest_hit_ = line;
    }
    ++hits_;
    return latest_hit_;
  }
  void prefetch(const CacheKey& key, const LineSource& source);
  /// The line for the caller to write whole.
  CacheLine& install(const CacheKey& key, const LineSource& source);
  void invalidate(const CacheKey& key);
  void hold(CacheLine& line) {
    ++line.users;
    ++holds_;
  }
  void release(CacheLine& line) {
    --line.users;
    --holds_;
    if (!line.in_set) settling_ = &line;
  }
  /// The line's transfer is over. A fill's data is in its `dma_data`.
  void finish(CacheLine& line, bool ok);

  /// An operation leaves a cycle's work for each waiter that it made ready, and then one for a line
  /// of the victim buffer, which is kept, written back or dropped.
  [[nodiscard]] bool busy() const { return answering_ != nullptr || settling_ != nullptr; }
  struct Answer {
    LineHandle* waiter = nullptr;
    CacheLine* line = nullptr;
  };
  Answer follow_up();

  /// The line whose transfer may leave next, or null.
  CacheLine* next_transfer();

  sim::Probe<const CacheAccess&> on_access;

 private:
  void watch(CacheAccess::Kind kind, const CacheKey& key, const CacheLine* line) const;
  CacheLine& use(CacheLine* found, const CacheKey& key);
  void place(CacheLine& line);
  CacheLine*& way_of(const CacheLine& line) { return ways_[line.set * ways_in_set_ + line.way]; }
  void start_fill(CacheLine& line, const LineSource& source);
  void settle(CacheLine& line);

  CacheParams params_;
  std::uint32_t line_bytes_;
  std::uint32_t sets_;
  std::uint32_t ways_in_set_;
  sim::BufferPool& buffers_;
  LineIndex index_;
  Replacement replacement_;
  std::vector<CacheLine*> ways_;  // set by set; null where empty
  sim::Pool<CacheLine> lines_;    // made on first use, so that a large, empty cache costs little
  sim::Ring<CacheLine*> to_send_;
  std::uint32_t transfers_ = 0;  // queued or in flight
  std::uint32_t fills_ = 0;      // likewise
  std::uint32_t fills_in_flight_ = 0;
  std::uint64_t holds_ = 0;
  // Null once any set has changed. Until then, another hit on it needs no search and no promotion.
  CacheLine* latest_hit_ = nullptr;
  CacheLine* answering_ = nullptr;
  std::size_t answered_ = 0;
  CacheLine* settling_ = nullptr;

  sim::Counter hits_;
  sim::Counter misses_;
  sim::Counter merged_;
  sim::Counter victim_hits_;
  sim::Counter prefetches_;
  sim::Counter prefetches_dropped_;
  sim::Counter evictions_;
  sim::Counter writebacks_;
};

}  // namespace rnicsim
