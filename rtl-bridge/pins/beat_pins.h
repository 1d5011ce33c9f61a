#pragma once

#include <cstdint>
#include <span>

#include "rtl-bridge/pins/failure.h"
#include "rtl-bridge/pins/hold_check.h"
#include "rtl-bridge/pins/pin.h"

namespace rnicsim::rtl {

/// What one beat of a packet stream carries, in any of the conventions that a binding allows.
class BeatPins {
 public:
  static constexpr std::uint32_t kMostLanes = 128;

  /// Throws InputError.
  BeatPins(PinBank& bank, const InterfaceBinding& binding, SignalKind direction);

  [[nodiscard]] std::uint32_t lanes() const { return lanes_; }
  void add_to(HoldCheck& check) const;

  /// Unused lanes get junk, so that RTL which reads them is found out.
  void show(std::span<const std::uint8_t> bytes, bool first, bool last, bool bad) const;

  [[nodiscard]] bool last() const { return last_.high(); }
  [[nodiscard]] bool bad() const { return bad_ && bad_.high(); }
  /// How many bytes the beat has. Throws RtlFailure if it is malformed.
  [[nodiscard]] std::uint32_t checked_bytes(const Place& place, sim::Cycle cycle, bool first) const;
  /// Copies the first `bytes` of them.
  void read(std::uint8_t* into, std::uint32_t bytes) const;

 private:
  using Lanes = __uint128_t;

  [[nodiscard]] Lanes keep_for(std::uint32_t bytes) const;
  [[nodiscard]] std::uint32_t kept_bytes(const Place& place, sim::Cycle cycle) const;
  [[nodiscard]] std::uint32_t counted_bytes(const Place& place, sim::Cycle cycle) const;

  Pin data_;
  std::uint32_t lanes_;
  bool high_first_;
  Pin keep_;  // up to 64 lanes
  Pin upper_keep_;
  Pin count_;
  Pin empty_;
  Pin first_;
  Pin last_;
  Pin bad_;
};

}  // namespace rnicsim::rtl
