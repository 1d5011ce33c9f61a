#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "model/sim/time.h"

namespace rnicsim {

/// The rate limit of one function: a token bucket over wire bytes, kept as the time until which all
/// that was sent is paid for. A QP that finds it empty books the next kGrantBytes, so that QPs take
/// turns and none has to ask twice.
class Shaper {
 public:
  static constexpr std::uint32_t kGrantBytes = 4096;

  /// A rate of 0 is no limit. The bucket starts full.
  void set(std::uint32_t mbps, std::uint32_t burst_bytes) {
    mbps_ = mbps;
    burst_ = mbps == 0 ? 0 : cost(burst_bytes);
    paid_until_ = 0;
    grants_.clear();
  }
  [[nodiscard]] bool limits() const { return mbps_ != 0; }

  // Only while it limits.

  /// When the QP may start its next packet; 0 if at once.
  sim::Time earliest(std::uint32_t qpn, sim::Time now) {
    Grant& grant = grant_of(qpn);
    if (grant.bytes != 0) return grant.from;
    paid_until_ = std::max(paid_until_, now - std::min(now, burst_));
    if (paid_until_ <= now) return 0;
    grant = {paid_until_, kGrantBytes};
    paid_until_ += cost(kGrantBytes);
    return grant.from;
  }
  void charge(std::uint32_t qpn, std::uint32_t bytes) {
    Grant& grant = grant_of(qpn);
    const std::uint32_t booked = std::min(grant.bytes, bytes);
    grant.bytes -= booked;
    paid_until_ += cost(bytes - booked);
  }
  /// The QP gives back what it could have used and did not.
  void end_turn(std::uint32_t qpn, sim::Time now) {
    Grant& grant = grant_of(qpn);
    if (grant.from > now) return;
    paid_until_ -= cost(grant.bytes);
    grant.bytes = 0;
  }

 private:
  struct Grant {
    sim::Time from = 0;
    std::uint32_t bytes = 0;
  };

  [[nodiscard]] sim::Time cost(std::uint64_t bytes) const {
    return sim::ceil_div<std::uint64_t>(bytes * 8 * sim::kMicrosecond, mbps_);
  }
  Grant& grant_of(std::uint32_t qpn) {
    if (qpn >= grants_.size()) grants_.resize(std::size_t{qpn} + 1);
    return grants_[qpn];
  }

  std::uint32_t mbps_ = 0;
  sim::Time burst_ = 0;
  sim::Time paid_until_ = 0;
  std::vector<Grant> grants_;  // by QP
};

}  // namespace rnicsim
