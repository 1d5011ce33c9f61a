#include "rtl-bridge/kits/frame_limits.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "model/protocol/icrc.h"
#include "model/sim/error.h"
#include "traces/text/units.h"

namespace rnicsim::rtl {
namespace {

using protocol::HeaderField;
using sim::InputError;

constexpr std::array<std::string_view, 10> kKindNames{
    "good",     "padded",         "bad-icrc", "truncated",    "malformed",
    "oversize", "unknown-opcode", "not-roce", "wrong-length", "marked"};

/// A word that stands for a range of one field's values.
struct Word {
  std::string_view field;
  std::string_view word;
  std::string_view range;
};
constexpr auto kWords = std::to_array<Word>({{"encapsulation", "v2-ipv4", "0"},
                                             {"encapsulation", "v2-ipv6", "1"},
                                             {"encapsulation", "v1", "2"},
                                             {"bth.opcode", "rc", "0x00..0x1f"},
                                             {"bth.opcode", "uc", "0x20..0x3f"},
                                             {"bth.opcode", "ud", "0x60..0x7f"},
                                             {"bth.opcode", "cnp", "0x81"},
                                             {"bth.opcode", "xrc", "0xa0..0xbf"}});

const HeaderField* field_for(std::string_view key) {
  if (key == "roce") key = "encapsulation";
  if (key == "vlan") key = "vlan.present";
  const auto fields = protocol::header_fields();
  const auto found = std::ranges::find(fields, key, &HeaderField::name);
  return found == fields.end() ? nullptr : &*found;
}

std::string as_numbers(const HeaderField& field, const std::string& text) {
  if (text == "true" || text == "false") return text == "true" ? "1" : "0";
  std::vector<std::string_view> known;
  for (const Word& word : kWords) {
    if (word.field != field.name) continue;
    if (word.word == text) return std::string(word.range);
    known.push_back(word.word);
  }
  if (!known.empty() && (text.empty() || text[0] < '0' || text[0] > '9')) {
    throw InputError(
        fmt::format("'{}' is not a number, a range or one of {}", text, fmt::join(known, ", ")));
  }
  return text;
}

std::uint32_t kinds_named(const std::vector<std::string>& words) {
  std::uint32_t kinds = 0;
  for (const std::string& word : words) {
    const auto* found = std::ranges::find(kKindNames, plain(word));
    if (found == kKindNames.end()) {
      throw InputError(fmt::format("'{}' is not one of {}", word, fmt::join(kKindNames, ", ")));
    }
    kinds |= 1U << (found - kKindNames.begin());
  }
  if ((kinds & 1U) == 0) throw InputError("\"good\" must be among them");
  return kinds;
}

}  // namespace

std::string_view name(FrameKind kind) { return kKindNames.at(static_cast<std::size_t>(kind)); }

FrameKind kind_of(protocol::Bytes frame) {
  using protocol::ParseStatus;
  const protocol::ParsedFrame parsed = protocol::parse_frame(frame);
  if (!parsed.roce) return FrameKind::kNotRoce;
  if (parsed.status == ParseStatus::Truncated) return FrameKind::kTruncated;
  if (parsed.status == ParseStatus::UnknownOpcode) return FrameKind::kUnknownOpcode;
  if (!parsed.ok()) return FrameKind::kMalformed;
  if (parsed.headers.payload_length > protocol::kMaxPathMtu) return FrameKind::kOversize;
  if (!protocol::icrc_matches(frame, parsed.icrc_offset)) return FrameKind::kBadIcrc;
  return frame.size() > parsed.end_offset() ? FrameKind::kPadded : FrameKind::kGood;
}

FrameLimits::FrameLimits(const Limits& limits) : beat_bytes_(limits.beat_bytes) {
  fields_["encapsulation"] = {{0, 2}};
  for (const auto& [key, words] : limits.allowed) {
    try {
      read(key, words);
    } catch (const InputError& error) {
      throw InputError(fmt::format("limit '{}': {}", key, error.what()));
    }
  }
  if (limits.min_length != 0 || limits.max_length != UINT32_MAX || limits.length_multiple != 1 ||
      fields_.contains("payload_length")) {
    for (const FrameKind kind : {FrameKind::kOversize, FrameKind::kWrongLength}) {
      kinds_ &= ~(1U << static_cast<unsigned>(kind));
    }
  }

  const std::uint32_t longest = std::min(limits.max_length, protocol::kMaxPathMtu);
  for (std::uint32_t length = limits.min_length; length <= longest; ++length) {
    if (length % limits.length_multiple == 0 && allows("payload_length", length)) {
      lengths_.push_back(length);
    }
  }
  if (lengths_.empty()) throw InputError("the limits allow no payload length from 0 to 4096");
  for (unsigned code = 0; code < protocol::kOpcodeTraits.size(); ++code) {
    const protocol::OpcodeTraits& traits = protocol::kOpcodeTraits[code];
    if (traits.known() && allows("bth.opcode", code) &&
        (traits.has_payload || lengths_.front() == 0)) {
      opcodes_.push_back(static_cast<protocol::Opcode>(code));
    }
  }
  if (opcodes_.empty()) throw InputError("the limits allow no opcode that RoCE has");
}

void FrameLimits::read(const std::string& key, const std::vector<std::string>& words) {
  if (key == "frames") kinds_ = kinds_named(words);
  const HeaderField* field = field_for(key);
  if (field == nullptr) return;
  if (words.empty()) throw InputError("the list is empty");
  const std::uint64_t most = field->name == "encapsulation" ? 2 : ~0ULL >> (64 - field->bits);
  std::vector<Range> ranges;
  for (const std::string& word : words) {
    const std::string text = as_numbers(*field, plain(word));
    const std::size_t dots = text.find("..");
    const std::uint64_t least = parse_count(text.substr(0, dots), {0, most});
    ranges.push_back({least, dots == std::string::npos
                                 ? least
                                 : parse_count(text.substr(dots + 2), {least, most})});
  }
  fields_[std::string(field->name)] = std::move(ranges);
}

void FrameLimits::check_keys(const Limits& limits, std::vector<std::string> others) {
  others.insert(others.end(), {"frames", "roce", "vlan"});
  for (const HeaderField& field : protocol::header_fields()) others.emplace_back(field.name);
  for (const auto& [key, words] : limits.allowed) {
    if (std::ranges::find(others, key) != others.end()) continue;
    throw InputError(fmt::format("unknown limit '{}'; the nearest is '{}' (there are {})", key,
                                 sim::nearest(key, others), fmt::join(others, ", ")));
  }
}

bool FrameLimits::allows(FrameKind kind) const {
  return ((kinds_ >> static_cast<unsigned>(kind)) & 1U) != 0;
}

bool FrameLimits::allows(std::string_view field, std::uint64_t value) const {
  const auto found = fields_.find(field);
  return found == fields_.end() || std::ranges::any_of(found->second, [value](Range range) {
           return range.least <= value && value <= range.most;
         });
}

bool FrameLimits::allows(const protocol::PacketHeaders& headers) const {
  if (headers.payload_length <= protocol::kMaxPathMtu &&
      !std::ranges::binary_search(lengths_, headers.payload_length)) {
    return false;
  }
  return std::ranges::all_of(fields_, [&](const auto& limited) {
    const HeaderField& field = *field_for(limited.first);
    return !field.present(headers) || allows(field.name, field.get(headers));
  });
}

bool FrameLimits::allows_frame(protocol::Bytes frame) const {
  if (!allows(kind_of(frame))) return false;
  const protocol::ParsedFrame parsed = protocol::parse_headers(frame);
  if (parsed.ok() || parsed.status == protocol::ParseStatus::UnknownOpcode) {
    const bool padded = frame.size() > parsed.end_offset();
    return allows(parsed.headers) && (!padded || allows(FrameKind::kPadded));
  }
  return !parsed.roce ||
         (allows("encapsulation", static_cast<unsigned>(parsed.headers.encapsulation)) &&
          allows("vlan.present", parsed.headers.has_vlan ? 1 : 0));
}

std::uint64_t FrameLimits::draw(std::string_view field, sim::Random& random,
                                std::uint64_t otherwise) const {
  const auto found = fields_.find(field);
  if (found == fields_.end()) return otherwise;
  const Range range = found->second[random.below(found->second.size())];
  const std::uint64_t count = range.most - range.least + 1;
  return range.least + (count == 0 ? random.next() : random.next() % count);
}

std::uint32_t FrameLimits::nearest_length(std::uint32_t wanted) const {
  const auto found = std::ranges::lower_bound(lengths_, wanted);
  return found == lengths_.end() ? lengths_.back() : *found;
}

}  // namespace rnicsim::rtl
