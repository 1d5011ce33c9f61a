#include "rtl-bridge/kits/value_limits.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/sim/error.h"
#include "traces/text/units.h"

namespace rnicsim::rtl {
namespace {

std::string as_number(const std::string& word) {
  if (word == "true") return "1";
  return word == "false" ? "0" : word;
}

}  // namespace

ValueLimits::ValueLimits(const Limits& limits, const std::map<std::string, std::uint64_t>& most) {
  for (const auto& [key, words] : limits.allowed) {
    const auto known = most.find(key);
    if (known == most.end()) {
      std::vector<std::string> keys;
      keys.reserve(most.size());
      for (const auto& entry : most) keys.push_back(entry.first);
      throw sim::InputError(
          fmt::format("unknown limit '{}'; there are {}", key, fmt::join(keys, ", ")));
    }
    try {
      if (words.empty()) throw sim::InputError("the list is empty");
      for (const std::string& word : words) {
        const std::string text = as_number(plain(word));
        const std::size_t dots = text.find("..");
        const std::uint64_t least = parse_count(text.substr(0, dots), {0, known->second});
        ranges_[key].push_back(
            {least, dots == std::string::npos
                        ? least
                        : parse_count(text.substr(dots + 2), {least, known->second})});
      }
    } catch (const sim::InputError& error) {
      throw sim::InputError(fmt::format("limit '{}': {}", key, error.what()));
    }
  }
}

bool ValueLimits::allows(const std::string& key, std::uint64_t value) const {
  const auto found = ranges_.find(key);
  return found == ranges_.end() || std::ranges::any_of(found->second, [value](Range range) {
           return range.least <= value && value <= range.most;
         });
}

std::uint64_t ValueLimits::fit(const std::string& key, std::uint64_t wanted) const {
  if (allows(key, wanted)) return wanted;
  const std::vector<Range>& ranges = ranges_.at(key);
  const Range range = ranges[wanted % ranges.size()];
  return range.least + wanted / ranges.size() % (range.most - range.least + 1);
}

}  // namespace rnicsim::rtl
