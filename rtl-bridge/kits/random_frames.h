// Constrained-random RoCE headers and frames, sound and unsound, for any kit.
#pragma once

#include <cstdint>
#include <vector>

#include "rtl-bridge/kits/frame_limits.h"

namespace rnicsim::rtl {

using Octets = std::vector<std::uint8_t>;

Octets random_bytes(sim::Random& random, std::uint32_t count);
inline bool one_in(sim::Random& random, std::uint32_t count) { return random.below(count) == 0; }

/// Frames start at the Ethernet header, and end with their ICRC unless they are spoilt.
class RandomFrames {
 public:
  /// Throws sim::InputError as FrameLimits does.
  explicit RandomFrames(const Limits& limits) : limits_(limits) {}

  [[nodiscard]] const FrameLimits& limits() const { return limits_; }

  /// Those of a good frame. Lengths gather where the payload or the frame ends near a beat's end.
  /// Fields that the frame does not carry hold junk.
  protocol::PacketHeaders headers(sim::Random& random) const;
  Octets good_frame(sim::Random& random) const;
  /// Of any kind that the limits allow; about half are good.
  Octets frame(sim::Random& random) const;

  /// Allowed headers that have a shorter payload or more zeros, the boldest first.
  [[nodiscard]] std::vector<protocol::PacketHeaders> simpler(
      const protocol::PacketHeaders& headers) const;
  [[nodiscard]] std::vector<Octets> simpler(const Octets& frame) const;

 private:
  std::uint32_t payload_length(sim::Random& random, std::uint32_t header_bytes) const;

  FrameLimits limits_;
};

/// A frame with these headers, spoilt in one of many ways. It may come out good all the same.
Octets spoilt_frame(protocol::PacketHeaders headers, std::uint32_t beat_bytes, sim::Random& random);

}  // namespace rnicsim::rtl
