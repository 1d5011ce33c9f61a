// A send engine under selective recovery: requests that were lost, and responses that are asked for
// again. Both go ahead of anything new, and leave the engine's place in the send queue alone.
#include <algorithm>

#include "model/protocol/rc_segments.h"
#include "model/protocol/selective.h"
#include "model/scheduler/qp_view.h"
#include "model/transmit/transmitter.h"

namespace rnicsim {
namespace {

using protocol::Psn;
using protocol::psns_between;

bool may_resend(const rnic_qp_context& qp) {
  return is_requesting(qp) && qp.requester.rnr_waiting == 0 && qp.requester.flushing == 0;
}

std::optional<Psn> first_lost(Tracker& tracker) {
  return tracker.responses.lost() != 0 ? tracker.responses.first_lost()
                                       : tracker.requests.first_lost();
}

}  // namespace

std::optional<SendEngine::Action> SendEngine::choose_recovery(Tracker& tracker) {
  if (!tracker.repairs.empty() && qp().config.state != RNIC_QP_ERROR) return Action::kRepair;
  const std::optional<Psn> lost = first_lost(tracker);
  if (!lost || !may_resend(qp())) {
    lost_wqe_.reset();
    return std::nullopt;
  }
  rnic_requester_state& state = qp().requester;
  // With no response owed, no timer would end the wait.
  if (tracker.resends() >= tracker.resend_limit && state.response_owed != 0) return std::nullopt;
  // All that fills the window may be lost too, so what everything waits for does not wait for it.
  const bool urgent =
      state.probes_used != 0 || tracker.responses.lost() != 0 || *lost == delivered_psn(state);
  if (urgent || !unit_.ports_.dcqcn.window_full(qp())) return Action::kResend;
  if (std::exchange(state.blocked, 1) == 0) ++unit_.blocked_;
  return std::nullopt;
}

/// Takes the loss of `psn` off the scoreboards, and says which packets of its WQE make it good.
SendEngine::Packets SendEngine::plan_resend(Tracker& tracker, Psn psn) {
  const rnic_requester_state& state = qp().requester;
  const bool executed = tracker.responses.is_lost(psn);
  protocol::Scoreboard& board = executed ? tracker.responses : tracker.requests;
  if (!board.is_lost(psn)) return {};
  const Psn first = lost_wqe_.place().psn;
  const std::uint32_t psns = protocol::psns_of(*lost_wqe_, mtu_of(qp()));
  const bool fetches = protocol::returns_data(lost_wqe_->opcode());

  Packets lost{psns_between(first, psn), 1};
  while ((fetches || executed) && lost.index + lost.count < psns &&
         board.is_lost(psn + lost.count)) {
    ++lost.count;
  }
  Packets wanted = lost;
  if (executed && !fetches) {
    wanted = {};  // it only stands behind a READ whose responses are missing
  } else if (!executed && fetches) {
    // One packet stands for all the PSNs of a READ, and a SACK reports only the first of them.
    const auto answered = static_cast<std::uint32_t>(
        std::clamp<std::int64_t>(delivered_psn(state).distance_from(first), 0, psns));
    const bool is_there = answered != 0 || board.has_arrived(first);
    wanted = is_there && state.probes_used == 0 ? Packets{} : Packets{answered, psns - answered};
  }
  for (std::uint32_t step = 0; step < lost.count; ++step) {
    wanted.count != 0 ? board.note_resent(psn + step, Psn(state.unsent_psn))
                      : board.dismiss(psn + step);
  }
  return wanted;
}

sim::Task<> SendEngine::resend() {
  const Psn psn = *first_lost(*recovery_.find(qpn_));
  const bool found = co_await lost_wqe_.find(function_, qpn_, psn);
  Tracker* tracker = recovery_.find(qpn_);
  if (tracker == nullptr || rewound()) co_return;
  rnic_requester_state& state = qp().requester;
  tracker->follow(state);
  const Packets packets = found ? plan_resend(*tracker, psn) : Packets{};
  for (protocol::Scoreboard* board : {&tracker->requests, &tracker->responses}) {
    if (!found && board->is_lost(psn)) board->dismiss(psn);
  }
  tracker->follow(state);
  if (packets.count != 0) co_await send_again(packets);
}

sim::Task<> SendEngine::send_again(Packets packets) {
  TransmitQueue& queue = unit_.ports_.queue;
  const WqePlace place = lost_wqe_.place();
  const std::uint32_t mtu = mtu_of(qp());
  OutgoingPacket& packet = queue.make(qp());
  protocol::PacketHeaders& headers = packet.headers;
  const std::uint32_t rest = describe_request(packet, *lost_wqe_, place, packets.index);
  headers.ack_request = true;
  recovery_.spray(headers, ++attempts_);
  describe_selective(headers, *lost_wqe_, place, packets.index);
  if (packets.count < rest) {
    headers.dma_length = packets.count * mtu;
    headers.bth_reserved7 |= protocol::selective::kPart;
  }

  sim::CreditPool& buffer = charge(packet);
  co_await take("room in the transmit buffer", buffer, packet.credits);
  rnic_requester_state& state = qp().requester;
  const Psn last = headers.psn + (packets.count - 1);
  const auto is_wanted = [&] {
    return !rewound() && may_resend(qp()) && is_outstanding(state, last);
  };
  bool allowed = true;
  if (headers.payload_length != 0 && is_wanted()) {
    packet.payload = unit_.buffers().packet(headers.payload_length);
    const MemoryPort::Transfer transfer{MemoryPort::Direction::kRead, packets.index * mtu,
                                        packet.payload, &packet.payload_read};
    allowed = co_await memory_.move(accessor(0), *lost_wqe_, transfer);
  }

  const bool wanted = is_wanted();
  if (wanted && allowed) {
    ++unit_.requests_;
    ++unit_.resent_;
    if (std::exchange(state.response_owed, 1) == 0) {
      state.asked_psn = last.value();
      queue.supervisor().start_ack_timer(qpn_, qp());
    }
  } else if (wanted) {
    note_failure(state, place.position, protocol::CqeSyndrome::LocalProtection);
    queue.supervisor().post(event(QpEvent::Kind::kRetire));
  }
  packet.discard = !wanted || !allowed;
  queue.push(packet);
}

sim::Task<> SendEngine::send_repair() {
  TransmitQueue& queue = unit_.ports_.queue;
  sim::Ring<Tracker::Repair>& repairs = recovery_.find(qpn_)->repairs;
  const rnic_read_entry read = repairs.front().read;
  if (++repairs.front().read.next_packet == repairs.front().end) repairs.pop();
  // Only a receive engine gives a tracker back.
  if (repairs.empty()) queue.supervisor().post(event(QpEvent::Kind::kReview));

  const protocol::Segment segment =
      protocol::segment_of(read.length, mtu_of(qp()), read.next_packet);
  OutgoingPacket& packet = queue.make(qp());
  describe_response(packet, read, segment.first, segment);
  recovery_.spray(packet.headers, ++attempts_);
  const Accessor who = accessor(RNIC_ACCESS_REMOTE_READ);
  const protocol::DataSegment range{read.length, read.key, read.address};
  sim::CreditPool& buffer = charge(packet);
  co_await take("room in the transmit buffer", buffer, packet.credits);
  bool readable = true;
  if (segment.length != 0) {
    packet.payload = unit_.buffers().packet(segment.length);
    const MemoryPort::Transfer transfer{MemoryPort::Direction::kRead, segment.offset,
                                        packet.payload, &packet.payload_read};
    readable = co_await memory_.move(who, range, transfer);
  }
  const bool wanted = readable && qp().config.generation == generation_;
  packet.discard = !wanted;
  const std::uint32_t ticket = queue.push(packet);
  if (!wanted) co_return;
  ++unit_.responses_;
  ++unit_.resent_responses_;
  qp().responder.response_ticket = ticket;
}

}  // namespace rnicsim
