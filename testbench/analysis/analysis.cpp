#include "testbench/analysis/analysis.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "testbench/analysis/bursts.h"
#include "testbench/analysis/historian.h"
#include "testbench/analysis/series_file.h"
#include "testbench/analysis/statistics.h"
#include "testbench/analysis/timeline.h"

namespace rnicsim::analysis {
namespace {

constexpr sim::Time kHistoryInterval = 2 * sim::kMicrosecond;
constexpr sim::Time kSeriesInterval = 10 * sim::kMicrosecond;

}  // namespace

struct Analysis::Watchers {
  void keep_history(testbench::System& system, sim::Time interval);
  sim::Time sample();

  sim::Wheel* wheel = nullptr;
  std::vector<NicParts> nics;
  std::optional<Tracker> tracker;
  std::optional<Statistics> statistics;
  std::optional<Bursts> bursts;
  std::optional<Timeline> timeline;
  std::optional<Historian> historian;
  std::optional<SeriesFile> series;
  bool posted = false;  // the history leaves out the set-up
};

void Analysis::Watchers::keep_history(testbench::System& system, sim::Time interval) {
  historian.emplace(system, nics, interval);
  for (const NicParts& parts : nics) {
    parts.host->platform().on_post.listen([this](auto, auto, auto) {
      if (!std::exchange(posted, true)) wheel->stop();
    });
  }
}

sim::Time Analysis::Watchers::sample() {
  const sim::Time now = wheel->now();
  return std::min({statistics ? statistics->sample(now) : sim::kNever,
                   bursts ? bursts->sample(now) : sim::kNever,
                   historian && posted ? historian->sample(now) : sim::kNever,
                   series ? series->sample(now) : sim::kNever});
}

Analysis::Analysis(testbench::System& system, const Options& options)
    : watchers_(std::make_unique<Watchers>()) {
  Watchers& all = *watchers_;
  const auto interval_or = [&](sim::Time usual) {
    return options.interval != 0 ? options.interval : usual;
  };
  all.wheel = &system.wheel();
  all.nics = find_parts(system);
  if (options.statistics || !options.timeline_path.empty()) {
    all.tracker.emplace(system.wheel(), all.nics);
  }
  if (options.statistics && system.workload().flows().empty()) {
    all.bursts.emplace(system, all.nics, *all.tracker);
  } else if (options.statistics) {
    all.statistics.emplace(system, all.nics, *all.tracker);
  }
  if (!options.timeline_path.empty()) {
    all.timeline.emplace(options.timeline_path);
    all.tracker->on_end.listen([&all](const Journey& journey) { all.timeline->add(journey); });
  }
  if (options.history) all.keep_history(system, interval_or(kHistoryInterval));
  if (!options.series_path.empty()) {
    all.series.emplace(options.series_path, system, interval_or(kSeriesInterval));
  }
  system.sample_with([&all] { return all.sample(); });
}

Analysis::~Analysis() = default;

Findings Analysis::finish() {
  Watchers& all = *watchers_;
  Findings findings;
  if (all.statistics) all.statistics->finish(findings);
  if (all.bursts) all.bursts->finish(findings);
  if (all.tracker) all.tracker->finish();
  if (all.timeline) all.timeline->close();
  if (all.series) all.series->close();
  if (all.historian) findings.history = all.historian->finish(all.wheel->now());
  return findings;
}

}  // namespace rnicsim::analysis
