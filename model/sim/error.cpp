#include "model/sim/error.h"

#include <algorithm>
#include <cctype>
#include <numeric>

namespace rnicsim::sim {
namespace {

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i <= to.size(); ++i) {
      const std::size_t substitute = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({substitute, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return lower;
}

std::string nearest(std::string_view word, const std::vector<std::string>& candidates) {
  constexpr std::size_t kLongestWord = 128;  // bounds the work, whatever was typed
  const std::string wanted = lower_case(word.substr(0, kLongestWord));
  // A key typed without its prefix ("lanes") is nearer to "pcie.lanes" than any misspelling.
  const auto distance = [&](const std::string& candidate) {
    return candidate.ends_with("." + wanted) ? 0 : edit_distance(wanted, candidate);
  };
  const auto best = std::min_element(
      candidates.begin(), candidates.end(),
      [&](const std::string& a, const std::string& b) { return distance(a) < distance(b); });
  return best == candidates.end() ? std::string() : *best;
}

}  // namespace rnicsim::sim
