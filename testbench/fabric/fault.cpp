#include "testbench/fabric/fault.h"

#include "model/protocol/selective.h"
#include "model/sim/error.h"

namespace rnicsim::testbench {
namespace {

constexpr sim::Time kLongest = 3600 * sim::kSecond;

void require(bool holds, const char* otherwise) {
  if (!holds) throw sim::InputError(otherwise);
}

PacketKind kind_of(const protocol::PacketHeaders& packet) {
  using enum protocol::Operation;
  switch (protocol::traits(protocol::selective::meaning_of(packet)).operation) {
    case Send:
      return PacketKind::kSend;
    case Write:
      return PacketKind::kWrite;
    case ReadRequest:
      return PacketKind::kReadRequest;
    case ReadResponse:
      return PacketKind::kReadResponse;
    case CompareSwap:
    case FetchAdd:
      return PacketKind::kAtomic;
    case AtomicAcknowledge:
      return PacketKind::kAtomicAck;
    case Cnp:
      return PacketKind::kCnp;
    case Acknowledge: {
      const protocol::AckKind ack = protocol::ack_kind(packet.syndrome);
      if (ack == protocol::AckKind::Ack) return PacketKind::kAck;
      return ack == protocol::AckKind::RnrNak ? PacketKind::kRnrNak : PacketKind::kNak;
    }
    default:
      return PacketKind::kAny;
  }
}

bool is_of_kind(const protocol::PacketHeaders& packet, PacketKind kind) {
  if (kind == PacketKind::kRequest) return protocol::traits(packet.opcode).request;
  if (kind == PacketKind::kResponse) return protocol::traits(packet.opcode).response;
  return kind == PacketKind::kAny || kind == kind_of(packet);
}

bool describes_packets(const FaultSpec& spec) {
  return spec.from || spec.operation != PacketKind::kAny || spec.opcode || !spec.flow.empty() ||
         spec.qp || spec.qp_number || spec.psn || spec.filter;
}

bool chooses_packets(const FaultSpec& spec) {
  return describes_packets(spec) || spec.nth || spec.every || spec.count;
}

// What is missing comes last, so that the line of a key that is wrong can be found.
void validate_in_device(const FaultSpec& spec) {
  const bool flap = spec.action == FaultAction::kLinkFlap;
  const bool command = spec.action == FaultAction::kCommandHang;
  require(!describes_packets(spec) && spec.link.empty(),
          "a fault in a NIC chooses no packets and no link");
  require(!spec.nth || spec.spoils_reads() || command, "only reads and commands are counted");
  require(!spec.every || spec.spoils_reads(), "only a fault in reads has an interval");
  require(!spec.count || spec.spoils_reads() || flap,
          "only 'link_flap' and faults in reads repeat");
  require(spec.nth.value_or(1) != 0, "reads and commands are counted from 1");
  require(spec.every.value_or(1) != 0, "the interval must be at least 1");
  require(spec.count.value_or(1) != 0, "the count must be at least 1");
  require(!flap || spec.count != FaultSpec::kUnlimited, "a link flaps a given number of times");
  require(!command || !spec.nth || spec.start == 0,
          "give the command's number or a start time, not both");
  require(spec.bits.value_or(1) == 1 || spec.bits == 2U, "1 bit is corrected, and 2 are fatal");
  require(!spec.duration || flap, "of the faults in a NIC, only 'link_flap' has a duration");
  require(spec.duration || !flap, "the action 'link_flap' needs a duration");
  require(spec.host.has_value(), "a fault in a NIC needs a host");
}

}  // namespace

const std::vector<std::string>& fault_action_names() {
  static const std::vector<std::string> names{"drop",
                                              "corrupt",
                                              "corrupt_before_fcs",
                                              "duplicate",
                                              "delay",
                                              "reorder",
                                              "mark",
                                              "down",
                                              "stall",
                                              "completion_timeout",
                                              "unsupported_request",
                                              "poisoned_tlp",
                                              "ecc_error",
                                              "link_flap",
                                              "command_hang",
                                              "firmware_hang",
                                              "reset"};
  return names;
}

const std::vector<std::string>& read_kind_names() {
  static const std::vector<std::string> names{"payload",         "wqe", "context", "translation",
                                              "doorbell_record", "any"};
  return names;
}

const std::vector<std::string>& packet_kind_names() {
  static const std::vector<std::string> names{
      "any",    "request",    "response", "send", "write",   "read_request", "read_response",
      "atomic", "atomic_ack", "ack",      "nak",  "rnr_nak", "cnp"};
  return names;
}

void FaultSpec::validate() const {
  require(start <= kLongest && duration.value_or(0) <= kLongest, "the time is above an hour");
  require(duration != sim::Time{0}, "the duration must be above 0");
  require(link.empty() || link.size() == 2, "a link is named by its two ends");
  require(!read || spoils_reads(),
          "only 'completion_timeout', 'unsupported_request' and 'poisoned_tlp' strike reads");
  require((!cache && !bits) || action == FaultAction::kEccError,
          "only 'ecc_error' has a cache and bits");
  if (in_device()) return validate_in_device(*this);
  if (action == FaultAction::kStall) {
    require(!chooses_packets(*this) && link.empty(), "a NIC stalls for all packets");
    require(host.has_value(), "the action 'stall' needs a host");
    return;
  }
  require(!host, "only the action 'stall' and faults in a NIC have a host");
  if (action == FaultAction::kDown) {
    require(!chooses_packets(*this), "a link goes down for all packets, in both directions");
    return;
  }
  require(start == 0, "only the actions 'down' and 'stall' have a start time");
  require(!duration || action == FaultAction::kDelay,
          "only the actions 'delay', 'down' and 'stall' have a duration");
  require(duration || action != FaultAction::kDelay, "the action 'delay' needs a duration");

  require(!opcode || operation == PacketKind::kAny, "give an opcode or an operation, not both");
  require(!qp || !flow.empty(),
          "a QP's index needs a flow; qp_number takes the number on the wire");
  require(qp_number.value_or(0) <= protocol::kMask24, "a QP number has 24 bits");
  require(psn.value_or(0) <= protocol::kMask24, "a PSN has 24 bits");
  require(nth.value_or(1) != 0, "packets are counted from 1");
  require(every.value_or(1) != 0, "the interval must be at least 1");
  require(count.value_or(1) != 0, "the count must be at least 1");
}

bool FaultSpec::matches(unsigned sender, const protocol::PacketHeaders& packet) const {
  return from.value_or(sender) == sender && is_of_kind(packet, operation) &&
         (!opcode || *opcode == protocol::selective::meaning_of(packet)) &&
         (!qp_number || *qp_number == packet.destination_qp) &&
         (!psn || *psn == packet.psn.value()) && (!filter || filter(sender, packet));
}

bool FaultSpec::strikes(std::uint64_t occurrence) const {
  const std::uint64_t step = every.value_or(1);
  const std::uint64_t first = nth.value_or(step);
  return occurrence >= first && (occurrence - first) % step == 0 &&
         (occurrence - first) / step < count.value_or(every ? kUnlimited : 1);
}

}  // namespace rnicsim::testbench
