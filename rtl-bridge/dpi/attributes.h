#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace rnicsim::dpi {

/// "qpn=0x11 mtu=1024": the one way in which a call takes many values, since every simulator can
/// format a string and a later key breaks no caller. Everything throws scoreboard::BadCall.
class Attributes {
 public:
  explicit Attributes(std::string_view text);

  std::optional<std::string_view> optional_text(std::string_view key);
  std::string_view text(std::string_view key);

  template <class Number>
  std::optional<Number> optional(std::string_view key,
                                 std::uint64_t most = std::numeric_limits<Number>::max()) {
    const std::optional<std::string_view> value = optional_text(key);
    if (!value) return {};
    return static_cast<Number>(to_number(key, *value, most));
  }
  template <class Number>
  Number number(std::string_view key, std::uint64_t most = std::numeric_limits<Number>::max()) {
    return static_cast<Number>(to_number(key, text(key), most));
  }

  /// What stands beside the key's value in `choices`.
  template <class Value>
  Value choice(std::string_view key, const std::vector<std::pair<std::string_view, Value>>& choices,
               std::string_view otherwise = {}) {
    const std::string_view word =
        otherwise.empty() ? text(key) : optional_text(key).value_or(otherwise);
    std::string known;
    for (const auto& [name, value] : choices) {
      if (name == word) return value;
      known.append(" ").append(name);
    }
    refuse(key, word, "one of" + known);
  }

  /// Refuses a key that nobody has asked for.
  void finish() const;

  static std::uint64_t to_number(std::string_view key, std::string_view value, std::uint64_t most);
  [[noreturn]] static void refuse(std::string_view key, std::string_view value,
                                  const std::string& wanted);

 private:
  std::map<std::string, std::string, std::less<>> values_;  // all in lower case
  std::set<std::string> asked_;
};

}  // namespace rnicsim::dpi
