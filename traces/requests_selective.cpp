// What is different for the requests of a flow that uses selective recovery.
#include <fmt/core.h>

#include <bit>

#include "traces/requests.h"

namespace rnicsim::traces {

namespace selective = protocol::selective;
using protocol::Operation;

/// A READ request that asks again for some of the responses to an earlier one.
Verdict Requests::judge_part(const Packet& packet, const View& view) const {
  if (!started()) return view.exact ? Fault{Rule::kReadResume, "no READ came before"} : Verdict();
  const Request part = describe(packet);
  const Request* read = history_.at_or_before(part.position);
  if (read == nullptr) return {};
  const auto lies_within = [&](uint32_t mtu) {
    if (part.position >= read->end(mtu)) return !view.exact;
    const auto offset = static_cast<uint64_t>(part.position - read->position) * mtu;
    return read->is_read() && part.key == read->key && part.address == read->address + offset &&
           (part.message_length == read->message_length - offset ||
            (part.message_length < read->message_length - offset &&
             part.message_length % mtu == 0));
  };
  if (mtus(view.responses).any(lies_within)) return {};
  return Fault{
      Rule::kReadResume,
      fmt::format("it does not ask for whole packets of the request in frame {}", read->frame)};
}

Verdict Requests::judge_placement(const Packet& packet, const Request& request) const {
  if (packet.is(Operation::Write) &&
      !fits_write(packet.opcode, request.payload_length, request.message_length)) {
    return Fault{Rule::kMessageLength, fmt::format("it has {} bytes, but says that {} are left",
                                                   request.payload_length, request.message_length)};
  }
  if (packet.is(Operation::Send) && packet.opcode.first != (request.address == 0)) {
    return Fault{
        Rule::kMessageLength,
        fmt::format("it says that {} packets of its message come before it", request.address)};
  }
  const Request* before = started() ? history_.at_or_before(request.position - 1) : nullptr;
  if (packet.opcode.first || before == nullptr || before->position != request.position - 1 ||
      before->traits().last || before->traits().operation != packet.opcode.operation) {
    return {};
  }
  const bool sends = packet.is(Operation::Send);
  if (request.key == before->key &&
      request.address == before->address + (sends ? 1 : before->payload_length) &&
      (sends || request.message_length == before->message_length - before->payload_length)) {
    return {};
  }
  return Fault{Rule::kMessageLength,
               fmt::format("its payload does not go right behind that of frame {}", before->frame)};
}

Verdict Requests::judge_selective_ack(const Packet& packet) const {
  const protocol::PacketHeaders& headers = packet.headers;
  const auto unsent = [](protocol::Psn psn) {
    return Fault{Rule::kAckUnsent, fmt::format("no request has used PSN {}", psn.value())};
  };
  if (!started()) return unsent(headers.psn);
  if (!packet.is_sack()) return covers(headers.psn) ? Verdict() : unsent(headers.psn);
  const protocol::Psn cause = selective::sack_cause(headers);
  if (!covers(cause)) return unsent(cause);
  if (!covers(headers.psn) && locate(headers.psn) != first_ - 1) return unsent(headers.psn);
  for (uint64_t bits = headers.original_value; bits != 0; bits &= bits - 1) {
    const protocol::Psn psn = selective::sack_start(cause) + std::countr_zero(bits);
    if (!covers(psn)) return unsent(psn);
  }
  return {};
}

}  // namespace rnicsim::traces
