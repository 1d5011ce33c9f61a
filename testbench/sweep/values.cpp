#include <fmt/core.h>

#include "testbench/scenario/traffic_keys.h"
#include "testbench/sweep/keys.h"
#include "testbench/sweep/plan.h"
#include "traces/text/units.h"

namespace rnicsim::testbench::sweep {
namespace {

using sim::InputError;

std::vector<std::string> spell_out(const std::string& key, const std::string& range) {
  const std::string text = plain(range);
  const std::size_t dots = text.find("..");
  const std::size_t mark = std::min(text.find_first_of("x*+", dots), text.size());
  const std::uint64_t last = amount_of(key, text.substr(dots + 2, mark - dots - 2));
  const bool times = mark != text.size() && text[mark] != '+';
  const std::uint64_t step = mark == text.size() ? 1 : amount_of(key, text.substr(mark + 1));
  std::uint64_t value = amount_of(key, text.substr(0, dots));
  if (value > last || step < (times ? 2U : 1U) || (times && value == 0)) {
    throw InputError(fmt::format("'{}' never reaches its end", range));
  }
  std::vector<std::string> values{std::to_string(value)};
  while (times ? value <= last / step : last - value >= step) {
    if (values.size() == kMostRuns) {
      throw InputError(
          fmt::format("'{}' has more values than the limit of {} runs", range, kMostRuns));
    }
    values.push_back(std::to_string(value = times ? value * step : value + step));
  }
  return values;
}

bool is_range(const Entry& axis, const std::string& text) {
  return text.find("..") != std::string::npos && std::isdigit(text.front()) != 0 &&
         !axis.key.ends_with("size_mix");
}

}  // namespace

std::uint64_t amount_of(const std::string& key, const std::string& text) {
  return key == "rate" || key.ends_with(".rate") ? to_rate(text) : parse_size(text);
}

std::vector<Entry> values_of(const Entry& axis) {
  std::vector<Entry> values;
  const Entry::Kind kind = axis.kind == Entry::Kind::kFlag ? axis.kind : Entry::Kind::kText;
  for (const std::string& item : axis.values()) {
    for (const std::string& text :
         is_range(axis, item)
             ? axis.read([&](const std::string& range) { return spell_out(axis.key, range); }, item)
             : std::vector{item}) {
      values.push_back({axis.key, text, kind, axis.place});
    }
    if (values.size() > kMostRuns)
      axis.refuse(fmt::format("more values than the limit of {} runs", kMostRuns));
  }
  if (values.empty()) axis.refuse("the list is empty");
  return values;
}

}  // namespace rnicsim::testbench::sweep
