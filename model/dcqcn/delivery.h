// What the NIC measures for algorithms that work from ACKs: bytes in flight, round trips and marks.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "model/protocol/rc_rules.h"
#include "model/registers/contexts.h"
#include "model/sim/time.h"

namespace rnicsim {

/// The last word of rnic_qp_context::congestion. The requester keeps no record of each packet, so
/// bytes are PSNs times the mean size of the packets in flight.
class Delivery {
 public:
  explicit Delivery(rnic_qp_context& qp) : qp_(qp), word_(qp.congestion[8]) {}

  /// Before the requester's next PSN moves on.
  void note_request(std::uint32_t wire_bytes) {
    const std::uint64_t before = packets();
    const std::uint64_t size = std::uint64_t{wire_bytes} << kFractionBits;
    word_ = (word_ & kMarked) | (mean() * before + size) / (before + 1);
  }
  [[nodiscard]] std::uint32_t bytes_of(std::uint32_t psns) const {
    return static_cast<std::uint32_t>(
        std::min<std::uint64_t>(mean() * psns >> kFractionBits, UINT32_MAX - 1));
  }
  [[nodiscard]] std::uint32_t in_flight() const { return bytes_of(packets()); }

  /// Moves on by one for each packet that is known to have arrived, in order or not.
  [[nodiscard]] protocol::Psn arrived_end() const {
    const rnic_requester_state& state = qp_.requester;
    return protocol::Psn(state.unacked_psn) + state.delivered_ahead + state.arrived_ahead;
  }

  /// The responder's part: whether a request was marked since the last ACK.
  void note_mark() { word_ |= kMarked; }
  bool take_mark() {
    const bool marked = (word_ & kMarked) != 0;
    word_ &= ~kMarked;
    return marked;
  }

 private:
  static constexpr unsigned kFractionBits = 16;
  static constexpr std::uint64_t kMarked = std::uint64_t{1} << 63U;

  [[nodiscard]] std::uint64_t mean() const { return word_ & ~kMarked; }
  /// What selective recovery knows to have arrived, or to be lost, has left the network.
  [[nodiscard]] std::uint32_t packets() const {
    const rnic_requester_state& state = qp_.requester;
    const std::uint32_t sent =
        psns_between(protocol::Psn(state.unacked_psn), protocol::Psn(state.next_psn));
    return sent - std::min(sent, state.delivered_ahead + state.arrived_ahead + state.lost_ahead);
  }

  const rnic_qp_context& qp_;
  std::uint64_t& word_;
};

/// When requests left, in a direct-mapped table that all QPs share.
class DepartureTimes {
 public:
  struct Packet {
    std::uint32_t qpn = 0;
    std::uint32_t generation = 0;
    std::uint32_t psn = UINT32_MAX;

    bool operator==(const Packet&) const = default;
  };

  /// `entries` is a power of two.
  explicit DepartureTimes(std::uint32_t entries) : entries_(entries) {}

  void note(const Packet& packet, sim::Cycle now) {
    Entry& entry = entry_of(packet);
    // The ACK of a packet that was sent twice could be of either.
    entry = {packet, entry.packet == packet ? sim::kNever : now};
  }
  /// Zero if the packet was sent twice, or another has taken its place.
  sim::Cycle take_round_trip(const Packet& packet, sim::Cycle now) {
    Entry& entry = entry_of(packet);
    if (entry.packet != packet) return 0;
    entry.packet = {};
    return entry.left == sim::kNever ? 0 : now - entry.left;
  }

 private:
  struct Entry {
    Packet packet;
    sim::Cycle left = 0;
  };

  Entry& entry_of(const Packet& packet) {
    // The golden ratio spreads the QPs' runs of PSNs evenly.
    const std::uint64_t start = std::uint64_t{packet.qpn * 0x9E3779B9U} * entries_.size() >> 32U;
    return entries_[(start + packet.psn) & (entries_.size() - 1)];
  }

  std::vector<Entry> entries_;
};

}  // namespace rnicsim
