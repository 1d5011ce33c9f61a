// What the two halves of a flow share.
#pragma once

#include <algorithm>
#include <cstdint>

#include "model/protocol/mtu_set.h"
#include "model/protocol/rc_rules.h"
#include "model/protocol/selective.h"
#include "traces/rules.h"

namespace rnicsim::traces {

/// A PSN further than this from all that a flow has used belongs to another connection.
inline constexpr int32_t kNearPsns = 4096;

/// A frame that is sound on its own. One of selective recovery has the opcode that it stands for.
struct Packet {
  const protocol::PacketHeaders& headers;
  const protocol::OpcodeTraits& opcode;
  uint64_t frame = 0;
  uint64_t nanoseconds = 0;
  uint64_t paused = 0;        ///< see PauseMeter::paused()
  protocol::Bytes payload{};  ///< as much as was recorded

  bool is(protocol::Operation operation) const { return opcode.operation == operation; }
  bool has_whole_payload() const { return payload.size() == headers.payload_length; }

  bool is_selective() const { return protocol::selective::is_marked(headers); }
  bool is_flagged(protocol::Operation operation, uint8_t flag) const {
    return protocol::selective::has_flag(headers, flag) && is(operation);
  }
  bool is_sack() const {
    return is_flagged(protocol::Operation::Acknowledge, protocol::selective::kSack);
  }
  bool is_trim_nak() const {
    return is_flagged(protocol::Operation::Acknowledge, protocol::selective::kTrimNotice);
  }
  bool is_part_of_read() const {
    return is_flagged(protocol::Operation::ReadRequest, protocol::selective::kPart);
  }

  protocol::AckKind ack_kind() const { return protocol::ack_kind(headers.syndrome); }
  bool is_nak() const { return ack_kind() != protocol::AckKind::Ack; }
  bool is_rnr_nak() const { return ack_kind() == protocol::AckKind::RnrNak; }
  bool is_sequence_nak() const {
    return headers.syndrome == nak_syndrome(protocol::NakCode::PsnSequenceError);
  }
  bool is_fatal_nak() const { return is_nak() && !is_rnr_nak() && !is_sequence_nak(); }
  /// The first PSN that a response does not acknowledge.
  protocol::Psn acknowledged_end() const { return is_nak() ? headers.psn : headers.psn + 1; }

  /// The path MTUs under which its payload has a legal size.
  protocol::MtuSet possible_mtus() const {
    return protocol::MtuSet().where(
        [this](uint32_t mtu) { return fits_mtu(opcode, headers.payload_length, mtu); });
  }
};

/// `path-mtu`, for a packet on a path that has one of `mtus`.
Verdict judge_size(const Packet& packet, protocol::MtuSet mtus);

/// What the summary says of the packets that go one way.
struct Tally {
  uint64_t packets = 0;
  uint64_t first_frame = 0;
  uint64_t last_frame = 0;
  uint64_t first_nanoseconds = 0;
  uint64_t last_nanoseconds = 0;
  uint64_t first_paused = 0;
  uint64_t last_paused = 0;
  uint64_t messages = 0;
  uint64_t payload_bytes = 0;
  uint64_t repeats = 0;
  uint64_t naks = 0;
  uint64_t rnr_naks = 0;
  uint64_t ecn_marks = 0;
  uint64_t cnps = 0;

  void count(const Packet& packet) {
    if (first_frame == 0) {
      first_frame = packet.frame;
      first_nanoseconds = packet.nanoseconds;
    }
    last_frame = packet.frame;
    first_nanoseconds = std::min(first_nanoseconds, packet.nanoseconds);
    last_nanoseconds = std::max(last_nanoseconds, packet.nanoseconds);
    if (packet.is(protocol::Operation::Cnp)) {
      ++cnps;
      return;
    }
    if (packets++ == 0) first_paused = packet.paused;
    last_paused = std::max(last_paused, packet.paused);
    if ((packet.headers.traffic_class & protocol::kEcnMask) == protocol::kEcnCongested) ++ecn_marks;
  }
};

/// A connection keeps its UDP source port, unless its NIC sprays packets over paths.
class SourcePort {
 public:
  uint16_t value() const { return value_; }
  bool betrays_new_connection(const Packet& packet) const {
    return seen_ && !varies_ && !packet.is_selective() && packet.headers.udp_source_port != value_;
  }
  void record(const Packet& packet) {
    varies_ = varies_ || betrays_new_connection(packet);
    value_ = packet.headers.udp_source_port;
    seen_ = true;
  }

 private:
  uint16_t value_ = 0;
  bool seen_ = false;
  bool varies_ = false;
};

}  // namespace rnicsim::traces
