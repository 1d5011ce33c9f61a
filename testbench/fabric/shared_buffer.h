// A switch's buffer: how it is divided, and what it admits. See docs/blocks/switch.md.
#pragma once

#include <cstdint>
#include <vector>

#include "model/sim/random.h"
#include "testbench/fabric/switch_params.h"
#include "testbench/fabric/topology.h"

namespace rnicsim::testbench {

/// The longest that a NIC takes to ask for a pause, or to obey one.
inline constexpr std::uint32_t kNicReactionNs = 200;

/// What may still arrive over `cable` once a buffer is due to pause its peer. `reaction_ns` is the
/// time that both ends together take to act.
std::uint64_t needed_headroom(const Cable& cable, std::uint32_t reaction_ns);

/// The sizes that follow for one switch from its settings and links.
struct BufferPlan {
  struct Port {
    std::uint64_t needed_headroom = 0;
    std::uint64_t headroom = 0;  ///< of each lossless priority
    std::uint64_t kmin = 0;
    std::uint64_t kmax = 0;
  };

  /// Throws sim::InputError, naming the keys, for a threshold that is larger than its buffer.
  BufferPlan(const SwitchParams& params, const Topology& topology, std::uint32_t node);

  std::uint64_t pool = SwitchParams::kAutoPoolBytes;
  std::vector<Port> ports;
};

/// What one lossless priority of one port has brought into the buffer.
struct IngressUse {
  std::uint64_t shared = 0;
  std::uint64_t headroom = 0;

  [[nodiscard]] std::uint64_t total() const { return shared + headroom; }
};

class SharedBuffer {
 public:
  enum class Place : std::uint8_t { kPool, kHeadroom, kNowhere };

  SharedBuffer(const SwitchParams& params, std::uint64_t pool, sim::Random random);

  Place admit_lossless(IngressUse& use, std::uint64_t headroom, std::uint32_t bytes);
  void release_lossless(IngressUse& use, std::uint32_t bytes);
  /// If the priority may resume, this moves what is left in its headroom to the pool.
  bool try_resume(IngressUse& use);
  /// Whether a priority that holds `bytes` may resume while all others hold `others` of the pool.
  [[nodiscard]] bool may_resume(std::uint64_t bytes, std::uint64_t others) const;

  /// For a queue that holds `queued` bytes.
  bool admit_lossy(std::uint64_t queued, std::uint32_t bytes);
  void release_lossy(std::uint32_t bytes) { used_ -= bytes; }

  /// Of the pool.
  [[nodiscard]] std::uint64_t used() const { return used_; }

 private:
  /// Fixed, or a multiple of the free pool.
  struct Threshold {
    Threshold(std::uint32_t fixed_bytes, double multiple);
    [[nodiscard]] std::uint64_t at(std::uint64_t free) const {
      return fixed != 0 ? fixed : free * alpha >> kAlphaBits;
    }

    static constexpr unsigned kAlphaBits = 16;
    std::uint64_t fixed;
    std::uint64_t alpha;
  };

  std::uint64_t pool_;
  std::uint64_t used_ = 0;
  Threshold pause_;
  Threshold drop_;
  std::uint64_t resume_offset_;
  sim::Random random_;
};

}  // namespace rnicsim::testbench
