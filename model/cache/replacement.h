#pragma once

#include <cstdint>
#include <vector>

#include "model/cache/cache_params.h"
#include "model/sim/random.h"

namespace rnicsim {

/// Which way of a set a new line takes. No operation looks at every way.
class Replacement {
 public:
  Replacement(const CacheParams& params, sim::Random random);

  /// An empty way if there is one, or else the policy's victim. It counts as filled from now on.
  std::uint32_t take(std::uint32_t set);
  void hit(std::uint32_t set, std::uint32_t way) {
    const bool newest = links_[node(set, way)].after == head(set, kFilled);
    if (policy_ != CacheParams::Policy::kLru || !newest) promote(set, way);
  }
  void vacate(std::uint32_t set, std::uint32_t way) { append(head(set, kEmpty), node(set, way)); }

 private:
  /// Each way is on one circular list of its set, oldest first: that of the empty ways, or that of
  /// the filled ones, of which RRIP has one for each of its four predictions.
  struct Link {
    std::uint32_t before = 0;
    std::uint32_t after = 0;
  };
  static constexpr std::uint32_t kEmpty = 0;
  static constexpr std::uint32_t kFilled = 1;
  static constexpr std::uint32_t kPredictions = 4;

  [[nodiscard]] std::uint32_t node(std::uint32_t set, std::uint32_t way) const {
    return set * (ways_ + lists_) + way;
  }
  [[nodiscard]] std::uint32_t head(std::uint32_t set, std::uint32_t list) const {
    return node(set, ways_ + list);
  }
  [[nodiscard]] std::uint32_t predicting(std::uint32_t set, std::uint32_t distance) const {
    return head(set, kFilled + (distance + rotations_[set]) % kPredictions);
  }
  [[nodiscard]] bool is_empty(std::uint32_t list) const { return links_[list].after == list; }
  void append(std::uint32_t list, std::uint32_t member);
  void promote(std::uint32_t set, std::uint32_t way);
  std::uint32_t victim(std::uint32_t set);
  [[nodiscard]] std::uint32_t follow_tree(std::uint32_t set) const;
  void point_away(std::uint32_t set, std::uint32_t way);

  CacheParams::Policy policy_;
  std::uint32_t ways_;
  std::uint32_t lists_;
  sim::Random random_;
  std::vector<Link> links_;
  std::vector<std::uint8_t> rotations_;  // RRIP ages a whole set by renaming its lists
  std::vector<bool> upper_half_;         // pseudo-LRU: a tree's node is at the way where it splits
};

}  // namespace rnicsim
