#include "traces/requests.h"

#include <fmt/core.h>

#include "model/protocol/crc32.h"
#include "traces/responses.h"

namespace rnicsim::traces {
namespace {

using protocol::MtuSet;
using protocol::Operation;
using protocol::Psn;

std::string mention(const Request& request) {
  return fmt::format("{} (PSN {}, frame {})", to_string(request.opcode),
                     psn_at(request.position).value(), request.frame);
}

/// Whether `rest` asks for what is left of `read` from its own PSN on.
bool resumes(const Request& read, const Request& rest, uint32_t mtu) {
  const auto offset = static_cast<uint64_t>(rest.position - read.position) * mtu;
  return read.is_read() && rest.is_read() && rest.position < read.end(mtu) &&
         rest.key == read.key && rest.address == read.address + offset &&
         rest.message_length == read.message_length - offset;
}

bool follows(const Request& request, Position position, MtuSet mtus) {
  return mtus.any([&](uint32_t mtu) { return request.end(mtu) == position; });
}

/// Two requests with no known one between them.
Verdict judge_neighbours(const Request& low, const Request& high, MtuSet mtus) {
  if (high.position < low.end(mtus.largest())) {
    if (mtus.any([&](uint32_t mtu) { return resumes(low, high, mtu); })) return {};
    if (high.is_read()) {
      return Fault{Rule::kReadResume,
                   fmt::format("{} uses PSNs of {}, but does not ask for its rest", mention(high),
                               mention(low))};
    }
    return Fault{Rule::kPsnOverlap, fmt::format("{} uses a PSN that belongs to the responses of {}",
                                                mention(high), mention(low))};
  }
  const Operation open = low.traits().last ? Operation::Unknown : low.traits().operation;
  if (high.position != low.end(mtus.largest()) || in_sequence(open, high.traits())) return {};
  return Fault{Rule::kOpcodeSequence,
               fmt::format("{} cannot follow {}", mention(high), mention(low))};
}

const char* first_difference(const Request& left, const Request& right) {
  if (left.opcode != right.opcode) return "opcode";
  if (left.payload_length != right.payload_length) return "payload length";
  if (left.address != right.address) return "address";
  if (left.key != right.key) return "key";
  if (left.message_length != right.message_length) return "message length";
  return left.operands_crc != right.operands_crc ? "immediate or operands" : nullptr;
}

}  // namespace

MtuSet Requests::mtus(const Responses* responses) const {
  const MtuSet both = responses != nullptr ? mtus_ & responses->mtus() : mtus_;
  return both.empty() ? mtus_ : both;
}

bool Requests::covers(Psn psn, int32_t slack) const {
  const Position position = locate(psn);
  return position >= first_ - slack && position < history_.newest().end(mtus_.smallest()) + slack;
}

bool Requests::continues(Psn psn) const { return follows(last_, locate(psn), mtus_); }

Request Requests::describe(const Packet& packet) const {
  const protocol::PacketHeaders& headers = packet.headers;
  Request request{.position = started() ? locate(headers.psn) : Position{headers.psn.value()},
                  .frame = packet.frame,
                  .nanoseconds = packet.nanoseconds,
                  .address = headers.virtual_address,
                  .key = headers.rkey,
                  .message_length = headers.dma_length,
                  .payload_length = static_cast<uint16_t>(headers.payload_length),
                  .opcode = headers.opcode};
  if (packet.is_selective() && packet.is(Operation::Send)) {
    request.address = protocol::selective::packet_index(headers);
    request.key = protocol::selective::receive_number(headers);
  }
  if (packet.opcode.has(~unsigned{protocol::kReth})) {
    std::array<uint8_t, 28> operands{};
    protocol::store_be64(operands.data(), headers.swap_add);
    protocol::store_be64(&operands[8], headers.compare);
    protocol::store_be32(&operands[16], headers.immediate);
    protocol::store_be32(&operands[20], headers.xrceth);
    protocol::store_be32(&operands[24], headers.feth);
    request.operands_crc = protocol::crc32(0, operands);
  }
  return request;
}

Verdict Requests::judge(const Packet& packet, const View& view) const {
  if (packet.is_part_of_read()) return judge_part(packet, view);
  const MtuSet possible = mtus(view.responses);
  if (Verdict fault = judge_size(packet, possible)) return fault;
  const Request request = describe(packet);
  if (Verdict fault = judge_write(packet, request.position)) return fault;
  if (packet.is_selective()) {
    if (Verdict fault = judge_placement(packet, request)) return fault;
  }
  if (!started()) return view.exact ? judge_start(packet) : Verdict();

  const Request* low = history_.at_or_before(request.position);
  const bool again = low != nullptr && low->position == request.position;
  if (!again && low != nullptr) {
    if (Verdict fault = judge_neighbours(*low, request, possible)) return fault;
  }
  if (const Request* high = again ? nullptr : history_.after(request.position)) {
    if (Verdict fault = judge_neighbours(request, *high, possible)) return fault;
  }
  Verdict resend = again ? judge_resend(*low, packet, view) : Verdict();
  if (!view.exact || (resend && resend->proven)) return resend;
  if (Verdict fault = judge_order(request, view, packet.is_selective())) return fault;
  if (again && !packet.is_selective() && request.position <= last_.position) {
    if (Verdict fault = rnr_.judge_resend(*low, packet.nanoseconds)) return fault;
  }
  return resend;
}

Verdict Requests::judge_start(const Packet& packet) const {
  if (announced_ && std::ranges::count(*announced_, packet.headers.psn) == 0) {
    return Fault{Rule::kPsnGap,
                 fmt::format("the connection manager announced the first PSNs {} and {}",
                             (*announced_)[0].value(), (*announced_)[1].value())};
  }
  if (packet.opcode.first) return {};
  return Fault{Rule::kOpcodeSequence, "the flow starts in the middle of a message"};
}

Verdict Requests::judge_resend(const Request& original, const Packet& packet,
                               const View& view) const {
  if (const char* field = first_difference(original, describe(packet))) {
    return Fault{Rule::kResendDiffers,
                 fmt::format("its {} differs from that of frame {}, which has "
                             "the same PSN",
                             field, original.frame)};
  }
  if (!original.has_payload_crc || !packet.has_whole_payload() ||
      original.payload_crc == protocol::crc32(0, packet.payload)) {
    return {};
  }
  // A program that has learnt by other means that its data arrived may reuse the buffer early.
  const Responses* responses = view.responses;
  const bool answered = responses != nullptr && responses->started();
  const bool not_delivered = answered ? locate(responses->acknowledged()) <= original.position &&
                                            (view.exact || responses->ends_in_nak())
                                      : view.exact && view.unanswered;
  return Fault{Rule::kResendPayload,
               fmt::format("its payload differs from that of frame {}, which has the same PSN{}",
                           original.frame, not_delivered ? "" : " and may have been delivered"),
               not_delivered};
}

Verdict Requests::judge_write(const Packet& packet, Position position) const {
  uint32_t total = packet.headers.dma_length;
  if (total > protocol::kMaxMessageBytes) {
    return Fault{Rule::kMessageLength, fmt::format("its length of {} is above 2 GiB", total)};
  }
  if (!packet.is(Operation::Write)) return {};
  uint32_t received = packet.headers.payload_length;
  if (!packet.opcode.first) {
    const uint32_t mtu = write_.payload_length;
    const Position index = position - write_.position;
    total = write_.message_length;
    if (mtu == 0 || index <= 0 || index >= protocol::packets_for(total, mtu)) return {};
    received += static_cast<uint32_t>(index) * mtu;
  }
  if (fits_write(packet.opcode, received, total)) return {};
  return Fault{Rule::kMessageLength,
               fmt::format("the WRITE {} after {} bytes, but its RETH says {}",
                           packet.opcode.last ? "ends" : "goes on", received, total)};
}

Verdict Requests::judge_order(const Request& request, const View& view, bool selective) const {
  const MtuSet possible = mtus(view.responses);
  const Position position = request.position;
  if (follows(last_, position, possible)) return {};
  const Request& newest = history_.newest();
  const bool known = position <= newest.position || possible.any([&](uint32_t mtu) {
    return newest.end(mtu) == position || resumes(newest, request, mtu);
  });
  if (!reliable_ || !known || position < first_) {
    return Fault{Rule::kPsnGap,
                 fmt::format("PSN {} is next, after {}",
                             psn_at(newest.end(possible.largest())).value(), mention(newest))};
  }
  if (selective) return {};
  // It may go back, or forward again, to any PSN that some response has told it of.
  const bool answered = view.responses != nullptr && view.responses->started();
  if (!answered && !view.unanswered) return {};
  const Position unacknowledged = answered ? locate(view.responses->acknowledged()) : first_;
  if (position <= unacknowledged) return {};
  const Position skipped = position > last_.position
                               ? std::max(unacknowledged, last_.end(possible.largest()))
                               : unacknowledged;
  return Fault{Rule::kResendSkips,
               fmt::format("after {} the resend leaves out PSN {}, which is not acknowledged",
                           mention(last_), psn_at(skipped).value())};
}

void Requests::record(const Packet& packet, const View& view) {
  Request request = describe(packet);
  tally.count(packet);
  port.record(packet);
  if (packet.is_part_of_read()) {
    ++tally.repeats;
    return;
  }
  mtus_ = mtus(view.exact ? view.responses : nullptr);
  if (packet.opcode.has_payload) mtus_.learn(packet.possible_mtus());
  if (!started()) first_ = end_ = request.position;
  if (started() && request.position <= last_.position) {
    rnr_.record_resend(request.position, packet.nanoseconds);
  }
  if (request.needs_response()) rnr_.disturb();  // a lost response is an implied NAK
  if (view.exact && started() && request.position > history_.newest().position) {
    const Request& newest = history_.newest();
    mtus_.learn(mtus_.where([&](uint32_t mtu) {
      return newest.end(mtu) == request.position || resumes(newest, request, mtu);
    }));
  }
  if (packet.opcode.first && !packet.opcode.last && packet.is(Operation::Write)) write_ = request;
  last_ = request;

  const MtuSet possible = mtus(view.responses);
  const Request* low = history_.at_or_before(request.position);
  const bool seen =
      history_.has_forgotten(request.position) ||
      (low != nullptr && (low->position == request.position ||
                          possible.any([&](uint32_t mtu) { return resumes(*low, request, mtu); })));
  if (seen) {
    ++tally.repeats;
  } else {
    request.original =
        view.exact || (low != nullptr && low->end(possible.smallest()) == request.position);
    request.has_payload_crc = reliable_ && !packet.payload.empty() && packet.has_whole_payload();
    if (request.has_payload_crc) request.payload_crc = protocol::crc32(0, packet.payload);
    count_new(request, possible);
  }
  if (!history_.has_forgotten(request.position)) history_.insert(request);
  first_ = std::min(first_, request.position);
  end_ = history_.newest().end(possible.largest());
  const bool answered = view.responses != nullptr && view.responses->started();
  history_.trim(answered ? locate(view.responses->acknowledged()) : end_);
}

void Requests::count_new(const Request& request, MtuSet mtus) {
  tally.payload_bytes += request.payload_length;
  if (request.traits().last) ++tally.messages;
  if (!started()) return;
  // Of what a READ may have used, none counts as missing.
  const auto between = [&](const Request* low, const Request* high) {
    if (low == nullptr || high == nullptr) return Position{0};
    return std::max<Position>(0, high->position - low->end(mtus.smallest()));
  };
  const Request* low = history_.at_or_before(request.position);
  const Request* high = history_.after(request.position);
  missing_ += between(low, &request) + between(&request, high) - between(low, high);
}

}  // namespace rnicsim::traces
