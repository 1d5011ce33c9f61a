#include "traces/responses.h"

#include <fmt/core.h>

namespace rnicsim::traces {
namespace {

using protocol::Operation;
using protocol::Psn;

/// MSNs wrap as PSNs do.
bool is_behind(uint32_t msn, uint64_t other) {
  return Psn(msn).distance_from(Psn(static_cast<uint32_t>(other))) < 0;
}

}  // namespace

Verdict Responses::judge(const Packet& packet, bool exact) const {
  const protocol::PacketHeaders& headers = packet.headers;
  if (packet.is(Operation::ReadResponse)) {
    if (Verdict fault = judge_size(packet, mtus_)) return fault;
    if (!packet.opcode.first && last_response_.frame != 0 &&
        headers.psn == last_response_.psn + 1) {
      return Fault{
          Rule::kOpcodeSequence,
          fmt::format("it cannot follow the end of a READ in frame {}", last_response_.frame)};
    }
  }
  if (packet.is(Operation::AtomicAcknowledge)) {
    const Mark* saved = find_atomic(headers.psn);
    if (saved != nullptr && saved->value != headers.original_value) {
      return Fault{Rule::kAtomicReplay,
                   fmt::format("it returns {:#x}, but frame {} returned {:#x} for the same atomic",
                               headers.original_value, saved->frame, saved->value)};
    }
  }
  if (exact && started_ && packet.is_nak() && !packet.is_fatal_nak()) {
    if (Verdict fault = judge_nak(packet)) return fault;
  }
  return packet.opcode.has(protocol::kAeth) ? judge_msn(packet, exact) : Verdict();
}

bool Responses::has_lower_msn(const Packet& packet) const {
  return packet.is(Operation::Acknowledge) && plain_msn_.frame != 0 &&
         is_behind(packet.headers.msn, plain_msn_.value);
}

/// A replayed response may carry its old MSN, so most are judged only if they acknowledge more.
Verdict Responses::judge_msn(const Packet& packet, bool exact) const {
  const Psn end = packet.acknowledged_end();
  const bool news = msn_.frame != 0 && end.distance_from(exact ? acknowledged_ : msn_.psn) > 0;
  const Mark* higher = nullptr;
  if (news && is_behind(packet.headers.msn, msn_.value)) higher = &msn_;
  if (exact && has_lower_msn(packet)) higher = &plain_msn_;
  if (higher == nullptr) return {};
  return Fault{Rule::kMsnBackwards, fmt::format("its MSN is {}, after {} in frame {}",
                                                packet.headers.msn, higher->value, higher->frame)};
}

Verdict Responses::judge_nak(const Packet& packet) const {
  const Psn psn = packet.headers.psn;
  if (psn.distance_from(acknowledged_) < 0) {
    return Fault{Rule::kNakPsn, fmt::format("the NAK comes after PSNs up to {} were acknowledged",
                                            (acknowledged_ - 1).value())};
  }
  if (packet.is_sequence_nak() && sequence_nak_.frame != 0 && sequence_nak_.psn == psn) {
    return Fault{Rule::kNakRepeated,
                 fmt::format("frame {} has reported this gap already", sequence_nak_.frame)};
  }
  return {};
}

const Responses::Mark* Responses::find_atomic(Psn psn) const {
  const auto found = std::ranges::find(atomics_, psn, &Mark::psn);
  return found == atomics_.end() ? nullptr : &*found;
}

void Responses::record(const Packet& packet, bool exact) {
  const protocol::PacketHeaders& headers = packet.headers;
  const Psn end = packet.acknowledged_end();
  tally.count(packet);
  port.record(packet);
  const bool news = !started_ || end.distance_from(acknowledged_) > 0;
  if (!started_) first_ = acknowledged_ = headers.psn;
  started_ = true;
  if (news) advance(end);
  if (end == acknowledged_ && (news || packet.is_nak())) ends_in_nak_ = packet.is_nak();

  const bool plain = packet.is(Operation::Acknowledge);
  if (plain) plain_msn_ = {end, headers.msn, packet.frame};
  if (plain || (exact && news && packet.opcode.has(protocol::kAeth))) {
    msn_ = {end, headers.msn, packet.frame};
  }
  if (packet.is_nak()) {
    ++(packet.is_rnr_nak() ? tally.rnr_naks : tally.naks);
    sequence_nak_ = {headers.psn, 0, packet.is_sequence_nak() ? packet.frame : 0};
  }
  if (!plain) count_data(packet);
  if (packet.is(Operation::ReadResponse)) {
    mtus_.learn(packet.possible_mtus());
    if (packet.opcode.last) last_response_ = {headers.psn, 0, packet.frame};
  } else if (!plain && find_atomic(headers.psn) == nullptr) {
    if (atomics_.size() == kAtomicsKept) atomics_.erase(atomics_.begin());
    atomics_.push_back({headers.psn, headers.original_value, packet.frame});
  }
}

void Responses::record_selective_ack(const Packet& packet) {
  tally.count(packet);
  if (!packet.is_sack()) {
    ++tally.naks;
    return;
  }
  if (!started_) first_ = acknowledged_ = packet.headers.psn;
  started_ = true;
  if (packet.acknowledged_end().distance_from(acknowledged_) <= 0) return;
  advance(packet.acknowledged_end());
  ends_in_nak_ = false;
}

void Responses::advance(Psn end) {
  const auto count = static_cast<uint32_t>(std::min(end.distance_from(acknowledged_), kPsnsKept));
  for (uint32_t back = 1; back <= count; ++back) seen_.reset((end - back).value() % kPsnsKept);
  acknowledged_ = end;
  // Marks must not live until their PSNs come round again.
  const auto is_stale = [end](const Mark& mark) {
    return protocol::psns_between(mark.psn, end) > Psn::kWindow / 2;
  };
  if (is_stale(sequence_nak_)) sequence_nak_ = {};
  if (is_stale(last_response_)) last_response_ = {};
  if (is_stale(msn_)) msn_ = {};
  if (is_stale(plain_msn_)) plain_msn_ = {};
  if (!atomics_.empty() && is_stale(atomics_.front())) std::erase_if(atomics_, is_stale);
}

void Responses::count_data(const Packet& packet) {
  const Psn psn = packet.headers.psn;
  if (acknowledged_.distance_from(psn) > kPsnsKept || seen_.test(psn.value() % kPsnsKept)) {
    ++tally.repeats;
    return;
  }
  seen_.set(psn.value() % kPsnsKept);
  tally.payload_bytes += packet.headers.payload_length;
}

}  // namespace rnicsim::traces
