#pragma once

#include <array>
#include <optional>

#include "traces/request_history.h"
#include "traces/rnr_watch.h"

namespace rnicsim::traces {

class Responses;

/// The request packets of one RC or UC connection to one QP, and the rules for them. judge()
/// changes nothing, so that a packet which does not fit can be given to a new connection instead.
class Requests {
 public:
  /// What is known beyond the requests themselves.
  struct View {
    bool exact = false;                    ///< no frame is missing, repeated or out of order
    const Responses* responses = nullptr;  ///< null if none are paired with these requests
    bool unanswered = false;               ///< there are certainly no responses yet
  };

  explicit Requests(bool reliable) : reliable_(reliable) {}

  Verdict judge(const Packet& packet, const View& view) const;
  void record(const Packet& packet, const View& view);

  /// The rules that hold a response against its request. Those of `responses` alone are its own.
  Verdict judge_response(const Packet& packet, const Responses& responses, bool exact) const;
  void record_response(const Packet& packet);
  /// A SACK or the NAK of a trimmed packet, where no request is missing.
  Verdict judge_selective_ack(const Packet& packet) const;

  /// From the connection manager. Stacks differ in whose first PSN each side announces.
  void announce(std::array<protocol::Psn, 2> first_psns) { announced_ = first_psns; }
  void set_ack_timeout(uint64_t nanoseconds) { rnr_.set_ack_timeout(nanoseconds); }
  /// Frees what only later packets would need.
  void close() { history_.keep_only_newest(); }

  bool started() const { return !history_.empty(); }
  /// The rest need started().
  Position locate(protocol::Psn psn) const { return end_ + psn.distance_from(psn_at(end_)); }
  Position first() const { return first_; }
  /// After the newest PSN; the least that it can be, if that depends on an unknown MTU.
  Position end() const { return end_; }
  /// Whether `psn` is no more than `slack` outside the PSNs used so far.
  bool covers(protocol::Psn psn, int32_t slack = 0) const;
  /// Whether `psn` comes right after the packet recorded last.
  bool continues(protocol::Psn psn) const;

  protocol::MtuSet mtus(const Responses* responses) const;
  uint64_t missing_psns() const { return missing_ > 0 ? static_cast<uint64_t>(missing_) : 0; }

  Tally tally;
  SourcePort port;

 private:
  Request describe(const Packet& packet) const;
  Verdict judge_start(const Packet& packet) const;
  Verdict judge_resend(const Request& original, const Packet& packet, const View& view) const;
  Verdict judge_write(const Packet& packet, Position position) const;
  Verdict judge_order(const Request& request, const View& view, bool selective) const;
  Verdict judge_part(const Packet& packet, const View& view) const;
  Verdict judge_placement(const Packet& packet, const Request& request) const;
  Verdict judge_read_response(const Packet& packet, const Request& read, protocol::MtuSet mtus,
                              bool exact) const;
  Verdict judge_nak(const Packet& packet, protocol::MtuSet mtus) const;
  void count_new(const Request& request, protocol::MtuSet mtus);

  bool reliable_;
  RequestHistory history_;
  Request last_;   ///< in the order of the capture
  Request write_;  ///< the newest WRITE First
  Position first_ = 0;
  Position end_ = 0;
  int64_t missing_ = 0;
  protocol::MtuSet mtus_;
  std::optional<std::array<protocol::Psn, 2>> announced_;
  RnrWatch rnr_;
};

}  // namespace rnicsim::traces
