#include "testbench/analysis/miss_curves.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <queue>
#include <set>
#include <utility>

namespace rnicsim::analysis {
namespace {

constexpr std::uint32_t kNone = std::numeric_limits<std::uint32_t>::max();

/// Mattson's stack: a line at depth d is in every LRU cache of d lines or more. Each place in it is
/// the time of a use, counted in a Fenwick tree. An invalidation leaves a hole, which takes the
/// place of an eviction in every cache large enough to have it.
class LruStack {
 public:
  LruStack(std::size_t events, std::uint32_t lines) : tree_(events + 1), used_at_(lines, kNone) {}

  /// Returns the line's depth, or kNone, and moves it to the top.
  std::uint32_t use(std::uint32_t line, std::uint32_t time) {
    const std::uint32_t before = std::exchange(used_at_[line], time);
    const std::uint32_t depth = before == kNone ? kNone : places_ - places_before(before);
    if (!holes_.empty() && (before == kNone || holes_.top() > before)) {
      add(holes_.top(), -1);
      holes_.pop();
      if (before != kNone) holes_.push(before);
    } else if (before != kNone) {
      add(before, -1);
    }
    add(time, 1);
    return depth;
  }
  void forget(std::uint32_t line) {
    if (used_at_[line] != kNone) holes_.push(std::exchange(used_at_[line], kNone));
  }

 private:
  void add(std::uint32_t time, int change) {
    places_ += change;
    for (std::size_t at = time + 1; at < tree_.size(); at += at & -at) tree_[at] += change;
  }
  [[nodiscard]] std::uint32_t places_before(std::uint32_t time) const {
    std::uint32_t sum = 0;
    for (; time != 0; time &= time - 1) sum += tree_[time];
    return sum;
  }

  std::vector<std::uint32_t> tree_;
  std::vector<std::uint32_t> used_at_;
  std::priority_queue<std::uint32_t> holes_;
  std::uint32_t places_ = 0;
};

MissCurves study_lru(const std::vector<LineEvent>& log, std::uint32_t lines,
                     std::uint32_t entries) {
  MissCurves curves;
  LruStack stack(log.size(), lines);
  std::vector<std::uint32_t> at_depth(2);
  std::uint64_t misses = 0;  // of a cache of no lines
  for (std::uint32_t time = 0; time < log.size(); ++time) {
    const LineEvent event = log[time];
    if (event.kind == LineEvent::Kind::kForget) {
      stack.forget(event.line);
      continue;
    }
    const std::uint32_t depth = stack.use(event.line, time);
    if (!event.counts()) continue;
    ++misses;
    if (event.kind == LineEvent::Kind::kMiss) {
      ++(depth == kNone ? curves.cold : depth > entries ? curves.capacity : curves.conflict);
    }
    if (depth == kNone) continue;
    if (depth >= at_depth.size()) at_depth.resize(depth + 1);
    ++at_depth[depth];
  }
  for (std::size_t size = 1; size < at_depth.size(); ++size) {
    misses -= at_depth[size];
    if (size == 1 || at_depth[size] != 0) curves.lru.push_back({size, misses});
  }
  return curves;
}

/// For each event, the line's next one if keeping the line until then saves a miss.
std::vector<std::uint32_t> next_uses(const std::vector<LineEvent>& log, std::uint32_t lines) {
  std::vector<std::uint32_t> next(log.size());
  std::vector<std::uint32_t> wanted_at(lines, kNone);
  for (auto time = static_cast<std::uint32_t>(log.size()); time-- != 0;) {
    next[time] = std::exchange(wanted_at[log[time].line], log[time].counts() ? time : kNone);
  }
  return next;
}

/// Belady's rule: evict the line whose next use is furthest away.
std::uint64_t optimal_misses(const std::vector<LineEvent>& log,
                             const std::vector<std::uint32_t>& next, std::uint64_t entries) {
  std::vector<bool> kept_for(log.size());
  std::priority_queue<std::uint32_t> uses;  // past ones stay, below all that are to come
  std::uint64_t kept = 0;
  std::uint64_t misses = 0;
  for (std::size_t time = 0; time < log.size(); ++time) {
    if (log[time].kind == LineEvent::Kind::kForget) continue;
    if (kept_for[time]) {
      --kept;
    } else if (log[time].counts()) {
      ++misses;
    }
    if (kept == entries) {
      kept_for[uses.top()] = false;
      uses.pop();
      --kept;
    }
    if (next[time] == kNone) continue;
    kept_for[next[time]] = true;
    uses.push(next[time]);
    ++kept;
  }
  return misses;
}

std::uint64_t step_at(const std::vector<MissCount>& curve, std::uint64_t entries) {
  return std::prev(std::ranges::upper_bound(curve, entries, {}, &MissCount::entries))->misses;
}

}  // namespace

std::uint64_t MissCurves::lru_at(std::uint64_t entries) const { return step_at(lru, entries); }
std::uint64_t MissCurves::optimum_at(std::uint64_t entries) const {
  return step_at(optimum, entries);
}

MissCurves miss_curves(const std::vector<LineEvent>& log, std::uint32_t lines,
                       std::uint32_t entries) {
  MissCurves curves = study_lru(log, lines, entries);
  const std::vector<std::uint32_t> next = next_uses(log, lines);
  const MissCount enough = curves.lru.back();
  std::set<std::uint64_t> sizes{entries};
  for (std::uint64_t size = 1; size < 2 * enough.entries; size *= 2) sizes.insert(size);
  std::uint64_t misses = std::numeric_limits<std::uint64_t>::max();
  for (const std::uint64_t size : sizes) {
    if (misses != enough.misses) misses = optimal_misses(log, next, size);
    curves.optimum.push_back({size, misses});
  }
  return curves;
}

}  // namespace rnicsim::analysis
