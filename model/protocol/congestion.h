// What a NIC asks of congestion control: one event of one flow at a time, on state that the QP's
// context holds. Time is in ticks of the caller's clock and never runs backwards. Rates are in
// kb/s.
#pragma once

#include <array>
#include <cstdint>

namespace rnicsim::protocol {

struct FlowEvent {
  /// kMark is the receiver's: a packet came with Congestion Experienced. See also rnic_cc_kind.
  enum class Kind : uint8_t { kSend, kCnp, kMark, kAck, kLoss, kTrim, kTimeout };

  Kind kind = Kind::kSend;
  bool ecn = false;    ///< an ACK echoes a mark; a mark is one that an ACK can echo
  uint32_t bytes = 0;  ///< on the wire: sent, or acknowledged
  uint32_t in_flight = 0;
  uint32_t mtu = 0;
  uint64_t rtt = 0;  ///< 0 if it is not known
  uint64_t now = 0;
};

/// All zero is a new flow. Every controller's layout starts with the fields of FlowHead.
using FlowState = std::array<uint64_t, 8>;

struct FlowHead {
  uint32_t rate = 0;           ///< 0 while the rate limiter leaves the flow alone
  uint32_t send_fraction = 0;  ///< of a tick
  uint64_t send_at = 0;        ///< when the next packet is due; 0 if there is no schedule
  uint64_t notify_at = 0;      ///< as a receiver: no CNP before this
};

struct FlowResult {
  bool acted = false;  ///< a mark draws a CNP, a CNP counts, a packet is paced
  uint32_t steps = 0;  ///< of arithmetic, which hardware does one a cycle
};

class CongestionController {
 public:
  virtual ~CongestionController() = default;
  virtual FlowResult handle(const FlowEvent& event, FlowState& state) const = 0;
};

/// The notification point. True if a mark draws a CNP.
constexpr bool notify(uint64_t& notify_at, uint64_t now, uint64_t interval) {
  if (now < notify_at) return false;
  notify_at = now + interval;
  return true;
}

/// The rate limiter.
struct Pacer {
  static constexpr unsigned kFractionBits = 20;

  static constexpr uint64_t byte_time_at(uint64_t ticks_per_second) {
    return ((ticks_per_second * 8 << kFractionBits) + 999) / 1000;
  }

  /// Makes the packet after this one due. `flow` has the schedule's fields of FlowHead.
  template <class Flow>
  constexpr void schedule(Flow& flow, uint32_t rate, uint64_t now, uint32_t wire_bytes) const {
    if (flow.send_at == 0 || now > flow.send_at + catch_up) {
      flow.send_at = now;
      flow.send_fraction = 0;
    }
    // Rounded up, or a packet that is due exactly on a tick would be due a whole tick early.
    const auto gap = (__uint128_t{wire_bytes} * byte_time + rate - 1) / rate + flow.send_fraction;
    flow.send_at += static_cast<uint64_t>(gap >> kFractionBits);
    flow.send_fraction = static_cast<uint32_t>(gap % (1U << kFractionBits));
  }

  uint64_t byte_time = 0;  ///< the ticks that a byte takes at 1 kb/s, with kFractionBits
  uint64_t catch_up = 0;   ///< a packet no later than this keeps the flow's schedule
};

}  // namespace rnicsim::protocol
