// Judges the responses and the receive completions of an RC responder.
#include <fmt/core.h>

#include <algorithm>

#include "model/protocol/rc_rules.h"
#include "model/protocol/rc_segments.h"
#include "rtl-bridge/scoreboard/reliable_responder.h"

namespace rnicsim::scoreboard {

using protocol::AckKind;
using protocol::CqeSyndrome;
using protocol::NakCode;
using protocol::Operation;
using protocol::PacketHeaders;

std::string ReliableResponder::psn_at(Position position) const {
  return hex((qp_.config.receive_psn + static_cast<std::uint32_t>(position)).value());
}

void ReliableResponder::judge_response(const Packet& packet) {
  const PacketHeaders& headers = packet.headers;
  const Position position = position_of(headers.psn, qp_.config.receive_psn, acknowledged_);
  PacketHeaders expected = qp_.addressed(qp_.config.peer, headers);
  duplicate_unanswered_ = false;
  if (packet.traits().operation != Operation::Acknowledge) {
    Executed* step = holder_of(position);
    if (step == nullptr || step->landing) {
      return qp_.verdict.fail("bth.psn", "that of a READ or an atomic", psn_at(position));
    }
    judge_answer(*step, position, packet, expected);
  } else if (protocol::ack_kind(headers.syndrome) == AckKind::Ack) {
    judge_ack(position, headers);
  } else {
    judge_nak(position, headers);
  }
  qp_.compare(expected, headers);
}

/// The design may count messages up to the present, but none too few for what it acknowledges.
void ReliableResponder::judge_msn(Position before, std::uint32_t msn, std::uint32_t slack) {
  const Executed* step = holder_of(before - 1);
  const std::uint32_t least = step == nullptr ? 0 : step->msn - slack;
  if (((msn - least) & protocol::kMask24) <= msn_ - least) return;
  qp_.verdict.fail(
      "aeth.msn",
      fmt::format("{:#x} to {:#x}", least & protocol::kMask24, msn_ & protocol::kMask24), hex(msn));
}

void ReliableResponder::acknowledge_up_to(Position end) {
  if (!unanswered_.empty()) {
    const Position waiting = holder_of(unanswered_.front())->answered;
    if (waiting < end) {
      return qp_.verdict.fail("response_order",
                              "the response with PSN " + psn_at(waiting) + " first",
                              "one that passes it");
    }
  }
  acknowledged_ = std::max(acknowledged_, end);
  certain_ = std::max(certain_, end);
}

void ReliableResponder::judge_ack(Position position, const PacketHeaders& headers) {
  if (position >= possible_ || position < -1) {
    return qp_.verdict.fail("bth.psn", "at most " + psn_at(possible_ - 1), psn_at(position));
  }
  acknowledge_up_to(position + 1);
  judge_msn(position + 1, headers.msn);
  const Executed* step = holder_of(position);
  const std::uint64_t free = qp_.receives_posted() - (step == nullptr ? 0 : step->receives_used);
  const std::uint8_t code = protocol::syndrome_code(headers.syndrome);
  if (code != protocol::kNoCreditInformation && protocol::kCredits[code] > free) {
    qp_.verdict.fail("aeth.credits", fmt::format("at most {}", free),
                     std::to_string(protocol::kCredits[code]));
  }
}

void ReliableResponder::judge_nak(Position position, const PacketHeaders& headers) {
  if (position > possible_ || position < acknowledged_) {
    return qp_.verdict.fail("bth.psn", psn_at(acknowledged_) + " to " + psn_at(possible_),
                            psn_at(position));
  }
  const AckKind kind = protocol::ack_kind(headers.syndrome);
  const auto code = static_cast<NakCode>(protocol::syndrome_code(headers.syndrome));
  last_nak_ = position;
  judge_msn(position, headers.msn, 1);
  if (kind == AckKind::RnrNak) {
    // The request may also have been refused, or have come to a stop, for want of a receive.
    const Executed* step = holder_of(position);
    const auto waiting = ahead_.find(position);
    const bool lacked = step != nullptr ? step->came_before_receive
                                        : waiting != ahead_.end() &&
                                              waiting->second.receives_posted <= receives_used_;
    if (!lacked) qp_.verdict.fail("rnr_nak", "none, as no receive was lacking", "one");
  } else if (kind == AckKind::Nak && code == NakCode::PsnSequenceError) {
    if (gaps_ == 0 || past_gap_ <= position) {
      return qp_.verdict.fail("sequence_nak", "none, as no request came out of order", "one");
    }
    --gaps_;
  } else if (kind == AckKind::Nak && protocol::completion_for(code) != CqeSyndrome::None) {
    return judge_refusal(position, code);
  } else {
    return qp_.verdict.fail("aeth.syndrome", "one that RC defines", hex(headers.syndrome));
  }
  acknowledge_up_to(position);
}

void ReliableResponder::judge_refusal(Position position, NakCode code) {
  qp_.in_error = true;
  certain_ = std::max(certain_, position);
  std::string expected = "no refusal";
  for (const Refusal& refusal : refusals_) {
    if (refusal.position != position) continue;
    if (refusal.code == code) return;
    expected = hex(protocol::nak_syndrome(refusal.code));
  }
  const Executed* step = holder_of(position);
  const bool key_gone =
      step != nullptr && !qp_.regions.allows(step->range, qp_.config.pd, step->rights);
  if (key_gone && code == NakCode::RemoteAccessError) return;
  qp_.verdict.fail("aeth.syndrome", expected, hex(protocol::nak_syndrome(code)));
}

void ReliableResponder::judge_answer(Executed& step, Position position, const Packet& packet,
                                     PacketHeaders& expected) {
  const bool repeated = position < step.answered;
  if (!repeated) {
    acknowledge_up_to(position);
    step.answered = position + 1;
    if (step.answered == step.end) std::erase(unanswered_, step.first);
    acknowledged_ = std::max(acknowledged_, step.answered);
    certain_ = std::max(certain_, step.end);
  } else if (step.replays == 0) {
    qp_.verdict.fail("repeated_response", "none, as no duplicate asked for it", "one");
  } else {
    --step.replays;
  }
  const protocol::OpcodeTraits& kind = packet.traits();
  if (kind.has(protocol::kAeth)) {
    judge_msn(position + 1, expected.msn, kind.last && !repeated ? 0 : 1);
    expected.syndrome = protocol::ack_syndrome(expected.syndrome);
  }
  if (step.operation != Operation::ReadRequest) {
    expected.opcode = protocol::Opcode::RcAtomicAcknowledge;
    if (!repeated && packet.headers.opcode == expected.opcode) {
      step.original = packet.headers.original_value;
      qp_.atomics.answer(step.buffer.extents.front().bus_address, {stream_, step.first},
                         step.original, qp_.verdict);
    }
    expected.original_value = step.original;
    return;
  }
  // A duplicate's responses may be framed as a message of their own, or as part of the original.
  const protocol::Segment segment =
      protocol::segment_of(step.range.length, qp_.config.mtu, position - step.first);
  const auto ends_here = [&](const auto& repeat) { return repeat.second == position + 1; };
  expected.opcode = protocol::opcode_for(
      protocol::Transport::Rc, Operation::ReadResponse,
      segment.first || (kind.first && step.repeats.contains(position)),
      segment.last || (kind.last && std::ranges::any_of(step.repeats, ends_here)));
  expected.payload_length = segment.length;
  if (packet.payload.size() != segment.length) return;
  qp_.compare_payload(step.buffer, segment.offset, packet.payload, step.since,
                      {stream_, step.first});
}

void ReliableResponder::judge_completion(const Completion& completion) {
  if (completion.status != CqeSyndrome::None) return judge_failed_receive(completion.status);
  if (flushing_) return qp_.fail_status(CqeSyndrome::Flushed, completion.status);
  if (deliveries_.empty()) {
    return qp_.verdict.fail("before_message", "a whole, valid message first", "a completion");
  }
  const Delivery delivery = deliveries_.front();
  deliveries_.pop_front();
  compare_completions(delivery.completion, completion, qp_.verdict);
  certain_ = std::max(certain_, delivery.last + 1);
  // It also vouches for the WRITEs before it.
  auto step = std::partition_point(executed_.begin(), executed_.end(),
                                   [&](const Executed& each) { return each.end <= in_memory_; });
  for (; step != executed_.end() && step->first <= delivery.last; ++step) {
    if (step->landing && step->landing->due != 0) qp_.fail_early(step->landing->due);
  }
  in_memory_ = delivery.last + 1;
}

void ReliableResponder::judge_failed_receive(CqeSyndrome status) {
  const auto allows = [&](const Refusal& refusal) {
    return std::ranges::count(refusal.statuses, status) != 0;
  };
  const bool delivered = !deliveries_.empty() && deliveries_.front().last < acknowledged_;
  const bool key_gone =
      status == CqeSyndrome::LocalProtection &&
      qp_.regions.map(qp_.receives.front().scatter, qp_.config.pd, kLocalWrite).usable <
          qp_.receives.front().buffer.usable;
  const bool refused = key_gone || (deliveries_.empty() && std::ranges::any_of(refusals_, allows));
  if (delivered || (status != CqeSyndrome::Flushed && (flushing_ || !refused))) {
    qp_.fail_status(flushing_ && !delivered ? CqeSyndrome::Flushed : CqeSyndrome::None, status);
  }
  if (key_gone && !flushing_) {
    for (Position position = in_memory_; position < possible_; ++position) {
      const Executed* step = holder_of(position);
      if (step == nullptr || step->operation != Operation::Send) continue;
      refusals_.push_back({position, NakCode::RemoteOperationalError});
    }
  }
  if (!deliveries_.empty()) deliveries_.pop_front();
  flushing_ = qp_.in_error = true;
}

std::string ReliableResponder::owed() const {
  const Position executed = qp_.ending() ? acknowledged_ : certain_;
  for (const Executed& step : executed_) {
    if (step.first >= executed) break;
    if (step.landing && step.landing->due != 0) return "the data of PSN " + psn_at(step.first);
    if (!step.landing && step.answered != step.end && !qp_.ending()) {
      return "the response with PSN " + psn_at(step.answered);
    }
  }
  if (qp_.ending()) return {};
  if (!deliveries_.empty() && deliveries_.front().last < certain_) {
    return "the completion of the message that ends with PSN " + psn_at(deliveries_.front().last);
  }
  if (ack_due_ > acknowledged_) return "an ACK of PSN " + psn_at(ack_due_ - 1);
  if (duplicate_unanswered_) return "an ACK of a duplicate";
  if (nak_due_ == possible_ && last_nak_ != possible_) return "a NAK of PSN " + psn_at(possible_);
  return {};
}

}  // namespace rnicsim::scoreboard
