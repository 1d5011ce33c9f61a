#include "rtl-bridge/scoreboard/requester.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "model/protocol/rc_rules.h"
#include "model/protocol/rc_segments.h"

namespace rnicsim::scoreboard {

using protocol::CqeSyndrome;
using protocol::Operation;
using protocol::returns_data;

namespace {

std::uint32_t rights_for(protocol::WqeOpcode opcode) {
  return returns_data(opcode) ? kLocalWrite : 0;
}

}  // namespace

CqeSyndrome Requester::fault_of(const Request& request) const {
  const QpConfig& config = qp_.config;
  if (protocol::request_opcode(config.transport, request.opcode, true, true) ==
          protocol::Opcode::Invalid ||
      (returns_data(request.opcode) && config.max_reads_out == 0)) {
    return CqeSyndrome::LocalQpOperation;
  }
  const bool datagram = config.transport == protocol::Transport::Ud;
  if (request.length > (datagram ? config.mtu : protocol::kMaxMessageBytes) ||
      (protocol::is_atomic(request.opcode) && request.length != protocol::kAtomicBytes)) {
    return CqeSyndrome::LocalLength;
  }
  return request.buffer.ok() ? CqeSyndrome::None : CqeSyndrome::LocalProtection;
}

void Requester::post(SendWork work) {
  Request& request = requests_.emplace_back(Request{std::move(work)});
  request.buffer = qp_.regions.map(request.gather, qp_.config.pd, rights_for(request.opcode));
  request.length = request.buffer.length + request.inline_data.size();
  request.since = qp_.memory.now();
  request.fault = fault_of(request);
  request.first = posted_;
  const auto length = std::min<std::uint64_t>(request.length, protocol::kMaxMessageBytes);
  request.end = posted_ += protocol::packets_for(length, qp_.config.mtu);

  blocked_ = blocked_ || failed_ || qp_.in_error;
  if (blocked_) return;
  // A READ need not notice that its buffer is bad before the data comes back.
  const bool protection = request.fault == CqeSyndrome::LocalProtection;
  if (request.fault == CqeSyndrome::None || (protection && returns_data(request.opcode))) {
    sendable_ = request.end;
    return;
  }
  if (protection) sendable_ += static_cast<Position>(request.buffer.usable / qp_.config.mtu);
  blocked_ = true;
}

Requester::Request* Requester::holder_of(Position position) {
  const auto found =
      std::partition_point(requests_.begin(), requests_.end(),
                           [&](const Request& each) { return each.end <= position; });
  return found == requests_.end() || position < found->first ? nullptr : &*found;
}

bool Requester::answered(const Request& request) const {
  if (!qp_.reliable()) return request.end <= sendable_;  // it is done once the data is fetched
  if (!returns_data(request.opcode)) return request.end <= acknowledged_;
  return static_cast<Position>(request.answers.size()) == request.end - request.first;
}

void Requester::on_response(const Packet& packet) {
  const Position position = position_of(packet.headers.psn, qp_.config.send_psn, sent_);
  Request* request = position < sent_ ? holder_of(position) : nullptr;
  if (request == nullptr || oldest_ == requests_.size() || position < requests_[oldest_].first) {
    return;
  }
  for (std::size_t index = oldest_; requests_[index].first < request->first; ++index) {
    if (returns_data(requests_[index].opcode) && !answered(requests_[index])) ++naks_;
  }
  if (packet.traits().operation == Operation::Acknowledge) {
    on_acknowledge(*request, position, packet.headers.syndrome);
  } else {
    on_data(*request, position, packet);
  }
}

void Requester::on_acknowledge(Request& request, Position position, std::uint8_t syndrome) {
  using enum protocol::AckKind;
  const protocol::AckKind kind = protocol::ack_kind(syndrome);
  if (kind == Reserved) return;
  acknowledged_ = std::max(acknowledged_, kind == Ack ? position + 1 : position);
  if (kind == RnrNak) ++request.rnr_naks;
  if (kind == Nak || returns_data(request.opcode)) ++naks_;
  const auto code = static_cast<protocol::NakCode>(protocol::syndrome_code(syndrome));
  if (kind == Nak && protocol::completion_for(code) != CqeSyndrome::None) {
    request.refusals.insert(protocol::completion_for(code));
  }
}

void Requester::on_data(Request& request, Position position, const Packet& packet) {
  acknowledged_ = std::max(acknowledged_, position);
  const bool atomic = packet.traits().operation == Operation::AtomicAcknowledge;
  if (!returns_data(request.opcode) || protocol::is_atomic(request.opcode) != atomic) {
    request.refusals.insert({CqeSyndrome::BadResponse, CqeSyndrome::LocalQpOperation});
    return;
  }
  std::array<std::uint8_t, protocol::kAtomicBytes> word{};
  protocol::store_le64(word.data(), packet.headers.original_value);
  const protocol::Bytes data = atomic ? protocol::Bytes(word) : packet.payload;
  const protocol::Segment segment =
      protocol::segment_of(request.length, qp_.config.mtu, position - request.first);
  if (data.size() != segment.length || packet.traits().last != segment.last) {
    request.refusals.insert({CqeSyndrome::LocalLength, CqeSyndrome::BadResponse});
    return;
  }
  if (position != request.first && !request.answers.contains(position - 1)) ++naks_;
  if (LandingPtr& landing = request.answers[position]; !landing) {
    landing = std::make_shared<Landing>(Landing{{stream_, position}});
    qp_.memory.permit(landing, request.buffer, segment.offset, data);
  } else {
    qp_.memory.permit_also(landing, request.buffer, segment.offset, data);
  }
}

void Requester::judge_request(const Packet& packet) {
  const protocol::Psn first = qp_.config.send_psn;
  const Position position = position_of(packet.headers.psn, first, sent_);
  const bool in_order = position == sent_ || (position < sent_ && qp_.reliable());
  Request* request = in_order && position < sendable_ ? holder_of(position) : nullptr;
  if (request == nullptr) {
    const std::string next = hex((first + static_cast<std::uint32_t>(sent_)).value());
    qp_.verdict.fail("bth.psn", sent_ < sendable_ ? next : "no new request",
                     hex(packet.headers.psn.value()));
    if (position > sent_ && position < sendable_) sent_ = position + 1;
    return;
  }
  if (position < sent_) {
    ++request->resends;
  } else if (position == request->first) {
    request->earlier_naks = naks_;
    judge_start(*request);
  }
  sent_ = std::max(sent_, returns_data(request->opcode) ? request->end : position + 1);
  judge_contents(*request, position - request->first, packet);
}

void Requester::judge_start(const Request& request) {
  if (failed_ || (!request.fence && !returns_data(request.opcode))) return;
  std::uint32_t reads = 0;
  for (std::size_t index = oldest_;
       index < requests_.size() && requests_[index].first < request.first; ++index) {
    if (returns_data(requests_[index].opcode) && !answered(requests_[index])) ++reads;
  }
  const std::string waiting = fmt::format("{} unanswered", reads);
  if (request.fence && reads != 0) qp_.verdict.fail("fence", "all READs answered first", waiting);
  if (returns_data(request.opcode) && reads >= qp_.config.max_reads_out) {
    qp_.verdict.fail("max_reads_out", "a wait for an answer", waiting);
  }
}

void Requester::judge_contents(const Request& request, std::uint32_t index, const Packet& packet) {
  const QpConfig& config = qp_.config;
  const bool datagram = config.transport == protocol::Transport::Ud;
  const protocol::Segment segment = protocol::segment_of(request.length, config.mtu, index);
  protocol::PacketHeaders expected =
      qp_.addressed(datagram ? request.peer : config.peer, packet.headers);
  expected.opcode =
      protocol::request_opcode(config.transport, request.opcode, segment.first, segment.last);
  const protocol::OpcodeTraits& kind = protocol::traits(expected.opcode);
  expected.solicited = request.solicited && segment.last &&
                       (kind.operation == Operation::Send || kind.has(protocol::kImmDt));
  expected.virtual_address = request.remote_address + segment.offset;
  expected.rkey = request.rkey;
  expected.dma_length = request.length - segment.offset;
  expected.swap_add = request.swap_add;
  if (kind.operation == Operation::CompareSwap) expected.compare = request.compare;
  expected.immediate = request.immediate;
  expected.qkey = (request.qkey & protocol::kOwnQkey) != 0 ? config.qkey : request.qkey;
  expected.payload_length = kind.has_payload ? segment.length : 0;
  qp_.compare(expected, packet.headers);
  if (packet.payload.size() != expected.payload_length) return;

  if (request.inline_data.empty()) {
    const Order order = request.fence ? Order{stream_, request.first} : Order{};
    return qp_.compare_payload(request.buffer, segment.offset, packet.payload, request.since,
                               order);
  }
  for (std::size_t at = 0; at < packet.payload.size(); ++at) {
    const std::uint8_t posted = request.inline_data[segment.offset + at];
    if (posted == packet.payload[at]) continue;
    return qp_.verdict.compare(fmt::format("payload[{}]", at), posted, packet.payload[at]);
  }
}

bool Requester::may_end_with(const Request& request, CqeSyndrome status) const {
  const QpConfig& config = qp_.config;
  if (status == request.fault || request.refusals.contains(status)) return true;
  if (status == CqeSyndrome::LocalProtection) {  // a key may have gone since it was posted
    return !qp_.regions.map(request.gather, config.pd, rights_for(request.opcode)).ok();
  }
  if (!qp_.reliable() || request.first >= sent_) return false;
  if (status == CqeSyndrome::RetriesExceeded) {
    return request.resends + naks_ - request.earlier_naks >= config.retry_count;
  }
  return status == CqeSyndrome::RnrRetriesExceeded &&
         config.rnr_retry != protocol::kEndlessRnrRetries && request.rnr_naks > config.rnr_retry;
}

void Requester::judge_success(const Request& request) {
  if (request.fault != CqeSyndrome::None) return qp_.fail_status(request.fault, CqeSyndrome::None);
  if (!answered(request)) {
    return qp_.verdict.fail("before_ack", "a response to request " + hex(request.wr_id) + " first",
                            "a completion");
  }
  for (const auto& [position, landing] : request.answers) {
    if (landing->due != 0) return qp_.fail_early(landing->due);
  }
}

void Requester::retire() {
  for (const auto& [position, landing] : requests_[oldest_++].answers) landing->closed = true;
  while (oldest_ > kFinishedKept && (requests_.front().end <= sent_ || failed_)) {
    requests_.pop_front();
    --oldest_;
  }
}

void Requester::judge_completion(const Completion& completion, bool may_flush) {
  const bool success = completion.status == CqeSyndrome::None;
  // A completion also finishes the unsignalled requests before it, unless the queue is in error.
  while (!failed_ && oldest_ < requests_.size() && !requests_[oldest_].signaled &&
         (success || requests_[oldest_].wr_id != completion.wr_id)) {
    judge_success(requests_[oldest_]);
    retire();
  }
  if (oldest_ == requests_.size()) {
    return qp_.verdict.fail("wr_id", "no completion", hex(completion.wr_id));
  }
  const Request& request = requests_[oldest_];
  qp_.verdict.compare("wr_id", request.wr_id, completion.wr_id);
  if (failed_) {
    if (completion.status != CqeSyndrome::Flushed) {
      qp_.fail_status(CqeSyndrome::Flushed, completion.status);
    }
  } else if (success) {
    judge_success(request);
    Completion expected{.operation = protocol::operation_of(request.opcode)};
    if (returns_data(request.opcode)) expected.byte_len = request.length;
    compare_completions(expected, completion, qp_.verdict);
  } else if (completion.status == CqeSyndrome::Flushed
                 ? !may_flush
                 : !may_end_with(request, completion.status)) {
    qp_.fail_status(request.refusals.empty() ? request.fault : *request.refusals.begin(),
                    completion.status);
  }
  failed_ = failed_ || !success;
  // UC and UD may stop their send queue alone.
  qp_.in_error = qp_.in_error || (failed_ && qp_.reliable());
  retire();
}

bool Requester::may_fail() const {
  const auto doomed = [&](const Request& request) {
    return request.fault != CqeSyndrome::None || !request.refusals.empty() ||
           may_end_with(request, CqeSyndrome::LocalProtection) ||
           may_end_with(request, CqeSyndrome::RetriesExceeded) ||
           may_end_with(request, CqeSyndrome::RnrRetriesExceeded);
  };
  return failed_ || std::any_of(requests_.begin() + static_cast<std::ptrdiff_t>(oldest_),
                                requests_.end(), doomed);
}

std::string Requester::owed() const {
  for (std::size_t index = 0; index < requests_.size(); ++index) {
    const Request& request = requests_[index];
    const std::string id = hex(request.wr_id);
    const bool stopped = failed_ || qp_.ending();
    if (!stopped && request.end > sent_ && request.end <= sendable_) {
      return "the packets of request " + id;
    }
    if (index < oldest_) continue;
    if (failed_ || request.signaled || !answered(request)) return "the completion of request " + id;
    for (const auto& [position, landing] : request.answers) {
      if (!stopped && landing->due != 0) return "the data of request " + id;
    }
  }
  return {};
}

}  // namespace rnicsim::scoreboard
