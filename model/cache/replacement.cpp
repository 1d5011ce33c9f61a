#include "model/cache/replacement.h"

namespace rnicsim {

using Policy = CacheParams::Policy;

Replacement::Replacement(const CacheParams& params, sim::Random random)
    : policy_(params.policy),
      ways_(params.ways_in_set()),
      lists_(kFilled + (policy_ == Policy::kRrip ? kPredictions : 1)),
      random_(random),
      links_(std::size_t{params.sets()} * (ways_ + lists_)),
      rotations_(policy_ == Policy::kRrip ? params.sets() : 0),
      upper_half_(policy_ == Policy::kPlru ? params.entries : 0) {
  for (std::uint32_t at = 0; at < links_.size(); ++at) links_[at] = {at, at};
  for (std::uint32_t set = 0; set < params.sets(); ++set) {
    for (std::uint32_t way = 0; way < ways_; ++way) vacate(set, way);
  }
}

void Replacement::append(std::uint32_t list, std::uint32_t member) {
  const Link old = links_[member];
  links_[old.before].after = old.after;
  links_[old.after].before = old.before;
  const std::uint32_t last = links_[list].before;
  links_[member] = {last, list};
  links_[last].after = links_[list].before = member;
}

std::uint32_t Replacement::take(std::uint32_t set) {
  const std::uint32_t empty = head(set, kEmpty);
  const std::uint32_t way = is_empty(empty) ? victim(set) : links_[empty].after - node(set, 0);
  append(policy_ == Policy::kRrip ? predicting(set, kPredictions - 2) : head(set, kFilled),
         node(set, way));
  if (policy_ == Policy::kPlru) point_away(set, way);
  return way;
}

void Replacement::promote(std::uint32_t set, std::uint32_t way) {
  if (policy_ == Policy::kLru) append(head(set, kFilled), node(set, way));
  if (policy_ == Policy::kRrip) append(predicting(set, 0), node(set, way));
  if (policy_ == Policy::kPlru) point_away(set, way);
}

std::uint32_t Replacement::victim(std::uint32_t set) {
  if (policy_ == Policy::kRandom) return random_.below(ways_);
  if (policy_ == Policy::kPlru) return follow_tree(set);
  if (policy_ != Policy::kRrip) return links_[head(set, kFilled)].after - node(set, 0);
  while (is_empty(predicting(set, kPredictions - 1))) --rotations_[set];
  return links_[predicting(set, kPredictions - 1)].after - node(set, 0);
}

std::uint32_t Replacement::follow_tree(std::uint32_t set) const {
  std::uint32_t low = 0;
  for (std::uint32_t high = ways_; high - low > 1;) {
    const std::uint32_t split = (low + high) / 2;
    (upper_half_[set * ways_ + split] ? low : high) = split;
  }
  return low;
}

void Replacement::point_away(std::uint32_t set, std::uint32_t way) {
  for (std::uint32_t low = 0, high = ways_; high - low > 1;) {
    const std::uint32_t split = (low + high) / 2;
    upper_half_[set * ways_ + split] = way < split;
    (way < split ? high : low) = split;
  }
}

}  // namespace rnicsim
