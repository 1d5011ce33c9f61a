// Holds what a design put out against what the golden block would have.
#include <fmt/core.h>

#include <algorithm>

#include "model/protocol/frame.h"
#include "rtl-bridge/binding/view.h"

namespace rnicsim::rtl {
namespace {

Mismatch mismatch(std::string field, std::uint64_t expected, std::uint64_t actual,
                  sim::Cycle cycle) {
  return {{std::move(field), hex(expected), hex(actual)}, cycle};
}

}  // namespace

std::optional<Mismatch> View::compare(Transaction& expected, const Seen& actual,
                                      Counts& waived) const {
  std::optional<Mismatch> found = differ(expected, actual);
  if (!found || !waives()) return found;
  if (waives_bad_packets_ && expected.bad && actual.bad) {
    ++waived["bad_packets"];
    return {};
  }

  Transaction theirs = expected;
  restore(actual, theirs);
  Transaction adopted = expected;
  std::vector<std::pair<const Field*, std::uint64_t>> choices;
  for (const Field& field : waived_) {
    if (const auto choice = field.get(theirs); choice && field.get(expected)) {
      choices.emplace_back(&field, *choice);
    }
  }
  // Checksums follow the fields that they cover, unless they are waived too.
  for (const auto& [field, choice] : choices) field->set(adopted, choice);
  refresh_checksums(interface_, expected, adopted);
  for (const auto& [field, choice] : choices) field->set(adopted, choice);
  if ((found = differ(adopted, actual))) return found;

  for (const auto& [field, choice] : choices) {
    if (field->get(expected) != choice) ++waived[field->name];
  }
  expected = std::move(adopted);
  return {};
}

std::optional<Mismatch> View::differ(const Transaction& expected, const Seen& actual) const {
  std::optional<Mismatch> found;
  if (packets_ && has_data_) {
    found = differ_in_packet(expected, actual);
  } else if (has_data_ && expected.bytes != actual.bytes) {
    for (const BitField& field : interface_.layout.fields) {
      const std::uint64_t wanted = field.get(expected.bytes.data());
      const std::uint64_t got = field.get(actual.bytes.data());
      if (wanted != got) return mismatch(field.name, wanted, got, actual.last);
    }
  }
  if (found && found->cycle < actual.values_at) return found;
  for (std::size_t i = 0; i < terms_.size(); ++i) {
    const std::optional<std::uint64_t> wanted = terms_[i].value(expected);
    if (wanted && !terms_[i].agree(*wanted, actual.values[i])) {
      return mismatch(terms_[i].name(), *wanted, actual.values[i], actual.values_at);
    }
  }
  return found;
}

std::optional<Mismatch> View::differ_in_packet(const Transaction& expected,
                                               const Seen& actual) const {
  if (!whole()) project_bytes(expected, scratch_);
  const std::vector<std::uint8_t>& wanted = whole() ? expected.bytes : scratch_;
  const auto cycle_of = [&](std::size_t offset) {
    const std::size_t beat = offset / beat_bytes_;
    return beat < actual.beats.size() ? actual.beats[beat] : actual.last;
  };

  std::size_t common = std::min(wanted.size(), actual.bytes.size());
  // What stands in for an ICRC may be anything.
  if (binding_.icrc == InterfaceBinding::Trailer::kZeros &&
      cut(expected).value_or(Cut{}).adds_icrc) {
    common = std::min(common, wanted.size() - protocol::kIcrcBytes);
  }
  if (!std::equal(wanted.data(), wanted.data() + common, actual.bytes.data())) {
    const auto [golden, got] = std::ranges::mismatch(wanted, actual.bytes);
    const auto offset = static_cast<std::uint32_t>(golden - wanted.begin());
    return Mismatch{differ_in_byte(expected, offset, *golden, *got), cycle_of(offset)};
  }
  const std::size_t slack = full_beats_ ? beat_bytes_ - 1 : 0;
  if (actual.bytes.size() < wanted.size() || actual.bytes.size() > wanted.size() + slack) {
    return Mismatch{{"length", fmt::format("{} bytes", wanted.size()),
                     fmt::format("{} bytes", actual.bytes.size())},
                    cycle_of(common - 1)};
  }
  if (has_bad_ && expected.bad != actual.bad) {
    return mismatch("user", expected.bad ? 1 : 0, actual.bad ? 1 : 0, actual.last);
  }
  return {};
}

Difference View::differ_in_byte(const Transaction& expected, std::uint32_t offset,
                                std::uint8_t wanted, std::uint8_t got) const {
  // Where fields share the byte, the user needs the one to waive.
  const Cut part = cut(expected).value_or(Cut{});
  if (part.before == 0 && part.begin + offset < part.end) {
    Transaction theirs = expected;
    theirs.bytes[part.begin + offset] = got;
    for (const Field& field : fields_) {
      const std::optional<std::uint64_t> golden = field.get(expected);
      const std::optional<std::uint64_t> actual = field.get(theirs);
      if (field.set && field.bits < 8 && golden && actual && golden != actual) {
        return {field.name, hex(*golden), hex(*actual)};
      }
    }
  }
  return {name_of(expected, offset), hex(wanted), hex(got)};
}

std::string View::name_of(const Transaction& expected, std::uint32_t offset) const {
  const Cut part = cut(expected).value_or(Cut{});
  if (offset < part.before) return "the ones before the IP header";
  const std::uint32_t at = offset - part.before + part.begin;
  if (at >= part.end)
    return part.adds_icrc && at < part.end + protocol::kIcrcBytes ? "icrc" : "fcs";
  if (interface_.content == Interface::Content::kFrameWithFcs &&
      at + protocol::kFcsBytes >= expected.bytes.size()) {
    return "fcs";
  }
  return name_byte(interface_, expected.bytes, at);
}

}  // namespace rnicsim::rtl
