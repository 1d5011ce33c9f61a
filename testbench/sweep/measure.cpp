#include "testbench/sweep/measure.h"

#include <fmt/format.h>

#include <array>
#include <deque>
#include <utility>

#include "model/cache/context_cache.h"
#include "model/nic/nic.h"
#include "testbench/scenario/populate.h"
#include "testbench/system/system.h"
#include "traces/text/units.h"

namespace rnicsim::testbench::sweep {
namespace {

constexpr std::array kCaches{"qp_cache",          "cq_cache",       "key_cache",  "page_cache",
                             "receive_wqe_cache", "sent_wqe_cache", "read_cache", "srq_cache"};
constexpr double kPreambleAndGapBytes = 20;

using Counts = std::map<std::string, std::uint64_t>;

/// Of each cache of the first NIC, and of all.
std::map<std::string, double> sram_metrics(const System& system) {
  std::map<std::string, double> metrics;
  for (const sim::Block* block : system.wheel().blocks()) {
    const auto* cache = dynamic_cast<const ContextCache*>(block);
    if (cache == nullptr || cache->get_parent_object() != &system.nic(0)) continue;
    const auto bits = static_cast<double>(sram_bits(cache->params(), cache->entry_bytes()).total());
    metrics[std::string(cache->basename()) + "_sram_bits"] = bits;
    metrics["sram_bits"] += bits;
  }
  return metrics;
}

/// Measures one flow, and the NICs at its ends, from the end of each warm-up to the next result.
class Meter {
 public:
  Meter(const System& system, Flow& flow) : system_(system), flow_(flow) {
    flow.on_warm.listen([this] { at_start_ = read(); });
    flow.on_cooling.listen([this] { at_cooling_ = read(); });
    flow.on_result.listen([this](const SizeResult& result) { add(result); });
  }

  std::vector<Measurement> measurements;

 private:
  [[nodiscard]] std::array<std::string, 2> nics() const {
    return {fmt::format("nic{}.", flow_.spec().client), fmt::format("nic{}.", flow_.spec().server)};
  }

  [[nodiscard]] Counts read() const {
    Counts counts;
    for (const sim::Block* block : system_.wheel().blocks()) {
      const std::string_view name = block->name();
      if (!name.ends_with("_cache") && !name.ends_with(".mac")) continue;
      if (!name.starts_with(nics()[0]) && !name.starts_with(nics()[1])) continue;
      for (const sim::Counter* counter : block->counters())
        counts[fmt::format("{}.{}", name, counter->name())] = counter->value();
    }
    return counts;
  }

  void add(const SizeResult& result) {
    const Counts at_end = at_cooling_.empty() ? read() : std::exchange(at_cooling_, {});
    const auto rise = [&](const std::string& name) {
      return static_cast<double>(at_end.at(name) - at_start_[name]);
    };
    const LatencySummary& us = result.latency_us;
    std::map<std::string, double> metrics{
        {"bytes", result.bytes}, {"gbps", result.gbps}, {"mpps", result.mpps}, {"p50_us", us.p50},
        {"p99_us", us.p99},      {"p999_us", us.p999},  {"max_us", us.max}};

    for (const Figure& figure : result.figures) metrics[figure.key] = figure.value;

    double wire_bytes = 0;
    for (const std::string& nic : nics()) {
      wire_bytes = std::max(wire_bytes, rise(nic + "mac.tx_bytes") +
                                            kPreambleAndGapBytes * rise(nic + "mac.tx_frames"));
    }
    const double nanoseconds = static_cast<double>(result.end - result.start) / sim::kNanosecond;
    const double line_gbps = system_.nic(flow_.spec().client).mac().params().gbps;
    metrics["line_pct"] = nanoseconds == 0 ? 0 : 100 * 8 * wire_bytes / nanoseconds / line_gbps;

    for (const std::string cache : kCaches) {
      double misses = 0;
      double lookups = 0;
      for (const std::string& nic : nics()) {
        misses += rise(nic + cache + ".misses") + rise(nic + cache + ".merged_misses");
        for (const char* outcome : {".hits", ".misses", ".merged_misses"})
          lookups += rise(nic + cache + outcome);
      }
      metrics[cache + "_miss_pct"] = lookups == 0 ? 0 : 100 * misses / lookups;
    }
    measurements.push_back({flow_.spec().name, std::move(metrics)});
  }

  const System& system_;
  const Flow& flow_;
  Counts at_start_;
  Counts at_cooling_;
};

void describe(const Plan& plan, const Point& point, Settings settings, Run& run) {
  run.seed = settings.seed;
  sim::ParamSet params;
  settings.declare(params);
  for (const sim::Param& param : params.all()) run.settings[param.key] = param.get();
  const ScenarioFile file = file_at(plan, point);
  for (const Table& flow : file.document.lists.at("flow")) {
    Values& values = run.flows.emplace_back();
    for (const Entry& entry : flow.entries)
      values.emplace_back(entry.key, fmt::format("{}", fmt::join(entry.values(), ",")));
  }
}

void simulate(const Scenario& scenario, Run& run) {
  System system(scenario.settings);
  populate(system, scenario);
  std::deque<Meter> meters;
  for (const auto& flow : system.workload().flows()) meters.emplace_back(system, *flow);
  system.run();
  run.digest = system.digest();
  const std::map<std::string, double> sram = sram_metrics(system);
  for (Meter& meter : meters) {
    for (Measurement& measurement : meter.measurements) {
      measurement.metrics.insert(sram.begin(), sram.end());
      for (const std::string& name : scenario.counters.values()) {
        measurement.metrics[plain(name)] = static_cast<double>(system.counter(plain(name)));
      }
      run.measurements.push_back(std::move(measurement));
    }
  }
}

}  // namespace

const std::vector<std::string>& metric_names() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> all{"bytes",  "gbps",    "line_pct", "mpps",     "p50_us",
                                 "p99_us", "p999_us", "max_us",   "sram_bits"};
    for (const std::string cache : kCaches) all.push_back(cache + "_miss_pct");
    return all;
  }();
  return names;
}

Run measure(const Plan& plan, const Point& point, std::uint64_t seed) {
  Run run;
  try {
    const Scenario scenario = scenario_at(plan, point, seed);
    run.profile = scenario.profile;
    describe(plan, point, scenario.settings, run);
    simulate(scenario, run);
  } catch (const std::exception& fault) {
    run.error = fault.what();
  }
  return run;
}

}  // namespace rnicsim::testbench::sweep
