#pragma once

#include <cstdint>

#include "model/sim/params.h"

namespace rnicsim {

struct SchedulerParams {
  enum class Policy : std::uint8_t { kFifo, kCacheAware };

  Policy policy = Policy::kFifo;
  std::uint32_t window = 64;
  std::uint32_t skips = 16;

  void declare(sim::ParamSet& params) {
    params.choice(
        "nic.scheduler.policy", policy, {"fifo", "cache-aware"},
        "who is next within a priority: the first, or the first with its context on chip");
    params.integer("nic.scheduler.window", window, {1, 4096}, "QPs",
                   "how far down the line the cache-aware policy looks");
    params.integer("nic.scheduler.skips", skips, {0, 65535}, "turns",
                   "how often the cache-aware policy may pass over the first in line");
  }
};

}  // namespace rnicsim
