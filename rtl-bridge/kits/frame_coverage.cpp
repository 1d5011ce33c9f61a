#include "rtl-bridge/kits/frame_coverage.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "rtl-bridge/predictors/with_icrc.h"

namespace rnicsim::rtl {
namespace {

using protocol::ParseStatus;

constexpr std::array kEncapsulations{"v2-ipv4", "v2-ipv6", "v1"};

std::string opcode_bin(protocol::Opcode opcode) { return "opcode: " + to_string(opcode); }

std::string path_bin(unsigned encapsulation, bool tagged) {
  return fmt::format("path: {}{}", kEncapsulations.at(encapsulation), tagged ? " with VLAN" : "");
}

std::string tail_bin(std::uint32_t length, std::uint32_t beat_bytes) {
  return fmt::format("payload: {:3} bytes in its last beat", (length - 1) % beat_bytes + 1);
}

std::string fault_bin(ParseStatus status) { return fmt::format("malformed: {}", name(status)); }

bool can_happen(ParseStatus status, const FrameLimits& limits) {
  const bool ipv4 = limits.allows("encapsulation", 0);
  const auto any_opcode = [&](bool has_payload) {
    return std::ranges::any_of(limits.opcodes(), [&](protocol::Opcode opcode) {
      return traits(opcode).has_payload == has_payload;
    });
  };
  switch (status) {
    case ParseStatus::Ipv4Options:
    case ParseStatus::Ipv4Fragment:
    case ParseStatus::BadIpv4Checksum:
      return ipv4;
    case ParseStatus::BadNextHeader:
      return limits.allows("encapsulation", 2);
    case ParseStatus::BadUdpLength:
      return ipv4 || limits.allows("encapsulation", 1);
    case ParseStatus::BadPadCount:
      return any_opcode(true);
    case ParseStatus::UnexpectedPayload:
      return any_opcode(false);
    default:
      return status != ParseStatus::UnknownOpcode;
  }
}

bool allows_unknown_opcode(const FrameLimits& limits) {
  for (unsigned code = 0; code < protocol::kOpcodeTraits.size(); ++code) {
    if (!protocol::kOpcodeTraits[code].known() && limits.allows("bth.opcode", code)) return true;
  }
  return false;
}

}  // namespace

std::string bin_of(FrameKind kind) { return fmt::format("frame: {}", name(kind)); }

HeaderBins::HeaderBins(const FrameLimits& limits, Coverage& coverage)
    : coverage_(coverage),
      beat_bytes_(limits.beat_bytes()),
      shortest_(limits.lengths().front()),
      longest_(limits.lengths().back()) {
  bool payloads = false;
  for (const protocol::Opcode opcode : limits.opcodes()) {
    coverage.declare(opcode_bin(opcode));
    payloads = payloads || traits(opcode).has_payload;
  }
  if (limits.allows(FrameKind::kUnknownOpcode) && allows_unknown_opcode(limits)) {
    coverage.declare(bin_of(FrameKind::kUnknownOpcode));
  }
  for (unsigned encapsulation = 0; encapsulation < kEncapsulations.size(); ++encapsulation) {
    for (const unsigned tags : {0U, 1U}) {
      if (limits.allows("encapsulation", encapsulation) && limits.allows("vlan.present", tags)) {
        coverage.declare(path_bin(encapsulation, tags != 0));
      }
    }
  }
  if (!payloads) return;
  coverage.declare("payload: shortest");
  coverage.declare("payload: longest");
  for (const std::uint32_t length : limits.lengths()) {
    if (length > shortest_ + 3 * beat_bytes_) break;
    if (length != 0) coverage.declare(tail_bin(length, beat_bytes_));
  }
}

void HeaderBins::see(const protocol::PacketHeaders& headers) {
  coverage_.hit(opcode_bin(headers.opcode));
  coverage_.hit(path_bin(static_cast<unsigned>(headers.encapsulation), headers.has_vlan));
  if (!traits(headers.opcode).has_payload) return;
  const std::uint32_t length = headers.payload_length;
  if (length == shortest_) coverage_.hit("payload: shortest");
  if (length == longest_) coverage_.hit("payload: longest");
  if (length != 0) coverage_.hit(tail_bin(length, beat_bytes_));
}

FrameCoverage::FrameCoverage(const Limits& limits, bool has_icrc, Coverage& coverage)
    : limits_(limits), headers_(limits_, coverage), has_icrc_(has_icrc), coverage_(coverage) {
  using enum FrameKind;
  for (const FrameKind kind :
       {kGood, kPadded, kBadIcrc, kTruncated, kOversize, kNotRoce, kMarked}) {
    if (limits_.allows(kind) && (has_icrc || kind != kBadIcrc)) coverage.declare(bin_of(kind));
  }
  if (!limits_.allows(kMalformed)) return;
  for (auto code = static_cast<unsigned>(ParseStatus::BadIpVersion);
       code <= static_cast<unsigned>(ParseStatus::UnexpectedPayload); ++code) {
    const auto status = static_cast<ParseStatus>(code);
    if (can_happen(status, limits_)) coverage.declare(fault_bin(status));
  }
}

void FrameCoverage::see(const Transaction& transaction) {
  if (transaction.interface != 0) return;
  if (transaction.bad) coverage_.hit(bin_of(FrameKind::kMarked));
  if (has_icrc_) return see_frame(transaction.bytes);
  see_frame(with_icrc(transaction.bytes));
}

void FrameCoverage::see_frame(protocol::Bytes frame) {
  const FrameKind kind = kind_of(frame);
  const protocol::ParsedFrame parsed = protocol::parse_frame(frame);
  coverage_.hit(kind == FrameKind::kMalformed ? fault_bin(parsed.status) : bin_of(kind));
  if (parsed.ok()) headers_.see(parsed.headers);
}

}  // namespace rnicsim::rtl
