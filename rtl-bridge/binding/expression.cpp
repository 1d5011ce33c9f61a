#include "rtl-bridge/binding/expression.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>

#include "rtl-bridge/binding/binding.h"
#include "traces/text/units.h"

namespace rnicsim::rtl {
namespace {

using sim::InputError;
constexpr std::size_t kNone = std::string_view::npos;

std::uint32_t bit_number(std::string_view text) {
  return static_cast<std::uint32_t>(parse_count(text, {0, 1U << 20U}));
}

/// Takes the prefix that gives the base off `digits`.
unsigned base_of(std::string& digits) {
  const std::size_t tick = digits.find('\'');
  const std::size_t end = tick != kNone ? tick + 2 : digits.starts_with("0") ? 2 : 0;
  if (end == 0 || end > digits.size()) return 10;
  const std::size_t letter = std::string_view("xhbod").find(digits[end - 1]);
  if (letter == kNone) return 10;
  digits.erase(0, end);
  return std::array{16U, 16U, 2U, 8U, 10U}.at(letter);
}

}  // namespace

std::vector<std::string_view> operands_of(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  int depth = 0;
  std::size_t begin = 0;
  for (std::size_t at = 0; at <= text.size(); ++at) {
    if (at == text.size() || (depth == 0 && text[at] == separator)) {
      parts.push_back(trimmed(text.substr(begin, at - begin)));
      begin = at + 1;
    } else if (text[at] == '(' || text[at] == '[') {
      ++depth;
    } else if (text[at] == ')' || text[at] == ']') {
      --depth;
    }
  }
  return parts;
}

Selection Selection::parse(std::string_view text) {
  text = trimmed(text);
  Selection selection;
  selection.inverted = text.starts_with('~') || text.starts_with('!');
  if (selection.inverted) text.remove_prefix(1);
  const std::size_t open = text.find('[');
  selection.name = trimmed(text.substr(0, open));
  if (open == kNone) return selection;

  const auto ends = operands_of(text.substr(open + 1, text.size() - open - 2), ':');
  if (!text.ends_with(']') || ends.size() > 2 || bit_number(ends[0]) < bit_number(ends.back())) {
    throw InputError(fmt::format("'{}' is no slice: write NAME[HIGH:LOW] or NAME[BIT]", text));
  }
  selection.lsb = bit_number(ends.back());
  selection.bits = bit_number(ends[0]) - selection.lsb + 1;
  return selection;
}

std::vector<std::uint8_t> parse_constant(std::string_view text, std::uint32_t bits) {
  std::string digits = plain(text);
  std::erase(digits, '_');
  std::vector<std::uint8_t> value((bits + 7) / 8);
  const unsigned top = 0xFFU >> (-bits % 8);
  if (digits == "-1" || digits == "'1") {
    std::ranges::fill(value, 0xFF);
    value.back() = static_cast<std::uint8_t>(top);
    return value;
  }
  if (digits == "true") digits = "1";
  if (digits == "false" || digits == "'0") digits = "0";
  const unsigned base = base_of(digits);
  const std::string_view known = std::string_view("0123456789abcdef").substr(0, base);
  if (digits.empty() || digits.find_first_not_of(known) != kNone) {
    throw InputError(fmt::format("'{}' is not a number", text));
  }
  for (const char digit : digits) {
    std::size_t carry = known.find(digit);
    for (std::uint8_t& byte : value) {
      carry += std::size_t{byte} * base;
      byte = static_cast<std::uint8_t>(carry);
      carry >>= 8U;
    }
    if (carry != 0 || value.back() > top) {
      throw InputError(fmt::format("{} does not fit in {} bits", text, bits));
    }
  }
  return value;
}

std::uint64_t parse_number(std::string_view text) {
  std::uint64_t value = 0;
  std::memcpy(&value, parse_constant(text, 64).data(), sizeof value);
  return value;
}

const Field& find_field(const std::vector<Field>& fields, std::string_view name) {
  const auto found = std::ranges::find(fields, plain(name), &Field::name);
  if (found != fields.end()) return *found;
  std::vector<std::string> names;
  names.reserve(fields.size());
  for (const Field& field : fields) names.push_back(field.name);
  throw InputError(fmt::format("unknown field '{}'; did you mean '{}'? The fields are {}", name,
                               sim::nearest(name, names), listed(names)));
}

Condition Condition::parse(std::string_view text, const std::vector<Field>& fields) {
  const std::size_t sign = std::min(text.find("=="), text.find("!="));
  const Selection subject = Selection::parse(text.substr(0, sign));
  if (subject.bits != 0) throw InputError("a condition takes a whole field, not a slice");
  Condition condition;
  condition.field_ = find_field(fields, subject.name);
  condition.negated_ = (sign == kNone || text[sign] == '!') != subject.inverted;
  for (const std::string_view range :
       operands_of(sign == kNone ? "0" : text.substr(sign + 2), '|')) {
    const std::size_t dots = range.find("..");
    condition.ranges_.emplace_back(parse_number(range.substr(0, dots)),
                                   parse_number(dots == kNone ? range : range.substr(dots + 2)));
  }
  return condition;
}

std::optional<bool> Condition::holds(const Transaction& transaction) const {
  const std::optional<std::uint64_t> value = field_.get(transaction);
  if (!value) return {};
  const auto covers = [found = *value](const auto& range) {
    return range.first <= found && found <= range.second;
  };
  return std::ranges::any_of(ranges_, covers) != negated_;
}

}  // namespace rnicsim::rtl
