#include "rtl-bridge/scoreboard/qp.h"

#include <fmt/core.h>

#include "model/protocol/frame.h"

namespace rnicsim::scoreboard {

using protocol::CqeSyndrome;
using protocol::Operation;
using protocol::PacketHeaders;

namespace {

std::string name_of(Operation operation) {
  switch (operation) {
    case Operation::Send:
      return "send";
    case Operation::Write:
      return "write";
    case Operation::ReadRequest:
      return "read";
    case Operation::CompareSwap:
      return "compare_swap";
    case Operation::FetchAdd:
      return "fetch_add";
    default:
      return "another";
  }
}

template <class Value>
void compare_if_known(std::string_view field, const std::optional<Value>& expected,
                      const std::optional<Value>& actual, Verdict& verdict) {
  if (expected && actual) verdict.compare(field, *expected, *actual);
}

}  // namespace

CqeSyndrome Receive::fault(std::uint64_t end) const {
  if (end > buffer.length) return CqeSyndrome::LocalLength;
  return end > buffer.usable ? CqeSyndrome::LocalProtection : CqeSyndrome::None;
}

PacketHeaders Qp::addressed(const Peer& peer, const PacketHeaders& actual) const {
  PacketHeaders headers = actual;
  headers.encapsulation = config.encapsulation;
  headers.source_mac = config.mac;
  headers.source_gid = config.gid;
  headers.destination_mac = peer.mac;
  headers.destination_gid = peer.gid;
  headers.destination_qp = peer.qpn;
  headers.pkey = config.pkey;
  headers.has_vlan = config.vlan.has_value();
  // A CNP travels in a class of its own.
  const bool cnp = actual.opcode == protocol::Opcode::Cnp;
  const unsigned priority = !cnp && peer.priority ? *peer.priority : protocol::priority_of(actual);
  if (config.vlan) headers.vlan_tci = protocol::vlan_tci(priority, *config.vlan);
  if (cnp) return headers;
  if (peer.dscp) {
    headers.traffic_class = *peer.dscp << 2U | (actual.traffic_class & protocol::kEcnMask);
  }
  headers.hop_limit = peer.hop_limit.value_or(actual.hop_limit);
  headers.udp_source_port = peer.udp_source_port.value_or(actual.udp_source_port);
  headers.flow_label = peer.flow_label.value_or(actual.flow_label);
  headers.bth_reserved6 = headers.bth_reserved7 = headers.deth_reserved = 0;
  headers.solicited = false;
  return headers;
}

void Qp::compare(const PacketHeaders& expected, const PacketHeaders& actual) const {
  if (expected == actual) return;
  for (const protocol::HeaderField& field : protocol::header_fields()) {
    if (field.present(expected))
      verdict.compare(field.name, field.get(expected), field.get(actual));
  }
}

void Qp::compare_payload(const Buffer& buffer, std::uint64_t offset, protocol::Bytes payload,
                         Memory::Tick since, Order order) const {
  if (const auto wrong = memory.misread(buffer, offset, payload, since, order)) {
    verdict.compare(fmt::format("payload[{}]", wrong->at), wrong->expected, payload[wrong->at]);
  }
}

void Qp::fail_status(CqeSyndrome expected, CqeSyndrome actual) const {
  verdict.fail("status", std::string(name(expected)), std::string(name(actual)));
}

void Qp::fail_early(std::uint64_t bytes_due) const {
  verdict.fail("before_data", "all data in memory first",
               fmt::format("{} bytes of a packet still unwritten", bytes_due));
}

Completion completion_of(const PacketHeaders& last, std::uint64_t bytes) {
  const protocol::OpcodeTraits& packet = protocol::traits(last.opcode);
  Completion completion{.operation = packet.operation,
                        .byte_len = static_cast<std::uint32_t>(bytes),
                        .solicited = last.solicited};
  if (packet.has(protocol::kImmDt)) completion.immediate = last.immediate;
  if (packet.has(protocol::kDeth)) completion.source_qp = last.source_qp;
  return completion;
}

void compare_completions(const Completion& expected, const Completion& actual, Verdict& verdict) {
  if (expected.operation && actual.operation && expected.operation != actual.operation) {
    verdict.fail("opcode", name_of(*expected.operation), name_of(*actual.operation));
  }
  if (expected.immediate != actual.immediate) {
    verdict.fail("immediate", expected.immediate ? hex(*expected.immediate) : "none",
                 actual.immediate ? hex(*actual.immediate) : "none");
  }
  compare_if_known("byte_len", expected.byte_len, actual.byte_len, verdict);
  compare_if_known("source_qp", expected.source_qp, actual.source_qp, verdict);
  compare_if_known("solicited", expected.solicited, actual.solicited, verdict);
}

}  // namespace rnicsim::scoreboard
