#include "rtl-bridge/bench/history.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/protocol/ethernet.h"
#include "rtl-bridge/kits/frame_limits.h"
#include "rtl-bridge/predictors/mac_predictors.h"
#include "rtl-bridge/predictors/with_icrc.h"

namespace rnicsim::rtl {
namespace {

std::string describe_headers(const protocol::PacketHeaders& headers) {
  constexpr std::array kPaths{"v2-ipv4", "v2-ipv6", "v1"};
  return fmt::format("{}{} {}, QP {:#x}, PSN {:#x}, payload {}",
                     kPaths.at(static_cast<std::size_t>(headers.encapsulation)),
                     headers.has_vlan ? " VLAN" : "", to_string(headers.opcode),
                     headers.destination_qp, headers.psn.value(), headers.payload_length);
}

std::string describe_control(const std::vector<std::uint8_t>& frame) {
  const auto request = protocol::parse_pause_frame(frame);
  if (!request) return "MAC control";
  if (request->link_level) return fmt::format("PAUSE, {} quanta", request->quanta[0]);
  return fmt::format("PFC, priorities {:#04x}, quanta {}", request->priorities,
                     fmt::join(request->quanta, " "));
}

std::string describe_frame(Interface::Content content, std::vector<std::uint8_t> frame) {
  if (content == Interface::Content::kFrameWithFcs && frame.size() > protocol::kFcsBytes) {
    if (!mac::ends_in_good_fcs(frame)) return "wrong FCS";
    frame.resize(frame.size() - protocol::kFcsBytes);
  }
  if (protocol::is_mac_control(frame)) return describe_control(frame);
  if (content == Interface::Content::kFrame) frame = with_icrc(std::move(frame));
  const FrameKind kind = kind_of(frame);
  const protocol::ParsedFrame parsed = protocol::parse_headers(frame);
  if (kind == FrameKind::kMalformed) return fmt::format("malformed ({})", name(parsed.status));
  if (!parsed.ok()) return std::string(name(kind));
  return describe_headers(parsed.headers) +
         (kind == FrameKind::kGood ? "" : fmt::format(", {}", name(kind)));
}

std::string describe_packet(const Interface& interface, const Transaction& packet) {
  constexpr std::ptrdiff_t kShown = 16;
  const std::vector<std::uint8_t>& bytes = packet.bytes;
  std::string text = fmt::format("{} byte{}{}: ", bytes.size(), bytes.size() == 1 ? "" : "s",
                                 packet.bad ? " with tuser" : "");
  if (interface.content != Interface::Content::kBytes) {
    return text + describe_frame(interface.content, bytes);
  }
  const bool cut = std::ssize(bytes) > kShown;
  return text +
         fmt::format("{:02x}{}",
                     fmt::join(bytes.begin(), cut ? bytes.begin() + kShown : bytes.end(), " "),
                     cut ? " ..." : "");
}

/// Of the fields of a frame's descriptor, only a few are worth a line's room.
bool tells(std::string_view field) {
  constexpr auto kTelling =
      std::to_array<std::string_view>({"encapsulation", "vlan.present", "bth.opcode",
                                       "bth.destination_qp", "bth.psn", "payload_length"});
  const auto fields = protocol::header_fields();
  return std::ranges::find(kTelling, field) != kTelling.end() ||
         std::ranges::find(fields, field, &protocol::HeaderField::name) == fields.end();
}

std::string describe_record(const ItemLayout& layout, const Transaction& record) {
  std::vector<std::string> words;
  for (const BitField& field : layout.fields) {
    const std::uint64_t value = field.get(record.bytes.data());
    if (value == 0 || !tells(field.name)) continue;
    words.push_back(value < 10 ? fmt::format("{}={}", field.name, value)
                               : fmt::format("{}={:#x}", field.name, value));
  }
  return words.empty() ? "zeros" : fmt::format("{}", fmt::join(words, " "));
}

}  // namespace

std::string describe(const Interface& interface, const Transaction& transaction) {
  return interface.kind == Interface::Kind::kPackets
             ? describe_packet(interface, transaction)
             : describe_record(interface.layout, transaction);
}

void History::add_reset(sim::Cycle cycle) {
  entries_[added_++ % entries_.size()] = {{.first = cycle}, kReset};
  std::ranges::fill(counts_, 0);
}

std::vector<std::string> History::lines() const {
  std::vector<Entry> kept;
  for (std::size_t index = added_ - std::min(added_, entries_.size()); index < added_; ++index) {
    kept.push_back(entries_[index % entries_.size()]);
  }
  // A model tells of its transactions when it commits them, which is not the order of their cycles.
  std::ranges::stable_sort(kept, {}, [](const Entry& entry) { return entry.transaction.first; });
  std::vector<std::string> lines;
  for (const auto& [transaction, number] : kept) {
    if (number == kReset) {
      lines.push_back(fmt::format("cycle {}: reset", transaction.first));
      continue;
    }
    const Interface& interface = edge_.interfaces[transaction.interface];
    lines.push_back(fmt::format(
        "cycle {}{}: {} {} #{}, {}", transaction.first,
        transaction.last == transaction.first ? "" : fmt::format("-{}", transaction.last),
        interface.direction == Interface::Direction::kInput ? "input" : "output", interface.name,
        number, describe(interface, transaction)));
  }
  return lines;
}

}  // namespace rnicsim::rtl
