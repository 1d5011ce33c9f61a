#include "testbench/sweep/search.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>
#include <sstream>

#include "testbench/scenario/table_reader.h"
#include "testbench/sweep/measure.h"
#include "testbench/sweep/statistics.h"
#include "traces/text/units.h"

namespace rnicsim::testbench::sweep {
namespace {

using sim::InputError;

constexpr std::uint64_t kLeastCeiling = 1U << 16U;
constexpr std::uint64_t kMostEntries = 1U << 22U;

bool meets(const PointResult& point, const Target& target) {
  const std::vector<Summary> summaries = summarise(point);
  return !summaries.empty() && std::ranges::all_of(summaries, [&](const Summary& summary) {
    const double mean = summary.metrics.at(target.metric).mean;
    return target.at_least ? mean >= target.value : mean <= target.value;
  });
}

/// One point's search. Sizes are counted in sets, so that each is a multiple of the ways.
class Bisection {
 public:
  Bisection(const Plan& plan, Point point, const std::vector<std::string>& keys)
      : point_(std::move(point)) {
    Scenario scenario = scenario_at(plan, point_, 0);
    sim::ParamSet params;
    scenario.settings.declare(params);
    std::uint64_t qps = 0;
    for (const FlowSpec& flow : scenario.flows) qps += flow.qps;
    for (const std::string& key : keys) {
      const sim::Param::Value ways = params.find(key.substr(0, key.rfind('.')) + ".ways").get();
      const std::uint64_t step = std::max<std::uint64_t>(std::get<std::uint64_t>(ways), 1);
      const std::uint64_t ceiling = std::clamp(4 * qps, kLeastCeiling, kMostEntries);
      caches_.push_back({key, step, std::max<std::uint64_t>(ceiling / step, 1)});
    }
  }

  [[nodiscard]] bool done() const { return current_ == caches_.size(); }
  [[nodiscard]] const Finding& finding() const { return finding_; }

  [[nodiscard]] Point candidate() const {
    Point point = point_;
    for (const Cache& cache : caches_) {
      const std::uint64_t sets =
          finding_.met && &cache == &caches_[current_] ? middle() : cache.enough;
      assign(point, {cache.key, std::to_string(sets * cache.step), Entry::Kind::kFlag, "--find"});
    }
    return point;
  }

  void give_up(std::size_t index) {
    finding_ = {index, false};
    current_ = caches_.size();
  }

  /// The candidate is number `index` among the results.
  void learn(std::size_t index, bool met) {
    if (!finding_.met && !met) {
      current_ = caches_.size();
    } else if (finding_.met) {
      (met ? caches_[current_].enough : too_few_) = middle();
    }
    if (met || !finding_.met) finding_ = {index, met};
    while (!done() && caches_[current_].enough == too_few_ + 1) {
      ++current_;
      too_few_ = 0;
    }
  }

 private:
  struct Cache {
    std::string key;
    std::uint64_t step = 1;
    std::uint64_t enough = 1;
  };

  [[nodiscard]] std::uint64_t middle() const {
    const std::uint64_t enough = caches_[current_].enough;
    const double geometric = std::sqrt(static_cast<double>(enough * (too_few_ + 1)));
    return std::clamp(static_cast<std::uint64_t>(geometric), too_few_ + 1, enough - 1);
  }

  Point point_;
  std::vector<Cache> caches_;
  std::size_t current_ = 0;
  std::uint64_t too_few_ = 0;
  Finding finding_;
};

std::vector<Bisection> start_searches(const Plan& plan, const std::vector<std::string>& keys) {
  std::vector<Bisection> searches;
  std::set<Values> seen;
  for (Point point : plan.points) {
    std::erase_if(point,
                  [&](const Entry& entry) { return std::ranges::count(keys, entry.key) != 0; });
    Values values;
    for (const Entry& entry : point) values.emplace_back(entry.key, entry.text);
    if (seen.insert(values).second) searches.emplace_back(plan, point, keys);
  }
  return searches;
}

}  // namespace

Target parse_target(const std::string& text) {
  std::string word = plain(text);
  std::erase(word, ' ');
  if (word.find_first_of("<>") == std::string::npos && word.ends_with('%'))
    word.insert(0, "line_pct>=");
  const std::size_t sign = word.find_first_of("<>");
  const std::size_t number = word.find_first_not_of("<>=", sign);
  Target target;
  const char* end = word.data() + word.size() - (word.ends_with('%') ? 1 : 0);
  if (number == std::string::npos || std::from_chars(&word[number], end, target.value).ptr != end ||
      &word[number] == end || !std::isfinite(target.value)) {
    throw InputError(fmt::format(
        "'{}' is no target; write 90% (of the line rate), 'gbps>=80' or 'p99_us<=20'", text));
  }
  target.metric = metric_names()[choose(word.substr(0, sign), metric_names(), "metric")];
  target.at_least = word[sign] == '>';
  return target;
}

std::string to_text(const Target& target) {
  return fmt::format("{} {} {:g}", target.metric, target.at_least ? ">=" : "<=", target.value);
}

std::vector<std::string> parse_caches(const std::string& text) {
  std::vector<std::string> caches;
  for (const std::string& metric : metric_names()) {
    if (metric.ends_with("_cache_miss_pct"))
      caches.push_back(metric.substr(0, metric.rfind("_miss")));
  }
  std::vector<std::string> keys;
  std::istringstream parts(plain(text) == "all" ? fmt::format("{}", fmt::join(caches, ",")) : text);
  for (std::string part; std::getline(parts, part, ',');) {
    part = plain(part);
    if (part.starts_with("nic.")) part = part.substr(4, part.find('.', 4) - 4);
    const std::string key = "nic." + caches[choose(part, caches, "cache")] + ".entries";
    if (std::ranges::count(keys, key) == 0) keys.push_back(key);
  }
  if (keys.empty()) throw InputError("no cache is named");
  return keys;
}

void search(const Plan& plan, const std::vector<std::string>& keys, const Evaluate& evaluate,
            Results& results) {
  std::vector<Bisection> searches = start_searches(plan, keys);
  for (;;) {
    std::vector<Bisection*> open;
    std::vector<Point> candidates;
    for (Bisection& one : searches) {
      if (one.done()) continue;
      open.push_back(&one);
      candidates.push_back(one.candidate());
    }
    if (open.empty()) break;
    auto next = open.begin();
    for (PointResult& point : evaluate(candidates)) {
      Bisection& one = **next++;
      if (point.error().empty()) {
        one.learn(results.points.size(), meets(point, results.target.value()));
      } else {
        one.give_up(results.points.size());
      }
      results.points.push_back(std::move(point));
    }
  }
  for (const Bisection& one : searches) results.findings.push_back(one.finding());
}

}  // namespace rnicsim::testbench::sweep
