#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "model/cache/cache_line.h"

namespace rnicsim {

/// Finds a line by its key in constant time, however many ways a set has.
class LineIndex {
 public:
  [[nodiscard]] CacheLine* find(const CacheKey& key) const {
    CacheLine* line = buckets_[bucket_of(key)];
    while (line != nullptr && line->key != key) line = line->next;
    return line;
  }
  void insert(CacheLine& line) {
    if (++size_ * 2 > buckets_.size()) grow();
    link(line);
  }
  void erase(CacheLine& line) {
    CacheLine** link = &buckets_[bucket_of(line.key)];
    while (*link != &line) link = &(*link)->next;
    *link = line.next;
    --size_;
  }

 private:
  [[nodiscard]] std::size_t bucket_of(const CacheKey& key) const {
    const std::uint64_t object = std::uint64_t{key.function} << 32U | key.index;
    const std::uint64_t mixed = object * 0x9E3779B97F4A7C15ULL + key.part * 0xBF58476D1CE4E5B9ULL +
                                key.generation * 0x94D049BB133111EBULL;
    return mixed >> shift_;
  }
  void link(CacheLine& line) { line.next = std::exchange(buckets_[bucket_of(line.key)], &line); }
  void grow() {
    const auto old = std::exchange(buckets_, std::vector<CacheLine*>(2 * buckets_.size()));
    --shift_;
    for (CacheLine* line : old) {
      while (line != nullptr) link(*std::exchange(line, line->next));
    }
  }

  std::vector<CacheLine*> buckets_ = std::vector<CacheLine*>(64);
  unsigned shift_ = 64 - 6;
  std::size_t size_ = 0;
};

}  // namespace rnicsim
