#include "testbench/app/insight_page.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>
#include <variant>
#include <vector>

#include "testbench/app/insight_tables.h"
#include "testbench/app/version.h"
#include "traces/report/page.h"

namespace rnicsim::app {
namespace {

using analysis::Track;
using traces::Chart;
using traces::Page;
using traces::Series;

constexpr std::size_t kMostDrawn = 12;
constexpr std::size_t kMostRows = 200;

double real(std::uint64_t value) { return static_cast<double>(value); }

struct Finished {
  std::string name;
  testbench::SizeResult result;
};

std::vector<Finished> finished_flows(const testbench::System& system) {
  std::vector<Finished> all;
  for (const auto& flow : system.workload().flows()) {
    for (const auto& result : flow->results()) all.push_back({flow->spec().name, result});
    for (const auto& part : flow->parts()) all.push_back({part.name, part.result});
  }
  return all;
}

Rows result_rows(const std::vector<Finished>& flows) {
  Rows rows{{"flow", "bytes", "messages", "Gb/s", "Mpps", "p50 us", "p99 us", "max us", "took us"}};
  for (const auto& [name, result] : flows) {
    rows.push_back({name, std::to_string(result.bytes), std::to_string(result.messages)});
    for (const double value :
         {result.gbps, result.mpps, result.latency_us.p50, result.latency_us.p99,
          result.latency_us.max, sim::microseconds(result.end - result.start)}) {
      rows.back().push_back(fmt::format("{:.3f}", value));
    }
  }
  return rows;
}

std::string among(const std::string& title, std::size_t count, const char* which) {
  return count > kMostDrawn ? fmt::format("{}: the {} {} of {}", title, kMostDrawn, which, count)
                            : title;
}

std::uint64_t weight_of(const Track& track) {
  if (track.values.empty()) return 0;
  if (track.kind != Track::Kind::kQueuedBytes) return track.values.back() - track.values.front();
  return std::accumulate(track.values.begin(), track.values.end(), std::uint64_t{0});
}

/// A queue is drawn as it is, and a running total as its gain in a picosecond, times `scale`.
Chart history_chart(const analysis::History& history, Track::Kind kind, const std::string& title,
                    const char* unit, double scale) {
  std::vector<std::pair<std::uint64_t, const Track*>> tracks;
  for (const Track& track : history.tracks) {
    if (track.kind == kind && weight_of(track) != 0) tracks.emplace_back(weight_of(track), &track);
  }
  std::ranges::stable_sort(tracks, std::greater<>(), [](const auto& one) { return one.first; });
  Chart chart{among(title, tracks.size(), "busiest"), "time (us)", unit};
  tracks.resize(std::min(tracks.size(), kMostDrawn));
  const std::vector<sim::Time>& times = history.times;
  for (const auto& [weight, track] : tracks) {
    Series series{track->name};
    const std::vector<std::uint64_t>& values = track->values;
    for (std::size_t at = 1; at < times.size(); ++at) {
      const double value = kind == Track::Kind::kQueuedBytes ? real(values[at])
                                                             : real(values[at] - values[at - 1]) /
                                                                   real(times[at] - times[at - 1]);
      series.points.push_back({sim::microseconds(times[at]), value * scale});
    }
    chart.series.push_back(std::move(series));
  }
  return chart;
}

Chart flow_times(const std::vector<Finished>& flows) {
  std::vector<sim::Time> times;
  times.reserve(flows.size());
  for (const Finished& flow : flows) times.push_back(flow.result.end - flow.result.start);
  std::ranges::sort(times);
  Series series{.style = Series::Style::kPoints};
  for (std::size_t at = 0; at < times.size(); ++at) {
    series.points.push_back(
        {sim::microseconds(times[at]), 100 * real(at + 1) / real(times.size())});
  }
  return {"Completion time of the flows", "time taken (us)", "% of flows", {series}};
}

Chart request_times(std::vector<Finished> flows) {
  std::erase_if(flows, [](const Finished& flow) { return !flow.result.latency_us.measured(); });
  std::ranges::stable_sort(flows, std::greater<>(),
                           [](const Finished& flow) { return flow.result.latency_us.p99; });
  Chart chart{among("Completion time of requests", flows.size(), "slowest"), "latency (us)",
              "% of requests"};
  flows.resize(std::min(flows.size(), kMostDrawn));
  for (const auto& [name, result] : flows) {
    const testbench::LatencySummary& us = result.latency_us;
    chart.series.push_back(
        {fmt::format("{}, {} B", name, result.bytes),
         {{us.min, 0}, {us.p50, 50}, {us.p99, 99}, {us.p999, 99.9}, {us.max, 100}}});
  }
  return chart;
}

void add_history(Page& page, const analysis::History& history, const std::vector<Finished>& flows) {
  using Kind = Track::Kind;
  std::vector<Chart> charts{
      history_chart(history, Kind::kDeliveredBytes, "Rate of each flow", "Gb/s of payload", 8000),
      history_chart(history, Kind::kQueuedBytes, "Queue depth", "KiB", 1.0 / 1024),
      history_chart(history, Kind::kPausedTime, "Pause time", "% of the time", 100),
      history_chart(history, Kind::kMarks, "ECN marks", "packets per us", 1e6)};
  page.heading("Over time");
  std::string quiet;
  for (const Chart& chart : charts) {
    if (chart.series.empty()) quiet += chart.title + ": none was seen. ";
  }
  charts.push_back(flow_times(flows));
  charts.push_back(request_times(flows));
  page.charts(charts);
  if (!quiet.empty()) page.paragraph(quiet);
}

void add_period(Page& page, const analysis::Period& period) {
  page.heading(title_of(period));
  page.paragraph(verdict_of(period) + ".");
  std::vector<traces::Bars> charts{{"Utilisation", "% of the time"}};
  for (const analysis::Load& load : period.loads) {
    if (charts[0].bars.size() == kMostDrawn) break;
    charts[0].bars.push_back({load.name, 100 * load.utilisation});
  }
  for (const analysis::Breakdown* sums : slowest(period, 3)) {
    charts.push_back({title_of(*sums), "mean ns"});
    for (const analysis::StageTime& stage : sums->stages) {
      charts.back().bars.push_back(
          {stage.name, real(stage.total) / real(sums->messages * sim::kNanosecond)});
    }
  }
  page.bars(charts);
  page.folded_table("Blocks, and what they wait for", load_rows(period, kMostRows));
  for (const analysis::Breakdown* sums : slowest(period, kMostDrawn)) {
    page.folded_table(title_of(*sums), stage_rows(*sums));
  }
}

Chart miss_chart(const analysis::CacheStudy& cache) {
  const analysis::MissCurves& curves = cache.curves;
  const auto point = [&](std::uint64_t entries, std::uint64_t misses) {
    return Series::Point{real(entries), 100 * real(misses) / real(cache.lookups)};
  };
  Series lru{"LRU, fully associative", {}, Series::Style::kSteps};
  const std::uint64_t largest = curves.optimum.back().entries;
  for (std::uint64_t size = 1; size < largest; size += 1 + size / 64) {
    lru.points.push_back(point(size, curves.lru_at(size)));
  }
  lru.points.push_back(point(largest, curves.lru_at(largest)));
  Series optimum{"Belady's optimum"};
  for (const auto& [entries, misses] : curves.optimum) {
    optimum.points.push_back(point(entries, misses));
  }
  const Series simulated{
      "as simulated", {point(cache.params.entries, curves.misses())}, Series::Style::kPoints, 6};
  return {cache.name, "lines", "misses per 100 lookups", {simulated, lru, optimum}, true};
}

void add_caches(Page& page, const analysis::Findings& findings) {
  if (findings.caches.empty()) return;
  page.heading("Caches");
  page.table(cache_rows(findings, kMostRows));
  std::vector<Chart> charts;
  for (const analysis::CacheStudy& cache : findings.caches) {
    // A cache that one line serves as well as many has no curve to show.
    if (charts.size() < kMostDrawn && cache.curves.lru.size() > 1) {
      charts.push_back(miss_chart(cache));
    }
  }
  page.charts(charts);
}

Rows setting_rows(testbench::Settings settings) {
  sim::ParamSet params;
  settings.declare(params);
  Rows rows{{"parameter", "value"}};
  for (const sim::Param& param : params.all()) {
    const auto text = [](const auto& value) { return fmt::format("{}", value); };
    rows.push_back({param.key, std::visit(text, param.get())});
  }
  return rows;
}

}  // namespace

std::string report_page(const testbench::Scenario& scenario, const testbench::System& system,
                        const analysis::Findings& findings, const std::string& error) {
  Page page("rnicsim: " + scenario.name);
  if (!scenario.description.empty()) page.paragraph(scenario.description);
  page.paragraph(fmt::format("{} hosts, profile {}, seed {}, version {}, digest {}.",
                             system.hosts(), scenario.profile, scenario.settings.seed, version(),
                             system.digest()));
  if (!error.empty()) page.paragraph("The run did not end well: " + error);
  const std::vector<Finished> flows = finished_flows(system);
  if (!flows.empty()) page.table(result_rows(flows));
  add_history(page, findings.history, flows);
  for (const analysis::Period& period : findings.periods) add_period(page, period);
  add_caches(page, findings);
  page.folded_table("Settings", setting_rows(scenario.settings));
  return page.html();
}

}  // namespace rnicsim::app
