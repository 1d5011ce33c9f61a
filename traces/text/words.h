// Cutting and making text. All of it is inline, so the C library can use it without the model.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace rnicsim {

/// The parts of `text` between any of the `separators`, empty ones too: there is at least one.
inline std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  for (std::size_t at = 0; at <= text.size();) {
    const std::size_t end = std::min(text.find_first_of(separators, at), text.size());
    parts.push_back(text.substr(at, end - at));
    at = end + 1;
  }
  return parts;
}

/// The same without the empty ones.
inline std::vector<std::string_view> split_words(std::string_view text,
                                                 std::string_view separators) {
  std::vector<std::string_view> words = split(text, separators);
  std::erase(words, std::string_view());
  return words;
}

/// Returns whether `part` was there.
inline bool replace_all(std::string& text, std::string_view part, std::string_view with) {
  if (text.find(part) == std::string::npos) return false;
  std::string result;
  std::size_t from = 0;
  for (std::size_t at = 0; (at = text.find(part, from)) != std::string::npos;) {
    result.append(text, from, at - from).append(with);
    from = at + part.size();
  }
  result.append(text, from);
  text = std::move(result);
  return true;
}

/// "1 frame", "2 frames".
inline std::string counted(std::uint64_t count, std::string_view noun) {
  return std::to_string(count).append(" ").append(noun).append(count == 1 ? "" : "s");
}

/// `text` as the content of an element or an attribute of HTML or XML.
inline std::string escaped_for_markup(std::string_view text) {
  std::string markup;
  for (const char letter : text) {
    if (std::string_view("<>&'\"").find(letter) == std::string_view::npos) {
      markup += letter;
    } else {
      markup.append("&#").append(std::to_string(int{letter})).append(";");
    }
  }
  return markup;
}

}  // namespace rnicsim
