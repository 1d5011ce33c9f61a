#include <array>
#include <nlohmann/json.hpp>

#include "rtl-bridge/bench/code_coverage.h"
#include "testbench/app/cosim_report.h"
#include "testbench/app/version.h"

namespace rnicsim::app {
namespace {

using Json = nlohmann::ordered_json;

Json path_json(const std::string& path) { return path.empty() ? Json(nullptr) : Json(path); }

Json totals_json(const rtl::BlockTotals& totals) {
  return {{"compared", totals.compared}, {"mismatches", totals.mismatches},
          {"beats", totals.beats},       {"cycles", totals.cycles},
          {"waived", totals.waived},     {"unmapped", totals.unmapped}};
}

Json covered_json(const rtl::Covered& covered) {
  return {{"hit", covered.hit},
          {"total", covered.total},
          {"percent", covered.percent()},
          {"holes", covered.holes}};
}

Json failure_json(const rtl::Failure& failure) {
  constexpr std::array kKinds{"mismatch", "crash", "timeout"};
  Json json{{"kind", kKinds.at(static_cast<std::size_t>(failure.kind))},
            {"message", failure.message}};
  if (failure.kind == rtl::Failure::Kind::kMismatch) {
    json["cycle"] = failure.details.cycle;
    json["interface"] = failure.details.place.interface;
    json["transaction"] = failure.details.place.transaction;
    json["field"] = failure.details.field;
    json["expected"] = failure.details.expected;
    json["actual"] = failure.details.actual;
    json["before"] = failure.before;
  }
  json["printed"] = failure.printed;
  return json;
}

Json module_json(const CosimResult& result) {
  const rtl::Regression& run = result.regression;
  Json json{{"top", run.design.top()},
            {"module", run.design.kit().rules().name},
            {"block", run.design.kit().rules().block},
            {"ok", result.error().empty()},
            {"seeds", run.seeds.size()}};
  json.update(totals_json(run.totals));
  json["cycles_per_cpu_second"] = run.cycles_per_cpu_second();
  json["notes"] = run.notes;
  json["coverage"]["functional"] = covered_json(rtl::covered_bins(run.bins));
  json["coverage"]["functional"]["bins"] = run.bins;
  if (!run.points.empty()) {
    json["coverage"]["line"] = covered_json(rtl::covered_lines(run.points));
    json["coverage"]["toggle"] = covered_json(rtl::covered_toggles(run.points));
  }
  if (run.cost) {
    json["cost"] = {{"ratio", run.cost->ratio()},
                    {"cycles", run.cost->cycles},
                    {"cosim_ns", run.cost->cosim_ns},
                    {"replay_ns", run.cost->replay_ns}};
  }
  json["failures"] = Json::array();
  for (const rtl::SeedResult& seed : run.seeds) {
    if (!seed.failure) continue;
    Json failure{{"seed", seed.seed}};
    failure.update(failure_json(*seed.failure));
    json["failures"].push_back(failure);
  }
  if (run.diagnosis) {
    json["shrunk"] = {{"actions", run.diagnosis->smallest.test.actions()},
                      {"failure", failure_json(run.diagnosis->smallest.failure)},
                      {"stimulus", path_json(run.diagnosis->case_path)},
                      {"wave", path_json(run.diagnosis->wave_path)},
                      {"layout", path_json(run.diagnosis->layout_path)}};
  }
  if (!result.reproduce.empty()) json["reproduce"] = result.reproduce;
  return json;
}

}  // namespace

std::string to_json(const std::vector<CosimResult>& results, const std::string& profile) {
  std::string error;
  std::map<std::string, rtl::BlockTotals> blocks;
  for (const CosimResult& result : results) {
    if (error.empty()) error = result.error();
    const rtl::Regression& run = result.regression;
    blocks[std::string(run.design.kit().rules().block)] += run.totals;
  }
  Json json{{"format", 1}, {"ok", error.empty()}};
  if (!error.empty()) json["error"] = error;
  json["version"] = version();
  json["profile"] = profile;
  json["seed"] = results.front().regression.seeds.front().seed;
  for (const auto& [block, totals] : blocks) json["cosim"][block] = totals_json(totals);
  for (const CosimResult& result : results) json["modules"].push_back(module_json(result));
  // Neither a file's name nor what RTL prints need be UTF-8.
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace rnicsim::app
