#include "rtl-bridge/scoreboard/unreliable_responder.h"

#include <algorithm>
#include <array>

#include "model/protocol/frame.h"
#include "model/protocol/rc_rules.h"

namespace rnicsim::scoreboard {

using protocol::CqeSyndrome;
using protocol::Operation;

void UnreliableResponder::on_request(const Packet& packet) {
  ++arrivals_;
  const protocol::OpcodeTraits& kind = packet.traits();
  if (qp_.config.transport == protocol::Transport::Ud) {
    on_datagram(packet);
    return offer();
  }
  // The start of a message is accepted whatever its PSN, and a gap ends the one in progress.
  if (kind.first || packet.headers.psn != expected_) abandon();
  expected_ = packet.headers.psn + 1;
  if (!protocol::in_sequence(in_progress_, kind) ||
      !protocol::fits_mtu(kind, packet.headers.payload_length, qp_.config.mtu)) {
    abandon();
  } else {
    in_progress_ = kind.last ? Operation::Unknown : kind.operation;
    kind.operation == Operation::Send ? on_send(packet) : on_write(packet);
  }
  offer();
}

void UnreliableResponder::abandon() {
  if (in_progress_ == Operation::Send && !messages_.empty()) messages_.back().abandoned = true;
  in_progress_ = Operation::Unknown;
  received_ = 0;
}

UnreliableResponder::Message& UnreliableResponder::start_message() {
  const auto earlier = static_cast<std::size_t>(
      std::ranges::count_if(messages_, [](const Message& each) { return !each.abandoned; }));
  return messages_.emplace_back(Message{
      .number = arrivals_, .certain = !qp_.config.may_drop && earlier < qp_.receives.size()});
}

void UnreliableResponder::on_datagram(const Packet& packet) {
  const protocol::PacketHeaders& headers = packet.headers;
  if (headers.qkey != qp_.config.qkey || headers.payload_length > qp_.config.mtu) return;
  std::array<std::uint8_t, protocol::kMaxHeaderBytes> frame{};
  protocol::write_headers(headers, frame.data());
  const std::uint8_t* network = &frame[protocol::network_offset(headers.has_vlan)];

  Message& message = start_message();
  if (headers.encapsulation == protocol::Encapsulation::V2Ipv4) {
    message.undefined = protocol::kUdHeaderBytes - protocol::kIpv4HeaderBytes;
  }
  message.data.resize(message.undefined);
  message.data.insert(message.data.end(), network,
                      network + protocol::kUdHeaderBytes - message.undefined);
  message.data.insert(message.data.end(), packet.payload.begin(), packet.payload.end());
  message.completion = completion_of(headers, message.data.size());
  message.whole = true;
  // One that is too long may be dropped, or end its receive with an error.
  const auto too_short = [&](const Receive& each) {
    return each.buffer.length < message.data.size();
  };
  const auto reachable =
      static_cast<std::ptrdiff_t>(std::min(messages_.size(), qp_.receives.size()));
  if (std::any_of(qp_.receives.begin(), qp_.receives.begin() + reachable, too_short)) {
    message.certain = false;
  }
}

void UnreliableResponder::on_send(const Packet& packet) {
  if (packet.traits().first) start_message();
  if (messages_.empty() || messages_.back().whole) return;  // its receive has failed
  Message& message = messages_.back();
  message.data.insert(message.data.end(), packet.payload.begin(), packet.payload.end());
  message.whole = packet.traits().last;
  message.completion = completion_of(packet.headers, message.data.size());
}

void UnreliableResponder::on_write(const Packet& packet) {
  const protocol::PacketHeaders& headers = packet.headers;
  const protocol::OpcodeTraits& kind = packet.traits();
  if (kind.first) write_ = {headers.dma_length, headers.rkey, headers.virtual_address};
  const protocol::DataSegment part{headers.payload_length, write_.lkey, write_.address + received_};
  const Buffer buffer = qp_.regions.map({&part, 1}, qp_.config.pd, kRemoteWrite);
  received_ += headers.payload_length;
  if ((qp_.config.access & kRemoteWrite) == 0 || !buffer.ok() ||
      !protocol::fits_write(kind, received_, write_.length)) {
    return abandon();
  }
  bool certain = !qp_.config.may_drop && qp_.regions.allows(write_, qp_.config.pd, kRemoteWrite);
  if (kind.has(protocol::kImmDt)) {
    Message& message = start_message();
    message.completion = completion_of(headers, received_);
    message.whole = true;
    certain = message.certain = certain && message.certain;
  }
  if (kind.last) received_ = 0;
  writes_.remove_if([](const Write& each) { return each.landing->due == 0; });
  // One that may be dropped is in no sequence, or it would take an equal, later write for its own.
  const Order order{certain ? stream_ : qp_.memory.new_stream(), arrivals_};
  writes_.push_back({std::make_shared<Landing>(Landing{order}), certain});
  qp_.memory.permit(writes_.back().landing, buffer, 0, packet.payload);
}

void UnreliableResponder::offer() {
  std::uint64_t lowest = retired_;
  std::uint64_t highest = retired_;
  for (Message& message : messages_) {
    const std::uint64_t end = std::min({highest + 1, lowest + kMostChoices, qp_.receives_posted()});
    for (std::uint64_t receive = lowest; receive < end; ++receive) offer(message, receive);
    if (message.abandoned) continue;
    ++highest;
    if (message.certain) ++lowest;
  }
}

void UnreliableResponder::offer(Message& message, std::uint64_t receive) {
  Choice& choice = message.choices[receive];
  const Buffer& buffer = qp_.receive(receive).buffer;
  if (!choice.landing) {
    choice.landing = std::make_shared<Landing>(Landing{{qp_.memory.new_stream()}});
    qp_.memory.permit_anything(choice.landing, buffer, message.undefined);
    choice.permitted = message.undefined;
  }
  qp_.memory.permit(choice.landing, buffer, choice.permitted,
                    protocol::Bytes(message.data).subspan(choice.permitted));
  choice.permitted = message.data.size();
}

void UnreliableResponder::judge(const Message& message, const Completion& completion,
                                Verdict& verdict) const {
  const CqeSyndrome fault = qp_.receives.front().fault(message.data.size());
  if (fault != completion.status) {
    return verdict.fail("status", std::string(name(fault)), std::string(name(completion.status)));
  }
  if (fault != CqeSyndrome::None) return;
  if (!message.whole)
    return verdict.fail("before_message", "a whole message first", "a completion");
  compare_completions(message.completion, completion, verdict);
  const auto choice = message.choices.find(retired_);
  bool landed = choice != message.choices.end() && choice->second.landing->due == 0;
  for (const Write& write : writes_) {
    const std::int64_t number = write.landing->order.place;
    const bool vouched = number == message.number || (write.certain && number < message.number);
    landed = landed && !(vouched && write.landing->due != 0);
  }
  if (!landed) verdict.fail("before_data", "all data in memory first", "a completion");
}

bool UnreliableResponder::explains(const Message& message, const Completion& completion) const {
  Verdict trial;
  for (const auto& [field, count] : qp_.verdict.waivers()) trial.waive(field);
  judge(message, completion, trial);
  return trial.failures() == 0;
}

void UnreliableResponder::judge_completion(const Completion& completion) {
  if (completion.status == CqeSyndrome::Flushed || flushing_) {
    if (completion.status != CqeSyndrome::Flushed) {
      qp_.fail_status(CqeSyndrome::Flushed, completion.status);
    }
    flushing_ = qp_.in_error = true;
    return retire(messages_.begin());
  }
  const auto due = std::ranges::find_if(
      messages_, [](const Message& each) { return each.certain && !each.abandoned; });
  auto match =
      std::find_if(messages_.begin(), due, [&](auto& each) { return explains(each, completion); });
  if (match != due && due != messages_.end() && explains(*due, completion)) due->certain = false;
  if (match == messages_.end() && !messages_.empty()) match = messages_.begin();
  if (match == messages_.end()) {
    qp_.verdict.fail("before_message", "a whole, valid message first", "a completion");
    return retire(match);
  }
  judge(*match, completion, qp_.verdict);
  // Anyone can send a datagram that is too long, so that need not end the QP.
  const bool harmless = completion.status == CqeSyndrome::LocalLength &&
                        qp_.config.transport == protocol::Transport::Ud;
  if (completion.status != CqeSyndrome::None && !harmless) flushing_ = qp_.in_error = true;
  retire(std::next(match));
}

/// Gives the oldest receive back to software, and forgets the messages before `end`.
void UnreliableResponder::retire(std::list<Message>::iterator end) {
  for (auto message = messages_.begin(); message != end; message = messages_.erase(message)) {
    for (const auto& [receive, choice] : message->choices) choice.landing->closed = true;
  }
  for (Message& message : messages_) {
    if (const auto choice = message.choices.extract(retired_))
      choice.mapped().landing->closed = true;
  }
  ++retired_;
  offer();
}

std::string UnreliableResponder::owed() const {
  if (qp_.ending()) return {};
  for (const Write& write : writes_) {
    if (write.certain && write.landing->due != 0) return "the data of a WRITE";
  }
  const auto due = [](const Message& each) { return each.certain && each.whole; };
  return std::ranges::any_of(messages_, due) ? "the completion of a receive" : "";
}

}  // namespace rnicsim::scoreboard
