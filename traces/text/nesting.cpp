#include "traces/text/nesting.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "model/sim/error.h"

namespace rnicsim {
namespace {

constexpr std::size_t kDeepest = 64;

/// The place of the last character of the string that opens at `at`.
std::size_t end_of_string(std::string_view text, std::size_t at) {
  const char quote = text[at];
  const std::string_view three = quote == '"' ? R"(""")" : "'''";
  const bool multi_line = text.substr(at).starts_with(three);
  for (at += multi_line ? three.size() : 1; at < text.size(); ++at) {
    if (quote == '"' && text[at] == '\\') {
      ++at;
    } else if (!multi_line && (text[at] == quote || text[at] == '\n')) {
      return at;
    } else if (multi_line && text.substr(at).starts_with(three)) {
      // Its content may end in quotes too.
      return std::min(text.find_first_not_of(quote, at), text.size()) - 1;
    }
  }
  return text.size();
}

}  // namespace

void check_nesting(std::string_view text, const std::string& name) {
  std::vector<std::size_t> inside{0};  // the depth within each open bracket
  std::size_t depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"' || letter == '\'') {
      at = end_of_string(text, at);
    } else if (letter == '#') {
      at = std::min(text.find('\n', at), text.size()) - 1;
    } else if (letter == '.') {
      ++depth;
    } else if (letter == '[' || letter == '{') {
      inside.push_back(++depth);
    } else if (letter == ']' || letter == '}') {
      if (inside.size() > 1) inside.pop_back();
      depth = inside.back();
    } else if (letter == ',' || letter == '\n') {
      depth = inside.back();
    }
    if (depth > kDeepest) {
      throw sim::InputError(fmt::format("{}:{}: nested more than {} deep", name,
                                        1 + std::ranges::count(text.substr(0, at), '\n'),
                                        kDeepest));
    }
  }
}

}  // namespace rnicsim
