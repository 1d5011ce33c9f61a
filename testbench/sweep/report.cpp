// The HTML report of a sweep.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <set>
#include <utility>

#include "model/sim/error.h"
#include "testbench/sweep/keys.h"
#include "testbench/sweep/statistics.h"
#include "testbench/sweep/tables.h"
#include "traces/report/page.h"

namespace rnicsim::testbench::sweep {
namespace {

using traces::Chart;
using traces::Series;

constexpr std::size_t kMostSeries = 12;
constexpr double kLogarithmicSpan = 8;

std::optional<double> to_number(const std::string& key, const std::string& text) {
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  if (!text.empty() && *end == '\0') return value;
  try {
    return static_cast<double>(amount_of(key, text));
  } catch (const sim::InputError&) {
    return std::nullopt;
  }
}

bool is_of_a_cache(const std::string& key) { return key.find("_cache.") != std::string::npos; }

/// Sorts each series, and chooses the scale. Too many series for one chart make several.
void add_charts(Chart chart, std::vector<Chart>& charts, std::size_t most_series = kMostSeries) {
  std::set<double> xs;
  for (Series& series : chart.series) {
    std::ranges::stable_sort(series.points, {}, &Series::Point::x);
    for (const Series::Point& point : series.points) xs.insert(point.x);
  }
  chart.log_x = !xs.empty() && *xs.begin() > 0 && *xs.rbegin() >= kLogarithmicSpan * *xs.begin();
  for (Series& series : std::exchange(chart.series, {})) {
    if (chart.series.size() == most_series)
      charts.push_back(std::exchange(
          chart, {chart.title, chart.x_label, chart.y_label, {}, chart.log_x, false, chart.level}));
    chart.series.push_back(std::move(series));
  }
  charts.push_back(std::move(chart));
}

class Report {
 public:
  explicit Report(const Results& results) : results_(results) {
    for (const PointResult& point : results.points) {
      for (Summary& summary : summarise(point)) rows_.push_back(std::move(summary));
    }
    for (const std::string& key : keys_of(results)) {
      std::set<std::string> values;
      for (const Summary& row : rows_) values.insert(value_of(*row.point, key));
      if (values.size() < 2) continue;
      varied_.push_back(key);
      if (std::ranges::all_of(values,
                              [&](const auto& text) { return to_number(key, text).has_value(); }))
        numeric_.push_back(key);
    }
    for (const Summary& row : rows_)
      several_flows_ |= row.flow != rows_[0].flow || row.size_index != 0;
  }

  std::string html() {
    page_.paragraph(results_.description);
    if (results_.target) page_.paragraph(findings(results_));
    page_.paragraph(failures(results_));
    page_.paragraph(fmt::format(
        "Points: {}. Seeds for each: {}. Run by rnicsim {}. The warm-up is left out, and bars are "
        "95% "
        "confidence intervals over the seeds. "
        "The cx profiles are models fitted to public figures, not the vendors' designs.",
        results_.points.size(), results_.points.at(0).runs.size(), results_.version));
    for (const std::string& key : numeric_) against(key);
    if (numeric_.empty()) against("");
    pareto();
    page_.heading("Table");
    page_.table(short_table(results_));
    page_.folded_table("Every metric", full_table(results_));
    page_.folded_table("Settings of the first point", settings());
    return page_.html();
  }

 private:
  /// What sets a row apart from others, but for the keys that are `left_out`.
  template <class LeftOut>
  [[nodiscard]] std::string label(const Summary& row, LeftOut left_out) const {
    Values values;
    for (const std::string& key : varied_) {
      if (!left_out(key))
        values.emplace_back(key.starts_with("nic.") ? key.substr(4) : key,
                            value_of(*row.point, key));
    }
    if (several_flows_)
      values.emplace_back(row.flow, fmt::format("{:.0f} B", row.metrics.at("bytes").mean));
    return describe(values);
  }

  static Series& series_called(std::vector<Series>& all, const std::string& name) {
    const auto found = std::ranges::find(all, name, &Series::name);
    return found != all.end() ? *found : all.emplace_back(Series{name});
  }

  [[nodiscard]] std::vector<std::pair<std::string, std::string>> plotted_metrics() const {
    std::vector<std::pair<std::string, std::string>> metrics{
        {"gbps", "Throughput, Gb/s of payload"},
        {"line_pct", "Use of the line, %"},
        {"p99_us", "99th percentile of latency, us"}};
    std::set<std::string> caches{"qp_cache"};
    for (const std::string& key : varied_) {
      if (key.starts_with("nic.") && is_of_a_cache(key))
        caches.insert(key.substr(4, key.find('.', 4) - 4));
    }
    for (const std::string& cache : caches)
      metrics.emplace_back(cache + "_miss_pct", "Misses of the " + cache + ", % of lookups");
    const auto& target = results_.target;
    if (target && std::ranges::count(metrics, target->metric, &Values::value_type::first) == 0)
      metrics.emplace_back(target->metric, target->metric);
    return metrics;
  }

  /// With no key, each row of the table is a point of its own.
  void against(const std::string& key) {
    const std::string x_label = key.empty() ? "row of the table" : key;
    std::vector<Chart> charts;
    for (const auto& [metric, title] : plotted_metrics()) {
      Chart chart{title, x_label, metric};
      if (results_.target && results_.target->metric == metric)
        chart.level = results_.target->value;
      for (const Summary& row : rows_) {
        const double x = key.empty() ? static_cast<double>(&row - rows_.data() + 1)
                                     : to_number(key, value_of(*row.point, key)).value();
        const Estimate& y = row.metrics.at(metric);
        series_called(chart.series,
                      label(row, [&](const std::string& other) { return other == key; }))
            .points.push_back({x, y.mean, y.ci95});
      }
      add_charts(std::move(chart), charts);
    }
    page_.heading("Against " + x_label);
    page_.charts(charts);
  }

  void pareto() {
    std::vector<Series> workloads;
    for (const Summary& row : rows_) {
      const Estimate& gbps = row.metrics.at("gbps");
      series_called(workloads, label(row, is_of_a_cache))
          .points.push_back(
              {std::round(row.metrics.at("sram_bits").mean / 8192), gbps.mean, gbps.ci95});
    }
    Chart chart{"Pareto front of SRAM against throughput", "SRAM of all caches, KiB", "gbps"};
    for (Series& all : workloads) {
      const auto colour = static_cast<unsigned>(&all - workloads.data());
      std::ranges::sort(all.points, {},
                        [](const Series::Point& point) { return std::pair(point.x, -point.y); });
      Series front{"", {}, Series::Style::kSteps, colour};
      for (const Series::Point& point : all.points) {
        if (front.points.empty() || point.y > front.points.back().y)
          front.points.push_back({point.x, point.y});
      }
      chart.series.push_back({all.name, all.points, Series::Style::kPoints, colour});
      chart.series.push_back(std::move(front));
    }
    std::vector<Chart> charts;
    add_charts(std::move(chart), charts, 2 * kMostSeries);
    page_.heading("What the SRAM buys");
    page_.paragraph("Each line joins the configurations that no smaller one beats.");
    page_.charts(charts);
  }

  [[nodiscard]] Rows settings() const {
    const Run& run = results_.points.at(0).runs.at(0);
    Rows rows{{"key", "value"}, {"profile", run.profile}};
    for (const Values& flow : run.flows) rows.push_back({"flow", describe(flow)});
    for (const auto& [key, value] : run.settings) {
      rows.push_back(
          {key, std::visit([](const auto& held) { return fmt::format("{}", held); }, value)});
    }
    return rows;
  }

  const Results& results_;
  traces::Page page_{"Sweep " + results_.name};
  std::vector<Summary> rows_;
  std::vector<std::string> varied_;
  std::vector<std::string> numeric_;
  bool several_flows_ = false;
};

}  // namespace

std::string to_html(const Results& results) { return Report(results).html(); }

}  // namespace rnicsim::testbench::sweep
