#include "rtl-bridge/dpi/attributes.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "rtl-bridge/scoreboard/verdict.h"
#include "traces/text/words.h"

namespace rnicsim::dpi {

using scoreboard::BadCall;

namespace {

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

}  // namespace

Attributes::Attributes(std::string_view text) {
  const std::string lower = lower_case(text);
  for (const std::string_view word : split_words(lower, " \t\r\n")) {
    const std::size_t equals = word.find('=');
    if (equals == std::string_view::npos) throw BadCall(fmt::format("'{}' is not KEY=VALUE", word));
    if (!values_.emplace(word.substr(0, equals), word.substr(equals + 1)).second) {
      throw BadCall(fmt::format("'{}' is given twice", word.substr(0, equals)));
    }
  }
}

std::optional<std::string_view> Attributes::optional_text(std::string_view key) {
  const auto found = values_.find(*asked_.insert(lower_case(key)).first);
  if (found == values_.end()) return {};
  return found->second;
}

std::string_view Attributes::text(std::string_view key) {
  const std::optional<std::string_view> value = optional_text(key);
  if (!value) throw BadCall(fmt::format("'{}' is missing", key));
  return *value;
}

void Attributes::finish() const {
  for (const auto& [key, value] : values_) {
    if (asked_.contains(key)) continue;
    std::string known;
    for (const std::string& each : asked_) known += " " + each;
    throw BadCall(fmt::format("'{}' is no key here; the keys are:{}", key, known));
  }
}

std::uint64_t Attributes::to_number(std::string_view key, std::string_view value,
                                    std::uint64_t most) {
  const bool hexadecimal = value.starts_with("0x");
  const char* last = value.data() + value.size();
  std::uint64_t number = 0;
  const auto [end, error] =
      std::from_chars(value.data() + (hexadecimal ? 2 : 0), last, number, hexadecimal ? 16 : 10);
  if (error != std::errc() || end != last || number > most) {
    refuse(key, value, fmt::format("a number from 0 to {:#x}", most));
  }
  return number;
}

void Attributes::refuse(std::string_view key, std::string_view value, const std::string& wanted) {
  throw BadCall(fmt::format("{}: '{}' is not {}", key, value, wanted));
}

}  // namespace rnicsim::dpi
