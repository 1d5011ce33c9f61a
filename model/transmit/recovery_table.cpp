#include "model/transmit/recovery_table.h"

#include <algorithm>
#include <utility>

#include "model/protocol/selective.h"

namespace rnicsim {

using protocol::Opcode;
using protocol::Psn;

std::uint64_t Arrivals::bitmap(Psn start, Psn expected) const {
  std::uint64_t bits = 0;
  for (std::uint32_t bit = 0; bit < protocol::selective::kSackPsns; ++bit) {
    const Psn psn = start + bit;
    if (psns_between(expected, psn) < opcodes_.size() && has(psn)) bits |= std::uint64_t{1} << bit;
  }
  return bits;
}

void Tracker::follow(rnic_requester_state& state) {
  requests.slide_to(delivered_psn(state));
  responses.slide_to(Psn(state.unacked_psn));
  state.arrived_ahead = static_cast<std::uint16_t>(requests.arrived());
  state.lost_ahead = static_cast<std::uint16_t>(requests.lost());
}

Tracker* RecoveryTable::open(std::uint32_t qpn) {
  if (Tracker* tracker = find(qpn)) return tracker;
  if (free_.empty() && trackers_.size() == params_.trackers) {
    ++refused_;
    return nullptr;
  }
  if (free_.empty()) {
    free_.push_back(
        trackers_.emplace_back(std::make_unique<Tracker>(params_.window_packets)).get());
  }
  ++taken_;
  if (qpn >= by_qp_.size()) by_qp_.resize(std::size_t{qpn} + 1);
  by_qp_[qpn] = free_.back();
  free_.pop_back();
  return by_qp_[qpn];
}

void RecoveryTable::release(std::uint32_t qpn) {
  Tracker* tracker = find(qpn);
  if (tracker == nullptr) return;
  if (!tracker->idle()) {
    held_ -= static_cast<std::uint32_t>(tracker->arrivals.held_.size());
    *tracker = Tracker(params_.window_packets);
  }
  tracker->resend_limit = Tracker::kNoLimit;
  ++returned_;
  by_qp_[qpn] = nullptr;
  free_.push_back(tracker);
}

bool RecoveryTable::reserve_hold() {
  if (held_ == params_.held_requests) {
    ++refused_;
    return false;
  }
  ++held_;
  return true;
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): it uses what reserve_hold() took
void RecoveryTable::add(Arrivals& arrivals, const protocol::PacketHeaders& request, bool held) {
  arrivals.opcodes_[arrivals.slot_of(request.psn)] = request.opcode;
  ++arrivals.count_;
  if (!held) return;
  sim::Ring<protocol::PacketHeaders>& line = arrivals.held_;
  line.push(request);
  for (std::size_t at = line.size() - 1; at != 0 && line[at - 1].psn.distance_from(request.psn) > 0;
       --at) {
    std::swap(line[at - 1], line[at]);
  }
}

void RecoveryTable::forget(Arrivals& arrivals, Psn from, std::uint32_t psns) {
  for (std::uint32_t step = 0; step < psns && !arrivals.empty(); ++step) {
    const Psn psn = from + step;
    if (!arrivals.has(psn)) continue;
    arrivals.opcodes_[arrivals.slot_of(psn)] = Opcode::Invalid;
    --arrivals.count_;
    if (arrivals.held(psn) == nullptr) continue;
    arrivals.held_.pop();
    --held_;
  }
}

}  // namespace rnicsim
