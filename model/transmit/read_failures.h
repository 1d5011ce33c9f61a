#pragma once

#include <cstdint>
#include <map>
#include <tuple>

#include "model/protocol/headers.h"
#include "model/protocol/selective.h"

namespace rnicsim {

/// The RC packets whose payload could not be read. Their QPs are bound for ERROR, and meanwhile
/// nothing that is queued behind them may leave: it would skip a PSN, or acknowledge a READ that
/// was never answered. A QP is known by its generation and its packets' destination.
class ReadFailures {
 public:
  void note(std::uint32_t generation, const protocol::PacketHeaders& packet) {
    if (protocol::transport_of(protocol::selective::meaning_of(packet)) != protocol::Transport::Rc)
      return;
    first_[key_of(generation, packet)] = packet.psn;
  }
  /// The QP's requester goes on after all: the packet was a repeat of one since acknowledged.
  void pardon(std::uint32_t generation, std::uint32_t destination_qp) {
    first_.erase({generation, destination_qp, true});
  }
  void clear() { first_.clear(); }

  [[nodiscard]] bool empty() const { return first_.empty(); }
  /// The NAK that reports a failed response has that response's PSN, and may leave.
  [[nodiscard]] bool hold_back(std::uint32_t generation,
                               const protocol::PacketHeaders& packet) const {
    const auto failed = first_.find(key_of(generation, packet));
    return failed != first_.end() && packet.opcode != protocol::Opcode::Cnp &&
           packet.psn.distance_from(failed->second) > 0;
  }

 private:
  using Key = std::tuple<std::uint32_t, std::uint32_t, bool>;

  static Key key_of(std::uint32_t generation, const protocol::PacketHeaders& packet) {
    return {generation, packet.destination_qp, protocol::traits(packet.opcode).request};
  }

  std::map<Key, protocol::Psn> first_;
};

}  // namespace rnicsim
