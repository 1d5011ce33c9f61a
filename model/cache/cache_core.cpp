#include "model/cache/cache_core.h"

#include <algorithm>
#include <cstring>

namespace rnicsim {

using Transfer = CacheLine::Transfer;
using Kind = CacheAccess::Kind;
using Outcome = CacheAccess::Outcome;

CacheCore::CacheCore(sim::Block& owner, const CacheParams& params, std::uint32_t line_bytes)
    : params_(params),
      line_bytes_(line_bytes),
      sets_(params.sets()),
      ways_in_set_(params.ways_in_set()),
      buffers_(owner.buffers()),
      replacement_(params, owner.random()),
      ways_(params.entries),
      hits_(owner, "hits", "lookups that found their line ready"),
      misses_(owner, "misses", "lookups that started a read of host memory"),
      merged_(owner, "merged_misses", "lookups that joined a read already under way"),
      victim_hits_(owner, "victim_hits", "hits on a line that was on its way out"),
      prefetches_(owner, "prefetches", "reads started ahead of a lookup"),
      prefetches_dropped_(owner, "prefetches_dropped", "prefetches that found the queue half full"),
      evictions_(owner, "evictions", "lines pushed out to make room"),
      writebacks_(owner, "writebacks", "dirty lines written to host memory") {}

inline void CacheCore::watch(Kind kind, const CacheKey& key, const CacheLine* line) const {
  if (!on_access.has_listeners()) return;
  Outcome outcome = line != nullptr && line->loaded ? Outcome::kHit : Outcome::kMiss;
  if (line != nullptr && line->transfer == Transfer::kFill) outcome = Outcome::kMerged;
  on_access({kind, outcome, line != nullptr && line->in_set, key});
}

void CacheCore::place(CacheLine& line) {
  line.way = replacement_.take(line.set);
  line.in_set = true;
  if (CacheLine* victim = std::exchange(way_of(line), &line)) {
    ++evictions_;
    victim->in_set = false;
    settling_ = victim;
  }
}

CacheLine& CacheCore::use(CacheLine* found, const CacheKey& key) {
  latest_hit_ = nullptr;
  if (found != nullptr) {
    found->in_set ? replacement_.hit(found->set, found->way) : place(*found);
    return *found;
  }
  CacheLine& line = lines_.get();
  line.words.resize(sim::ceil_div(line_bytes_, 8U));
  line.key = key;
  line.stale = line.loaded = line.dirty = false;
  // Neighbouring objects, and neighbouring parts of one object, fall in neighbouring sets. The
  // multiplier keeps the parts of different objects from marching through the sets in step.
  const std::uint32_t spread = key.part == 0 ? key.index : key.index * 0x9E3779B1U + key.part;
  line.set = (spread + key.function) % sets_;
  index_.insert(line);
  place(line);
  return line;
}

CacheLine& CacheCore::look_up(const CacheKey& key, const LineSource& source) {
  CacheLine* found = index_.find(key);
  watch(Kind::kLookup, key, found);
  const bool is_victim = found != nullptr && !found->in_set;
  CacheLine& line = use(found, key);
  if (line.transfer == Transfer::kFill) {
    ++merged_;
  } else if (line.loaded) {
    ++hits_;
    if (is_victim) ++victim_hits_;
  } else {
    ++misses_;
    start_fill(line, source);
  }
  return line;
}

void CacheCore::prefetch(const CacheKey& key, const LineSource& source) {
  const CacheLine* found = index_.find(key);
  if (found == nullptr && transfers_ >= params_.transfers() / 2) {
    ++prefetches_dropped_;
    return on_access({Kind::kPrefetch, Outcome::kDropped, false, key});
  }
  watch(Kind::kPrefetch, key, found);
  if (found != nullptr) return;
  ++prefetches_;
  start_fill(use(nullptr, key), source);
}

CacheLine& CacheCore::install(const CacheKey& key, const LineSource& source) {
  CacheLine* found = index_.find(key);
  watch(Kind::kInstall, key, found);
  CacheLine& line = use(found, key);
  if (found == nullptr) line.source = source;
  line.loaded = true;
  return line;
}

void CacheCore::invalidate(const CacheKey& key) {
  CacheLine* line = index_.find(key);
  watch(Kind::kInvalidate, key, line);
  if (line == nullptr) return;
  latest_hit_ = nullptr;
  line->stale = true;
  index_.erase(*line);
  if (!std::exchange(line->in_set, false)) return;
  way_of(*line) = nullptr;
  replacement_.vacate(line->set, line->way);
  settling_ = line;
}

void CacheCore::start_fill(CacheLine& line, const LineSource& source) {
  line.transfer = Transfer::kFill;
  line.source = source;
  line.dma_data = buffers_.slice(source.bytes);
  to_send_.push(&line);
  ++transfers_;
  ++fills_;
}

void CacheCore::settle(CacheLine& line) {
  if (line.users != 0 || line.transfer != Transfer::kNone) return;
  if (std::exchange(line.dirty, false) && line.loaded && !line.stale) {
    ++writebacks_;
    line.transfer = Transfer::kWriteback;
    line.dma_data = buffers_.slice(line.source.bytes);
    std::memcpy(line.dma_data.data(), line.data(), line.source.bytes);
    to_send_.push(&line);
    ++transfers_;
    return;
  }
  if (!line.stale) index_.erase(line);
  lines_.put(line);
}

void CacheCore::finish(CacheLine& line, bool ok) {
  if (line.transfer == Transfer::kFill) {
    --fills_;
    --fills_in_flight_;
    if (!line.waiters.empty()) answering_ = &line;
  }
  if (!line.loaded) {
    line.loaded = ok;
    line.dirty = false;
    if (ok) {
      std::memcpy(line.data(), line.dma_data.data(), line.dma_data.length);
    } else {
      std::fill(line.words.begin(), line.words.end(), 0);
    }
  }
  --transfers_;
  line.dma_data = {};
  line.transfer = Transfer::kNone;
  if (!line.in_set) settling_ = &line;
}

CacheCore::Answer CacheCore::follow_up() {
  if (answering_ == nullptr) {
    settle(*std::exchange(settling_, nullptr));
    return {};
  }
  const Answer answer{answering_->waiters[answered_], answering_};
  if (++answered_ == answering_->waiters.size()) {
    std::exchange(answering_, nullptr)->waiters.clear();
    answered_ = 0;
  }
  return answer;
}

CacheLine* CacheCore::next_transfer() {
  if (to_send_.empty()) return nullptr;
  if (to_send_.front()->transfer == Transfer::kFill) {
    if (fills_in_flight_ == params_.misses) return nullptr;
    ++fills_in_flight_;
  }
  return to_send_.pop();
}

}  // namespace rnicsim
