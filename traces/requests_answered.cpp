// The rules that hold a response against the requests of its flow.
#include <fmt/core.h>

#include "model/protocol/rc_segments.h"
#include "traces/requests.h"
#include "traces/responses.h"

namespace rnicsim::traces {
namespace {

using protocol::MtuSet;
using protocol::Operation;

Operation response_to(const Request& request) {
  if (!request.needs_response()) return Operation::Acknowledge;
  return request.traits().has(protocol::kAtomicEth) ? Operation::AtomicAcknowledge
                                                    : Operation::ReadResponse;
}

bool takes_receive(const protocol::OpcodeTraits& opcode) {
  return opcode.operation == Operation::Send ? opcode.first : opcode.has(protocol::kImmDt);
}

}  // namespace

Verdict Requests::judge_response(const Packet& packet, const Responses& responses,
                                 bool exact) const {
  if (!started()) {
    return exact ? Fault{Rule::kAckUnsent, "no request has been sent"} : Verdict();
  }
  const MtuSet possible = mtus(&responses);
  const Position position = locate(packet.headers.psn);
  const Request* request = history_.at_or_before(position);
  const bool asked = request != nullptr && position < request->end(possible.smallest());
  const bool plain = packet.is(Operation::Acknowledge);
  if (exact && !asked &&
      (position < first_ || position >= end_ || (!plain && request != nullptr))) {
    return Fault{Rule::kAckUnsent,
                 fmt::format("no request has used this PSN; the flow has reached PSN {}",
                             psn_at(end_ - 1).value())};
  }
  if (packet.is(Operation::ReadResponse)) {
    if (Verdict fault = judge_size(packet, possible)) return fault;
  }
  if (asked && !plain && !packet.is(response_to(*request)) &&
      position < request->end(possible.largest())) {
    return Fault{Rule::kResponseKind, fmt::format("that is no answer to the {} of frame {}",
                                                  to_string(request->opcode), request->frame)};
  }
  if (asked && packet.is(Operation::ReadResponse)) {
    if (Verdict fault = judge_read_response(packet, *request, possible, exact)) return fault;
  }
  // A responder that fails may drop the responses that it still owes.
  if (!exact || packet.is_fatal_nak()) return {};
  if (packet.is_nak()) {
    if (Verdict fault = judge_nak(packet, possible)) return fault;
  }
  const Position from = responses.started() ? locate(responses.acknowledged()) : first_;
  const Position to = plain && !packet.is_nak() ? position + 1 : position;
  const Request* passed =
      from < to ? history_.first_needing_response(from, to, possible.largest()) : nullptr;
  if (passed == nullptr) return {};
  return Fault{Rule::kResponseOrder,
               fmt::format("it overtakes the response with PSN {} to the {} of frame {}",
                           psn_at(std::max(from, passed->position)).value(),
                           to_string(passed->opcode), passed->frame)};
}

Verdict Requests::judge_read_response(const Packet& packet, const Request& read, MtuSet mtus,
                                      bool exact) const {
  const Position position = locate(packet.headers.psn);
  const auto index = static_cast<uint32_t>(position - read.position);
  const uint32_t total = read.is_read() ? read.message_length : 0;  // FLUSH, ATOMIC WRITE
  // The rest of a READ may be answered from First or from Middle, and its request may be missing.
  const bool starts_well = packet.opcode.first ? index == 0 || !exact || packet.is_selective()
                                               : index != 0 || !read.original;
  const auto fits = [&](uint32_t mtu) {
    if (position >= read.end(mtu)) return !exact;
    const protocol::Segment segment = protocol::segment_of(total, mtu, index);
    return starts_well && segment.length == packet.headers.payload_length &&
           segment.last == packet.opcode.last;
  };
  if (mtus.any(fits)) return {};
  return Fault{
      Rule::kReadResponse,
      fmt::format("with {} bytes it cannot be packet {} of the {} bytes that frame {} asks for",
                  packet.headers.payload_length, index + 1, total, read.frame)};
}

Verdict Requests::judge_nak(const Packet& packet, MtuSet mtus) const {
  const Position position = locate(packet.headers.psn);
  const Request* request = history_.at_or_before(position);
  if (request == nullptr) return {};
  if (request->position != position) {
    if (position >= request->end(mtus.largest())) return {};
    return Fault{Rule::kNakPsn,
                 fmt::format("the NAK names a PSN inside the READ of frame {}", request->frame)};
  }
  if (packet.is_sequence_nak() && position == history_.newest().position) {
    return Fault{Rule::kNakPsn, "the NAK reports a gap, but no later request has been sent"};
  }
  if (packet.is_rnr_nak() && !takes_receive(request->traits())) {
    return Fault{Rule::kNakPsn,
                 fmt::format("the RNR NAK names the {} of frame {}, which takes no receive",
                             to_string(request->opcode), request->frame)};
  }
  return {};
}

void Requests::record_response(const Packet& packet) {
  if (packet.is_sequence_nak()) rnr_.disturb();
  if (packet.is_rnr_nak() && started()) rnr_.record_nak(packet, locate(packet.headers.psn));
}

}  // namespace rnicsim::traces
