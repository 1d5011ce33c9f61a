#include "testbench/app/insights.h"

#include "model/sim/error.h"
#include "model/sim/output_file.h"
#include "testbench/analysis/prometheus.h"
#include "testbench/app/insight_page.h"
#include "testbench/app/insight_tables.h"
#include "testbench/app/tables.h"
#include "traces/text/units.h"

namespace rnicsim::app {
namespace {

constexpr std::size_t kConsoleRows = 8;

sim::Time read_interval(const std::string& text) {
  try {
    const sim::Time interval = parse_duration(text);
    if (interval >= 10 * sim::kNanosecond && interval <= 3600 * sim::kSecond) return interval;
    throw sim::InputError("'" + text + "' is not from 10 ns to an hour");
  } catch (const sim::InputError& error) {
    throw sim::InputError(std::string("--interval: ") + error.what());
  }
}

}  // namespace

void add_insight_flags(Command& command, InsightRequest& request) {
  const char* group = "Analysis";
  command.add(
      switch_flag("--analyse,--analyze",
                  "say where the time goes, and what each cache size would miss", request.analyse),
      group);
  command.add(path_flag("--report", "FILE.html", "draw that, with queues, rates and pauses",
                        request.report),
              group);
  command.add(path_flag("--timeline", "FILE", "write each request's stages, for Perfetto",
                        request.timeline),
              group);
  command.add(path_flag("--prometheus", "FILE", "write the counters as Prometheus text",
                        request.prometheus),
              group);
  command.add(path_flag("--series", "FILE", "write the counters over time, as CSV", request.series),
              group);
  command.add({"--interval", "TIME", "between the samples of --series (10us) and --report (2us)",
               [&request](const std::string& text) { request.interval = read_interval(text); }},
              group);
}

Insights::Insights(const InsightRequest& request, Outputs& outputs)
    : options_{.statistics = request.analyse || !request.report.empty(),
               .history = !request.report.empty(),
               .timeline_path = outputs.add("--timeline", request.timeline),
               .series_path = outputs.add("--series", request.series),
               .interval = request.interval},
      report_path_(outputs.add("--report", request.report)),
      prometheus_path_(outputs.add("--prometheus", request.prometheus)) {
  if (request.interval != 0 && request.series.empty() && request.report.empty()) {
    throw sim::InputError("--interval needs --series or --report");
  }
}

void Insights::watch(testbench::System& system) {
  if (options_.statistics || !options_.timeline_path.empty() || !options_.series_path.empty()) {
    analysis_.emplace(system, options_);
  }
}

void Insights::finish(const testbench::Scenario& scenario, const testbench::System& system,
                      const std::string& error) {
  if (analysis_) findings_ = analysis_->finish();
  if (!report_path_.empty()) {
    sim::OutputFile(report_path_).write_and_commit(report_page(scenario, system, findings_, error));
  }
  if (!prometheus_path_.empty()) {
    sim::OutputFile(prometheus_path_).write_and_commit(analysis::prometheus_text(system.wheel()));
  }
}

std::string Insights::text() const {
  std::string text;
  for (const analysis::Period& period : findings_.periods) {
    text += "\n" + title_of(period) + "\n  " + verdict_of(period) + "\n\n";
    text += columns(load_rows(period, kConsoleRows), "  ");
    for (const analysis::Breakdown* sums : slowest(period, 2)) {
      text += "\n  " + title_of(*sums) + "\n" + columns(stage_rows(*sums), "  ");
    }
  }
  if (!findings_.caches.empty()) {
    text += "\nCaches\n" + columns(cache_rows(findings_, kConsoleRows), "  ");
  }
  return text;
}

}  // namespace rnicsim::app
