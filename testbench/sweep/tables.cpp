#include "testbench/sweep/tables.h"

#include <fmt/format.h>

#include <algorithm>

#include "testbench/sweep/measure.h"
#include "testbench/sweep/search.h"
#include "testbench/sweep/statistics.h"
#include "traces/text/csv.h"

namespace rnicsim::testbench::sweep {
namespace {

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (std::ranges::count(names, name) == 0) names.push_back(name);
}

std::vector<std::string> values_at(const PointResult& point, const std::vector<std::string>& keys) {
  std::vector<std::string> cells;
  cells.reserve(keys.size());
  for (const std::string& key : keys) cells.push_back(value_of(point, key));
  return cells;
}

std::string with_interval(const Estimate& value) {
  return fmt::format("{:.2f}", value.mean) +
         (value.ci95 < 0.005 ? "" : fmt::format(" +-{:.2f}", value.ci95));
}

std::string first_line(const std::string& text) { return text.substr(0, text.find('\n')); }

double kibibytes(const Summary& summary, const std::string& metric) {
  return summary.metrics.at(metric).mean / 8192;
}

std::string what_it_costs(const Summary& summary) {
  std::string text =
      fmt::format(".\n  That is {:.1f} Gb/s of payload on {}, with SRAM of",
                  summary.metrics.at("gbps").mean, summary.point->runs.at(0).profile);
  for (const auto& [key, value] : summary.point->values) {
    if (!key.starts_with("nic.") || !key.ends_with("_cache.entries")) continue;
    const std::string cache = key.substr(4, key.rfind('.') - 4);
    text += fmt::format(" {:.0f} KiB in the {},", kibibytes(summary, cache + "_sram_bits"), cache);
  }
  return text + fmt::format(" and {:.0f} KiB in all caches", kibibytes(summary, "sram_bits"));
}

}  // namespace

std::vector<std::string> keys_of(const Results& results) {
  std::vector<std::string> keys;
  for (const PointResult& point : results.points) {
    for (const auto& [key, text] : point.values) add_once(keys, key);
  }
  return keys;
}

std::string value_of(const PointResult& point, const std::string& key) {
  const auto found = std::ranges::find(point.values, key, &Values::value_type::first);
  return found == point.values.end() ? "" : found->second;
}

std::string describe(const Values& values) {
  std::string text;
  for (const auto& [key, value] : values)
    text += fmt::format("{}{} = {}", text.empty() ? "" : ", ", key, value);
  return text;
}

Rows full_table(const Results& results) {
  const std::vector<std::string> keys = keys_of(results);
  std::vector<std::string> metrics = metric_names();
  for (const PointResult& point : results.points) {
    for (const Measurement& measurement : point.runs.at(0).measurements) {
      for (const auto& [name, value] : measurement.metrics) add_once(metrics, name);
    }
  }
  Rows rows{keys};
  rows[0].emplace_back("flow");
  for (const std::string& name : metrics) rows[0].insert(rows[0].end(), {name, name + "_ci95"});
  rows[0].insert(rows[0].end(), {"hardware", "first_seed", "seeds", "version", "format", "error"});
  for (const PointResult& point : results.points) {
    std::vector<Summary> summaries = summarise(point);
    summaries.resize(std::max<std::size_t>(summaries.size(), 1));
    for (const Summary& summary : summaries) {
      std::vector<std::string>& row = rows.emplace_back(values_at(point, keys));
      row.push_back(summary.flow);
      for (const std::string& name : metrics) {
        const auto found = summary.metrics.find(name);
        const bool there = found != summary.metrics.end();
        row.push_back(there ? fmt::format("{:.10g}", found->second.mean) : "");
        row.push_back(there && point.runs.size() > 1 ? fmt::format("{:.4g}", found->second.ci95)
                                                     : "");
      }
      row.insert(row.end(), {point.runs[0].profile, std::to_string(point.runs[0].seed),
                             std::to_string(point.runs.size()), point.runs[0].version, "1",
                             first_line(point.error())});
    }
  }
  return rows;
}

Rows short_table(const Results& results) {
  const std::vector<std::string> keys = keys_of(results);
  const bool many = std::ranges::any_of(results.points, [](const PointResult& point) {
    return point.runs.at(0).measurements.size() > 1;
  });
  Rows rows{keys};
  if (many) rows[0].insert(rows[0].end(), {"flow", "bytes"});
  rows[0].insert(rows[0].end(), {"Gb/s", "% of line", "Mpps", "p99 us", "QP miss %", "SRAM KiB"});
  for (const PointResult& point : results.points) {
    if (!point.error().empty()) rows.emplace_back(values_at(point, keys)).emplace_back("failed");
    for (const Summary& summary : summarise(point)) {
      std::vector<std::string>& row = rows.emplace_back(values_at(point, keys));
      if (many)
        row.insert(row.end(),
                   {summary.flow, fmt::format("{:.0f}", summary.metrics.at("bytes").mean)});
      for (const char* name : {"gbps", "line_pct", "mpps", "p99_us", "qp_cache_miss_pct"})
        row.push_back(with_interval(summary.metrics.at(name)));
      row.push_back(fmt::format("{:.0f}", kibibytes(summary, "sram_bits")));
    }
  }
  return rows;
}

std::string findings(const Results& results) {
  std::string text;
  for (const Finding& finding : results.findings) {
    const PointResult& point = results.points.at(finding.point);
    const Target& target = results.target.value();
    text += fmt::format("{} {}: {}",
                        finding.met             ? "Smallest with"
                        : point.error().empty() ? "No cache size gives"
                                                : "No answer for",
                        to_text(target), describe(point.values));
    const std::vector<Summary> summaries = summarise(point);
    if (summaries.empty()) text += " failed";
    for (const Summary& summary : summaries) {
      text += fmt::format("{} {}", &summary == summaries.data() ? " gives" : ",",
                          with_interval(summary.metrics.at(target.metric)));
    }
    if (finding.met) text += what_it_costs(summaries.at(0));
    text += ".\n";
  }
  return text;
}

std::string failures(const Results& results) {
  std::string text;
  for (const PointResult& point : results.points) {
    if (!point.error().empty())
      text += fmt::format("Failed: {}: {}\n", describe(point.values), first_line(point.error()));
  }
  return text;
}

std::string to_csv(const Results& results) {
  std::string text;
  for (const auto& row : full_table(results)) text += csv_line(row);
  return text;
}

}  // namespace rnicsim::testbench::sweep
