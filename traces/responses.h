#pragma once

#include <bitset>
#include <optional>
#include <vector>

#include "traces/packet.h"

namespace rnicsim::traces {

/// The ACKs, NAKs, READ responses and atomic responses of one connection to one QP, and the rules
/// that need no sight of the requests. judge() changes nothing.
class Responses {
 public:
  /// `exact`: no frame is missing, repeated or out of order.
  Verdict judge(const Packet& packet, bool exact) const;
  void record(const Packet& packet, bool exact);
  /// A SACK or the NAK of a trimmed packet. Neither has an MSN.
  void record_selective_ack(const Packet& packet);
  /// Forgets the atomics' values, if the same PSNs may now belong to a new connection.
  void forget_atomics() { atomics_.clear(); }

  bool started() const { return started_; }
  /// The rest need started().
  protocol::Psn first() const { return first_; }
  /// The first PSN that no response has acknowledged.
  protocol::Psn acknowledged() const { return acknowledged_; }
  /// Whether the last word is a NAK of acknowledged().
  bool ends_in_nak() const { return ends_in_nak_; }
  bool has_lower_msn(const Packet& packet) const;
  protocol::MtuSet mtus() const { return mtus_; }

  Tally tally;
  SourcePort port;

 private:
  struct Mark {
    protocol::Psn psn;
    uint64_t value = 0;
    uint64_t frame = 0;  ///< 0 if there is no mark
  };
  static constexpr size_t kAtomicsKept = 64;
  static constexpr int32_t kPsnsKept = 1024;

  Verdict judge_msn(const Packet& packet, bool exact) const;
  Verdict judge_nak(const Packet& packet) const;
  const Mark* find_atomic(protocol::Psn psn) const;
  void advance(protocol::Psn end);
  void count_data(const Packet& packet);

  bool started_ = false;
  bool ends_in_nak_ = false;
  protocol::Psn first_;
  protocol::Psn acknowledged_;
  protocol::MtuSet mtus_;
  Mark msn_;            ///< at the end of what that response acknowledged
  Mark plain_msn_;      ///< the same, of Acknowledge packets only
  Mark sequence_nak_;   ///< unless an RNR NAK has come since
  Mark last_response_;  ///< the end of the latest READ
  std::vector<Mark> atomics_;
  std::bitset<kPsnsKept> seen_;  ///< responses with data, by PSN, behind acknowledged_
};

}  // namespace rnicsim::traces
