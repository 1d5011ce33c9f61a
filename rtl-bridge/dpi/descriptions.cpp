#include "rtl-bridge/dpi/descriptions.h"

#include <algorithm>
#include <bit>

#include "model/protocol/rc_segments.h"
#include "model/protocol/verbs_status.h"
#include "rtl-bridge/scoreboard/verdict.h"
#include "traces/text/words.h"

namespace rnicsim::dpi {

using protocol::CqeSyndrome;
using protocol::Encapsulation;
using protocol::kMask24;
using protocol::Operation;
using protocol::Transport;
using protocol::WqeOpcode;
using scoreboard::BadCall;
using std::uint16_t, std::uint32_t, std::uint64_t, std::uint8_t;

namespace {

constexpr uint32_t kDefaultReads = 16;
constexpr uint32_t kMostRetries = 7;
/// Stands for a status that no check allows.
constexpr auto kUnknownStatus = static_cast<CqeSyndrome>(0xFF);

template <class Parse>
auto read_address(Attributes& words, std::string_view key, Parse parse, const char* wanted) {
  const auto address = parse(words.text(key));
  if (!address) Attributes::refuse(key, words.text(key), wanted);
  return *address;
}

scoreboard::Peer read_peer(Attributes& words) {
  return {.mac = read_address(words, "peer_mac", protocol::parse_mac, "a MAC address"),
          .gid = read_address(words, "peer_ip", protocol::parse_gid, "an IP address"),
          .qpn = words.number<uint32_t>("peer_qpn", kMask24),
          .dscp = words.optional<uint8_t>("dscp", 63),
          .priority = words.optional<uint8_t>("priority", protocol::kPriorities - 1),
          .hop_limit = words.optional<uint8_t>("hop_limit"),
          .udp_source_port = words.optional<uint16_t>("udp_source_port"),
          .flow_label = words.optional<uint32_t>("flow_label", 0xFFFFF)};
}

uint32_t read_access(Attributes& words) {
  return words.optional<uint32_t>("access").value_or(scoreboard::kAllAccess);
}

std::vector<uint8_t> read_inline(Attributes& words) {
  const std::string_view digits = words.optional_text("inline").value_or("");
  if (digits.size() % 2 != 0) Attributes::refuse("inline", digits, "two hex digits for each byte");
  std::vector<uint8_t> bytes;
  for (std::size_t at = 0; at < digits.size(); at += 2) {
    bytes.push_back(
        Attributes::to_number("inline", "0x" + std::string(digits.substr(at, 2)), 0xFF));
  }
  return bytes;
}

}  // namespace

uint32_t read_qpn(Attributes& words) { return words.number<uint32_t>("qpn", kMask24); }

std::vector<protocol::DataSegment> read_segments(Attributes& words) {
  std::vector<protocol::DataSegment> segments;
  for (const std::string_view entry : split_words(words.optional_text("sge").value_or(""), ",")) {
    const std::vector<std::string_view> parts = split_words(entry, ":");
    if (parts.size() != 3) Attributes::refuse("sge", entry, "ADDRESS:LENGTH:KEY");
    segments.push_back({static_cast<uint32_t>(Attributes::to_number("sge", parts[1], UINT32_MAX)),
                        static_cast<uint32_t>(Attributes::to_number("sge", parts[2], UINT32_MAX)),
                        Attributes::to_number("sge", parts[0], UINT64_MAX)});
  }
  return segments;
}

scoreboard::QpConfig read_qp(Attributes& words) {
  scoreboard::QpConfig qp{.qpn = read_qpn(words)};
  qp.transport = words.choice<Transport>(
      "type", {{"rc", Transport::Rc}, {"uc", Transport::Uc}, {"ud", Transport::Ud}}, "rc");
  qp.mac = read_address(words, "mac", protocol::parse_mac, "a MAC address");
  qp.gid = read_address(words, "ip", protocol::parse_gid, "an IP address");
  const auto v2 = protocol::is_ipv4(qp.gid) ? Encapsulation::V2Ipv4 : Encapsulation::V2Ipv6;
  qp.encapsulation =
      words.choice<Encapsulation>("roce", {{"1", Encapsulation::V1}, {"2", v2}}, "2");
  qp.vlan = words.optional<uint16_t>("vlan", 0xFFF);
  if (qp.transport != Transport::Ud) qp.peer = read_peer(words);
  qp.pd = words.optional<uint32_t>("pd").value_or(0);
  qp.access = read_access(words);
  qp.mtu = words.number<uint32_t>("mtu", protocol::kMaxPathMtu);
  if (qp.mtu < protocol::kMinPathMtu || !std::has_single_bit(qp.mtu)) {
    Attributes::refuse("mtu", words.text("mtu"), "256, 512, 1024, 2048 or 4096");
  }
  qp.qkey = words.optional<uint32_t>("qkey").value_or(0);
  qp.pkey = words.optional<uint16_t>("pkey").value_or(protocol::kDefaultPkey);
  qp.send_psn = protocol::Psn(words.optional<uint32_t>("send_psn", kMask24).value_or(0));
  qp.receive_psn = protocol::Psn(words.optional<uint32_t>("receive_psn", kMask24).value_or(0));
  qp.max_reads_out = words.optional<uint32_t>("max_reads_out").value_or(kDefaultReads);
  qp.max_reads_in = words.optional<uint32_t>("max_reads_in").value_or(kDefaultReads);
  qp.retry_count = words.optional<uint32_t>("retry_count", kMostRetries).value_or(kMostRetries);
  qp.rnr_retry = words.optional<uint32_t>("rnr_retry", kMostRetries).value_or(kMostRetries);
  qp.may_drop = words.optional<bool>("may_drop").value_or(false);
  return qp;
}

scoreboard::Region read_region(Attributes& words) {
  scoreboard::Region region{.key = words.number<uint32_t>("key"),
                            .pd = words.optional<uint32_t>("pd").value_or(0),
                            .access = read_access(words),
                            .address = words.number<uint64_t>("address"),
                            .length = words.number<uint64_t>("length")};
  const std::optional<std::string_view> pages = words.optional_text("pages");
  if (!pages) {
    region.bus_address = words.optional<uint64_t>("bus_address").value_or(region.address);
    return region;
  }
  region.page_bytes = words.optional<uint64_t>("page_bytes").value_or(4096);
  for (const std::string_view page : split_words(*pages, ",")) {
    region.pages.push_back(Attributes::to_number("pages", page, UINT64_MAX));
  }
  if (region.pages.empty()) Attributes::refuse("pages", *pages, "a list of addresses");
  return region;
}

scoreboard::SendWork read_send(Attributes& words, Transport transport) {
  scoreboard::SendWork work{.wr_id = words.number<uint64_t>("wr_id")};
  work.opcode = words.choice<WqeOpcode>("opcode", {{"send", WqeOpcode::Send},
                                                   {"write", WqeOpcode::Write},
                                                   {"read", WqeOpcode::Read},
                                                   {"compare_swap", WqeOpcode::CompareSwap},
                                                   {"fetch_add", WqeOpcode::FetchAdd}});
  work.signaled = words.optional<bool>("signaled").value_or(true);
  work.solicited = words.optional<bool>("solicited").value_or(false);
  work.fence = words.optional<bool>("fence").value_or(false);
  work.gather = read_segments(words);
  if (protocol::has_remote_address(work.opcode)) {
    work.remote_address = words.number<uint64_t>("remote_address");
    work.rkey = words.number<uint32_t>("rkey");
  }
  if (work.opcode == WqeOpcode::FetchAdd) work.swap_add = words.number<uint64_t>("add");
  if (work.opcode == WqeOpcode::CompareSwap) {
    work.compare = words.number<uint64_t>("compare");
    work.swap_add = words.number<uint64_t>("swap");
  }
  if (transport == Transport::Ud) {
    work.peer = read_peer(words);
    work.qkey = words.number<uint32_t>("qkey");
  }
  if (protocol::returns_data(work.opcode)) return work;
  work.inline_data = read_inline(words);
  if (!work.inline_data.empty() && !work.gather.empty())
    throw BadCall("give inline or sge, not both");
  if (const auto immediate = words.optional<uint32_t>("immediate")) {
    work.immediate = *immediate;
    work.opcode =
        work.opcode == WqeOpcode::Send ? WqeOpcode::SendImmediate : WqeOpcode::WriteImmediate;
  }
  return work;
}

scoreboard::Completion read_completion(Attributes& words) {
  scoreboard::Completion completion{
      .qpn = words.number<uint32_t>("qpn"),
      .receive = words.choice<bool>("queue", {{"send", false}, {"receive", true}}),
      .wr_id = words.number<uint64_t>("wr_id"),
      .status = kUnknownStatus,
      .byte_len = words.optional<uint32_t>("byte_len"),
      .immediate = words.optional<uint32_t>("immediate"),
      .source_qp = words.optional<uint32_t>("source_qp"),
      .solicited = words.optional<bool>("solicited")};
  const uint32_t status = words.optional<uint32_t>("status").value_or(0);
  for (const auto& [syndrome, number] : protocol::kVerbsStatuses) {
    if (number == status) completion.status = syndrome;
  }
  if (words.optional_text("opcode")) {
    completion.operation =
        words.choice<Operation>("opcode", {{"send", Operation::Send},
                                           {"write", Operation::Write},
                                           {"read", Operation::ReadRequest},
                                           {"compare_swap", Operation::CompareSwap},
                                           {"fetch_add", Operation::FetchAdd}});
  }
  return completion;
}

scoreboard::Completion completion_of(const protocol::Cqe& cqe) {
  using enum protocol::CqeOpcode;
  scoreboard::Completion completion{
      .qpn = cqe.qpn,
      .receive = cqe.opcode != Requester && cqe.opcode != RequesterError,
      .wr_id = cqe.wqe_counter,
      .status = cqe.syndrome,
      .operation = Operation::Unknown,
      .byte_len = cqe.byte_count,
      .source_qp = cqe.source_qp,
      .solicited = cqe.solicited};
  if (protocol::is_error(cqe.opcode) && cqe.syndrome == CqeSyndrome::None) {
    completion.status = kUnknownStatus;
  }
  if (cqe.opcode == Requester) completion.operation = protocol::operation_of(cqe.wqe_opcode);
  if (cqe.opcode == ResponderSend || cqe.opcode == ResponderSendImmediate) {
    completion.operation = Operation::Send;
  }
  if (cqe.opcode == ResponderWriteImmediate) completion.operation = Operation::Write;
  if (cqe.opcode == ResponderSendImmediate || cqe.opcode == ResponderWriteImmediate) {
    completion.immediate = cqe.immediate;
  }
  return completion;
}

}  // namespace rnicsim::dpi
