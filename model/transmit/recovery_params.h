#pragma once

#include <cstdint>

#include "model/sim/params.h"

namespace rnicsim {

/// How RC recovers from loss, and over how many paths it sends. See docs/multipath.md.
struct RecoveryParams {
  enum class Kind : std::uint8_t { kGoBackN, kSelective };

  Kind kind = Kind::kGoBackN;
  std::uint32_t spray_paths = 1;
  std::uint32_t window_packets = 1024;
  std::uint32_t reorder_ns = 0;  ///< 0 follows spray_paths
  std::uint32_t probe_ns = 100'000;
  std::uint32_t trackers = 256;
  std::uint32_t held_requests = 4096;

  [[nodiscard]] bool selective() const { return kind == Kind::kSelective; }
  /// Paths that ports pick blindly differ far more in their queues than adaptive routing's do.
  [[nodiscard]] std::uint32_t patience_ns() const {
    if (reorder_ns != 0) return reorder_ns;
    return spray_paths > 1 ? 100'000 : 10'000;
  }
  void declare(sim::ParamSet& params);
};

}  // namespace rnicsim
