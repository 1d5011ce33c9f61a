// What the requests that have arrived allow an RC responder to do.
#include "rtl-bridge/scoreboard/reliable_responder.h"

#include <algorithm>

#include "model/protocol/rc_rules.h"

namespace rnicsim::scoreboard {

using protocol::CqeSyndrome;
using protocol::NakCode;
using protocol::Operation;
using protocol::PacketHeaders;

ReliableResponder::Executed* ReliableResponder::holder_of(Position position) {
  const auto found =
      std::partition_point(executed_.begin(), executed_.end(),
                           [&](const Executed& each) { return each.end <= position; });
  return found == executed_.end() || position < found->first ? nullptr : &*found;
}

void ReliableResponder::on_request(const Packet& packet) {
  const Position position = position_of(packet.headers.psn, qp_.config.receive_psn, possible_);
  if (position >= possible_) {
    const std::vector<std::uint8_t> payload(packet.payload.begin(), packet.payload.end());
    Arrival& first = ahead_
                         .try_emplace(position, Arrival{packet.headers, payload,
                                                        qp_.receives_posted(), qp_.memory.now()})
                         .first->second;
    ++first.copies;
    if (first.payload != payload) first.variants.push_back(payload);
    advance();
  } else if (Executed* step = holder_of(position)) {
    note_repeat(*step, position, packet.headers);
    if (step->landing && position >= certain_)
      qp_.memory.permit_also(step->landing, step->buffer, 0, packet.payload);
  }
  if (position > certain_) {
    ++gaps_;
    past_gap_ = std::max(past_gap_, position);
  }
  if (!qp_.config.may_drop) note_certain(position, packet.headers);
}

void ReliableResponder::note_repeat(Executed& step, Position position,
                                    const PacketHeaders& headers) const {
  if (step.landing || protocol::traits(headers.opcode).operation != step.operation) return;
  const Position packets = protocol::packets_for(headers.dma_length, qp_.config.mtu);
  step.repeats[position] = std::min(step.end, position + packets);
  step.replays += step.repeats[position] - position;
}

void ReliableResponder::note_certain(Position position, const PacketHeaders& headers) {
  if (certain_ == possible_ && position >= possible_) nak_due_ = possible_;
  const Executed* step = holder_of(position);
  if (step == nullptr || position > certain_) return;
  if (position < certain_) {
    duplicate_unanswered_ = duplicate_unanswered_ || (step->landing && headers.ack_request);
    return;
  }
  if (!refusals_.empty() && refusals_.front().position <= position) return;
  certain_ = step->end;
  if (headers.ack_request) ack_due_ = certain_;
}

void ReliableResponder::advance() {
  while (!stopped_ && !qp_.in_error && !ahead_.empty() && ahead_.begin()->first == possible_ &&
         execute(ahead_.begin()->second)) {
    ahead_.erase(ahead_.begin(), ahead_.lower_bound(possible_));
  }
  while (executed_.size() > kFinishedKept && executed_[kFinishedKept].end <= acknowledged_ &&
         (!executed_.front().landing || executed_.front().landing->due == 0)) {
    executed_.pop_front();
  }
}

bool ReliableResponder::refuse(NakCode code, std::vector<CqeSyndrome> statuses) {
  refusals_.push_back({possible_, code, std::move(statuses)});
  stopped_ = true;
  return false;
}

bool ReliableResponder::is_valid(const PacketHeaders& headers) const {
  const protocol::OpcodeTraits& packet = protocol::traits(headers.opcode);
  const QpConfig& config = qp_.config;
  if (!protocol::in_sequence(in_progress_, packet) ||
      !protocol::fits_mtu(packet, headers.payload_length, config.mtu) ||
      headers.dma_length > protocol::kMaxMessageBytes) {
    return false;
  }
  switch (packet.operation) {
    case Operation::Send:
      return true;
    case Operation::Write:
      return (config.access & kRemoteWrite) != 0 &&
             protocol::fits_write(packet, received_ + headers.payload_length,
                                  packet.first ? headers.dma_length : write_.length);
    case Operation::ReadRequest:
      return (config.access & kRemoteRead) != 0;
    case Operation::CompareSwap:
    case Operation::FetchAdd:
      return (config.access & kRemoteAtomic) != 0 &&
             headers.virtual_address % protocol::kAtomicBytes == 0;
    default:
      return false;
  }
}

/// False if the request must be refused, or has to wait for a receive.
bool ReliableResponder::execute(const Arrival& arrival) {
  const PacketHeaders& headers = arrival.headers;
  const protocol::OpcodeTraits& packet = protocol::traits(headers.opcode);
  if (!is_valid(headers)) {
    if (in_progress_ != Operation::Send) return refuse(NakCode::InvalidRequest);
    return refuse(NakCode::InvalidRequest, {CqeSyndrome::RemoteInvalidRequest});
  }
  const bool send = packet.operation == Operation::Send;
  Executed step{.first = possible_, .end = possible_ + 1, .operation = packet.operation};
  step.takes_receive = send ? packet.first : packet.has(protocol::kImmDt);
  step.came_before_receive = step.takes_receive && arrival.receives_posted <= receives_used_;
  if (step.takes_receive && receives_used_ >= qp_.receives_posted()) return false;
  // Only a design that is already at fault has completed a receive that no message has ended.
  if ((send || step.takes_receive) && receives_used_ < qp_.receives_done) return false;

  if (packet.has_payload) step.landing = std::make_shared<Landing>(Landing{{stream_, possible_}});
  const bool done = send                 ? place_send(arrival, step)
                    : packet.has_payload ? place_write(arrival, step)
                                         : accept_for_answer(arrival, step);
  if (!done) return false;
  for (const std::vector<std::uint8_t>& variant : arrival.variants) {
    qp_.memory.permit_also(step.landing, step.buffer, 0, variant);
  }

  received_ += headers.payload_length;
  if (packet.last && (send || step.takes_receive)) {
    deliveries_.push_back({possible_, completion_of(headers, received_)});
    ++receives_used_;
  }
  if (packet.last) {
    received_ = 0;
    ++msn_;
  }
  in_progress_ = packet.last ? Operation::Unknown : packet.operation;
  step.msn = msn_;
  step.receives_used = receives_used_;
  possible_ = step.end;
  executed_.push_back(std::move(step));
  return true;
}

bool ReliableResponder::place_send(const Arrival& arrival, Executed& step) {
  const Receive& receive = qp_.receive(receives_used_);
  step.buffer.extents = receive.buffer.part(received_, arrival.payload.size());
  qp_.memory.permit(step.landing, step.buffer, 0, arrival.payload);
  const CqeSyndrome fault = receive.fault(received_ + arrival.payload.size());
  if (fault == CqeSyndrome::None) return true;
  if (fault == CqeSyndrome::LocalLength) {
    return refuse(NakCode::InvalidRequest, {fault, CqeSyndrome::RemoteInvalidRequest});
  }
  return refuse(NakCode::RemoteOperationalError, {fault, CqeSyndrome::LocalQpOperation});
}

bool ReliableResponder::place_write(const Arrival& arrival, Executed& step) {
  const PacketHeaders& headers = arrival.headers;
  const bool first = protocol::traits(headers.opcode).first;
  if (first) write_ = {headers.dma_length, headers.rkey, headers.virtual_address};
  step.range = write_;
  step.rights = kRemoteWrite;
  const protocol::DataSegment part{headers.payload_length, write_.lkey, write_.address + received_};
  step.buffer = qp_.regions.map({&part, 1}, qp_.config.pd, kRemoteWrite);
  if (!step.buffer.ok()) {
    if (!step.takes_receive) return refuse(NakCode::RemoteAccessError);
    return refuse(NakCode::RemoteAccessError,
                  {CqeSyndrome::LocalAccess, CqeSyndrome::LocalProtection});
  }
  // A WRITE that leaves its region may be refused at once, or when it gets there.
  if (first && !qp_.regions.allows(write_, qp_.config.pd, kRemoteWrite)) {
    refusals_.push_back({possible_, NakCode::RemoteAccessError});
  }
  qp_.memory.permit(step.landing, step.buffer, 0, arrival.payload);
  return true;
}

bool ReliableResponder::accept_for_answer(const Arrival& arrival, Executed& step) {
  const PacketHeaders& headers = arrival.headers;
  const bool read = step.operation == Operation::ReadRequest;
  // It depends on the design's speed whether the earlier ones have made room.
  if (unanswered_.size() >= qp_.config.max_reads_in) {
    refusals_.push_back({possible_, NakCode::InvalidRequest});
  }
  step.range = {read ? headers.dma_length : protocol::kAtomicBytes, headers.rkey,
                headers.virtual_address};
  step.rights = read ? kRemoteRead : kRemoteAtomic;
  step.buffer = qp_.regions.map({&step.range, 1}, qp_.config.pd, step.rights);
  if (!step.buffer.ok()) return refuse(NakCode::RemoteAccessError);
  step.end = step.first + protocol::packets_for(step.range.length, qp_.config.mtu);
  step.answered = step.first;
  step.since = arrival.since;
  step.replays = (arrival.copies - 1) * (step.end - step.first);
  unanswered_.push_back(step.first);
  if (!read) {
    qp_.atomics.accept(
        {headers, step.buffer.extents.front().bus_address, {stream_, step.first}, arrival.since});
  }
  return true;
}

}  // namespace rnicsim::scoreboard
