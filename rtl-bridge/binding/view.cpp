// What a view is made of, and the way from the golden block's terms to the design's and back.
#include "rtl-bridge/binding/view.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/protocol/icrc.h"
#include "traces/text/units.h"

namespace rnicsim::rtl {
namespace {

using Content = Interface::Content;
using Start = InterfaceBinding::Start;
using Trailer = InterfaceBinding::Trailer;

constexpr std::uint32_t kCrcBytes = 4;
constexpr std::uint32_t kRouteHeaderBytes = 8;

void append_crc(std::vector<std::uint8_t>& bytes, std::uint32_t crc) {
  bytes.resize(bytes.size() + kCrcBytes);
  protocol::store_le32(&bytes[bytes.size() - kCrcBytes], crc);
}

const Field& settable(const std::vector<Field>& fields, const std::string& name) {
  const Field& field = find_field(fields, name);
  if (!field.set) throw sim::InputError(field.name + " follows from other fields; name those");
  return field;
}

/// "data" stands for the fields data0, data1 and so on, as many as fit in `bits`.
std::string with_words(const std::string& text, std::uint32_t bits,
                       const std::vector<Field>& fields) {
  std::string words;
  for (unsigned index = 0; bits != 0 && std::ranges::count(fields, text, &Field::name) == 0;
       ++index) {
    const auto word = std::ranges::find(fields, text + std::to_string(index), &Field::name);
    if (word == fields.end()) break;
    const std::uint32_t used = std::min(bits, word->bits);
    words.insert(0, fmt::format("{}[{}:0]{}", word->name, used - 1, index == 0 ? "" : ", "));
    bits -= used;
  }
  return words.empty() ? text : "{" + words + "}";
}

}  // namespace

View::View(const Interface& interface, const InterfaceBinding& binding, std::uint32_t beat_bytes)
    : interface_(interface),
      binding_(binding),
      beat_bytes_(beat_bytes),
      packets_(interface.kind == Interface::Kind::kPackets),
      has_data_(!binding.data.text.empty()),
      full_beats_(beat_bytes > 1 && binding.keep.text.empty() && binding.count.text.empty() &&
                  binding.empty.text.empty()),
      has_bad_(!binding.bad.text.empty()),
      fields_(fields_of(interface)) {
  const auto field_named = [this](const std::string& name) { return settable(fields_, name); };
  for (const std::string& name : binding.waive.items) {
    if (packets_ && plain(name) == "bad_packets") {
      waives_bad_packets_ = true;
    } else {
      waived_.push_back(binding.waive.read(field_named, name));
    }
  }
  for (const Assignment& assumed : binding.assume) {
    const Field field = assumed.read(field_named, assumed.spelled);
    assumed.read([&](const std::string& text) { return parse_constant(text, field.bits); },
                 assumed.text);
    assumed_.emplace_back(field, parse_number(assumed.text));
  }
  if (!binding.absent_if.text.empty()) {
    absent_if_ = binding.absent_if.read(
        [this](const std::string& text) { return Condition::parse(text, fields_); },
        binding.absent_if.text);
  }
}

std::vector<std::uint32_t> View::add_port(const Assignment& assignment, std::uint32_t bits) {
  const auto parse = [&](const std::string& text) {
    return Term::parse(with_words(text, bits, fields_), bits, fields_);
  };
  std::vector<std::uint32_t> widths;
  for (const Term& term : assignment.read(parse, assignment.text)) {
    widths.push_back(terms_.emplace_back(term).bits());
  }
  return widths;
}

bool View::whole() const {
  return has_data_ && !full_beats_ && binding_.starts_at == Start::kEthernet &&
         binding_.icrc == Trailer::kAsGolden && binding_.fcs == Trailer::kAsGolden;
}

std::vector<std::string> View::unmapped_fields() const {
  std::vector<std::string> names;
  if (packets_ && interface_.direction == Interface::Direction::kOutput) {
    const auto add_if = [&](bool left_out, const char* name) {
      const auto carries = [name](const Term& term) { return term.name() == name; };
      if (left_out && std::ranges::none_of(terms_, carries)) names.emplace_back(name);
    };
    const bool has_fcs = interface_.content == Interface::Content::kFrameWithFcs;
    const bool has_icrc = has_fcs || interface_.content == Interface::Content::kFrameWithIcrc;
    add_if(!has_bad_ && binding_.absent_if.text.empty(), "bad");
    add_if(has_icrc && (binding_.icrc == Trailer::kAbsent || binding_.icrc == Trailer::kZeros),
           "icrc");
    add_if(has_fcs && binding_.fcs == Trailer::kAbsent, "fcs");
  }
  if (has_data_) return names;
  for (const BitField& field : interface_.layout.fields) {
    // An IPv4 address is the low end of the 128 bits.
    const auto carries = [&field](const Term& term) {
      return term.name() == field.name || term.name() + "_low" == field.name ||
             term.name() + "_high" == field.name;
    };
    if (std::ranges::none_of(terms_, carries)) names.push_back(field.name);
  }
  return names;
}

bool View::selective() const { return within_limits_ || binding_.starts_at != Start::kEthernet; }

bool View::accepts(const Transaction& input) const {
  return (!within_limits_ || within_limits_(input)) && (!packets_ || cut(input));
}

void View::assume(Transaction& input, Counts& waived) const {
  const auto carries_bad = [](const Term& term) { return term.name() == "bad"; };
  if (input.bad && !has_bad_ && std::ranges::none_of(terms_, carries_bad)) input.bad = false;
  for (const auto& [field, value] : assumed_) {
    if (field.get(input).value_or(value) == value) continue;
    const Transaction before = input;
    field.set(input, value);
    refresh_checksums(interface_, before, input);
    ++waived[field.name];
  }
}

bool View::omits(const Transaction& output) const {
  return (absent_if_ && absent_if_->holds(output).value_or(false)) || (packets_ && !cut(output));
}

std::uint32_t View::start_in(const Layers& layers) const {
  if (binding_.starts_at == Start::kIp) return layers.ip;
  if (binding_.starts_at == Start::kUdp) return layers.udp;
  if (binding_.starts_at == Start::kBth) return layers.bth;
  if (binding_.starts_at == Start::kPayload) return layers.payload;
  return layers.bth != 0 ? layers.ip : 0;
}

std::optional<View::Cut> View::cut(const Transaction& golden) const {
  Cut cut{.end = static_cast<std::uint32_t>(golden.bytes.size())};
  if (interface_.content == Content::kBytes || whole()) return cut;
  const Layers layers(golden.bytes);
  const bool ethernet = binding_.starts_at == Start::kEthernet;
  if (!ethernet && (cut.begin = start_in(layers)) == 0) return {};
  if (binding_.starts_at == Start::kMasked) cut.before = kRouteHeaderBytes;

  if (interface_.content == Content::kFrameWithFcs) {
    if (!ethernet || binding_.fcs == Trailer::kAbsent) cut.end -= std::min(cut.end, kCrcBytes);
  } else {
    cut.adds_fcs = binding_.fcs == Trailer::kAppended;
  }
  const std::uint32_t icrc_at =
      interface_.content == Content::kFrame ? 0 : stored_icrc({golden.bytes.data(), cut.end});
  const bool stored = icrc_at != 0;
  const Trailer icrc = binding_.icrc;
  if (interface_.content == Content::kFrame) {
    cut.adds_icrc = layers.bth != 0 && (icrc == Trailer::kAppended || icrc == Trailer::kZeros);
  } else if (stored && (icrc == Trailer::kAbsent || icrc == Trailer::kZeros)) {
    cut.end = icrc_at;
    cut.adds_icrc = icrc == Trailer::kZeros;
  } else if (stored && !ethernet && binding_.starts_at != Start::kIp) {
    cut.end = icrc_at + kCrcBytes;  // Ethernet's padding went with its header
  }
  if (cut.begin >= cut.end && !(cut.begin == cut.end && cut.adds_icrc)) return {};
  return cut;
}

void View::project_bytes(const Transaction& golden, std::vector<std::uint8_t>& bytes) const {
  const Cut part = cut(golden).value_or(Cut{});
  bytes.assign(part.before, 0xFF);
  bytes.insert(bytes.end(), golden.bytes.begin() + part.begin, golden.bytes.begin() + part.end);
  if (part.before != 0) mask_for_icrc(Layers(golden.bytes), std::span(bytes).subspan(part.before));
  if (part.adds_icrc) {
    append_crc(bytes, binding_.icrc == Trailer::kZeros ? 0 : protocol::compute_icrc(golden.bytes));
  }
  if (part.adds_fcs) append_crc(bytes, protocol::compute_fcs(bytes));
}

void View::project(const Transaction& golden, Seen& seen) const {
  if (packets_ && has_data_) {
    project_bytes(golden, seen.bytes);
    if (full_beats_)
      seen.bytes.resize((seen.bytes.size() + beat_bytes_ - 1) / beat_bytes_ * beat_bytes_);
  } else if (has_data_) {
    seen.bytes = golden.bytes;
  }
  seen.bad = golden.bad;
  seen.values.clear();
  for (const Term& term : terms_) seen.values.push_back(term.value(golden).value_or(0));
}

void View::restore_bytes(const Seen& seen, Transaction& golden) const {
  if (whole() || golden.bytes.empty()) {
    golden.bytes = seen.bytes;
    if (interface_.content == Content::kFrameWithFcs && binding_.fcs == Trailer::kAbsent) {
      golden.bytes.resize(std::max<std::size_t>(seen.bytes.size(), protocol::kMinFrameBytes));
      append_crc(golden.bytes, protocol::compute_fcs(golden.bytes));
    } else if (interface_.content != Content::kFrameWithFcs && binding_.fcs == Trailer::kAppended) {
      golden.bytes.resize(std::max<std::size_t>(seen.bytes.size(), kCrcBytes + 1) - kCrcBytes);
    }
  } else if (const std::optional<Cut> part = cut(golden); part && part->before == 0) {
    std::copy_n(seen.bytes.begin(),
                std::min<std::size_t>(seen.bytes.size(), part->end - part->begin),
                golden.bytes.begin() + part->begin);
  }
}

void View::restore(const Seen& seen, Transaction& golden) const {
  if (packets_ && has_data_) {
    restore_bytes(seen, golden);
  } else if (has_data_) {
    golden.bytes = seen.bytes;
  } else if (!packets_) {
    golden.bytes.resize(interface_.layout.bytes());
  }
  if (has_bad_) golden.bad = seen.bad;
  // Whether a field is there at all may depend on one that comes later.
  for (int round = 0; round < 2; ++round) {
    for (std::size_t i = 0; i < terms_.size(); ++i) terms_[i].store(seen.values[i], golden);
  }
}

std::string hex(std::uint64_t value) { return fmt::format("{:#x}", value); }

}  // namespace rnicsim::rtl
