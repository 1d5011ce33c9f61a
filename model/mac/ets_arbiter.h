// Strict priority and enhanced transmission selection (802.1Qaz) for one port. Plain C++.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "model/protocol/ethernet.h"

namespace rnicsim {

/// Priorities of weight 0 are strict: they go before all others, the highest first. The rest share
/// what is left in proportion to their weights, by start-time fair queueing: each has a lead, the
/// weighted bytes by which it is ahead, and the smallest lead goes next. An idle or paused priority
/// lends its share and saves nothing up.
class EtsArbiter {
 public:
  /// Each is at most kMostWeight. They need not add up to anything.
  using Weights = std::array<std::uint32_t, protocol::kPriorities>;
  static constexpr std::uint32_t kMostWeight = 100;

  /// What a byte adds to the lead, as hardware holds it in a 16-bit register; 0 if strict.
  static constexpr std::uint32_t cost_of(std::uint32_t weight) {
    return weight == 0 ? 0 : (0xFFFFU + weight / 2) / weight;
  }

  explicit EtsArbiter(const Weights& weights = {}) {
    for (unsigned priority = 0; priority < protocol::kPriorities; ++priority) {
      set_cost(priority, cost_of(weights[priority]));
    }
  }

  void set_cost(unsigned priority, std::uint32_t cost) {
    cost_[priority] = cost;
    shared_ = (shared_ & ~(1U << priority)) | (cost != 0 ? 1U << priority : 0);
  }
  /// A bit for each priority that is not strict.
  [[nodiscard]] unsigned shared() const { return shared_; }

  /// The next of the priorities in the mask `ready`, which is not empty. The higher wins a tie.
  [[nodiscard]] unsigned pick(unsigned ready) const {
    if (const unsigned strict = ready & ~shared_) return highest(strict);
    unsigned best = highest(ready);
    for (unsigned priority = best; priority-- > 0;) {
      if (((ready >> priority) & 1U) != 0 && lead_[priority] < lead_[best]) best = priority;
    }
    return best;
  }

  /// `priority` has started a frame that holds the wire for `bytes`, fewer than 65,536.
  void charge(unsigned priority, std::uint32_t bytes) {
    if (((shared_ >> priority) & 1U) == 0) return;
    const std::uint32_t passed = lead_[priority];
    for (std::uint32_t& lead : lead_) lead -= std::min(lead, passed);
    lead_[priority] = bytes * cost_[priority];
  }

 private:
  static unsigned highest(unsigned mask) { return 31U - std::countl_zero(mask); }

  unsigned shared_ = 0;
  Weights cost_{};
  Weights lead_{};
};

}  // namespace rnicsim
