#include "testbench/app/json_result.h"

#include <nlohmann/json.hpp>

#include "testbench/app/insight_json.h"
#include "testbench/app/version.h"

namespace rnicsim::app {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kJsonFormat = 1;

Json to_json(const std::string& label, const testbench::FlowSpec& flow,
             const testbench::SizeResult& result) {
  const testbench::LatencySummary& us = result.latency_us;
  const auto timed = [&](double value) { return us.measured() ? Json(value) : Json(nullptr); };
  Json json{{"flow", label},
            {"test", flow.test_name()},
            {"connection", name(flow.transport)},
            {"qps", flow.qps},
            {"mtu", flow.mtu},
            {"bytes", result.bytes},
            {"messages", result.messages},
            {"lost", result.lost},
            {"gbps", result.gbps},
            {"peak_gbps", result.peak_gbps},
            {"mpps", result.mpps},
            {"latency_us",
             {{"min", timed(us.min)},
              {"p50", timed(us.p50)},
              {"p99", timed(us.p99)},
              {"p999", timed(us.p999)},
              {"max", timed(us.max)},
              {"average", timed(us.average)},
              {"stdev", timed(us.stdev)}}},
            {"start_us", sim::microseconds(result.start)},
            {"end_us", sim::microseconds(result.end)}};
  for (const testbench::Figure& figure : result.figures) json[figure.key] = figure.value;
  return json;
}

Json results(const testbench::Workload& workload) {
  Json all = Json::array();
  for (const auto& flow : workload.flows()) {
    const testbench::FlowSpec& spec = flow->spec();
    for (const auto& result : flow->results()) all.push_back(to_json(spec.name, spec, result));
    for (const auto& part : flow->parts()) {
      all.back()["parts"].push_back(to_json(part.name, spec, part.result));
    }
  }
  return all;
}

Json to_json(const testbench::ScriptedFault& fault, const testbench::FaultOutcome& outcome) {
  const auto text = [](const std::string& words) { return words.empty() ? Json() : Json(words); };
  return {
      {"host", fault.spec.host.value_or(0)},
      {"fired_us", sim::microseconds(fault.strikes.front())},
      {"detected_us", outcome.detected_at ? Json(sim::microseconds(*outcome.detected_at)) : Json()},
      {"detected_by", text(outcome.detected_by)},
      {"flow_saw", text(outcome.flow_saw)},
      {"recovery", outcome.recovery},
      {"reset", outcome.reset},
      {"rebuilds", outcome.rebuilds},
      {"resent", outcome.resent},
      {"stood_still_us", sim::microseconds(outcome.stood_still)}};
}

Json faults(const testbench::System& system) {
  Json all = Json::array();
  for (const testbench::ScriptedFault& fault : system.faults()) {
    all.push_back({{"name", fault.spec.name},
                   {"action", name(fault.spec.action)},
                   {"matched", fault.matched},
                   {"fired", fault.fired}});
    if (fault.outcome) all.back().update(to_json(fault, *fault.outcome));
  }
  return all;
}

Json cosim(const testbench::System& system) {
  Json blocks = Json::object();
  for (const auto& [block, totals] : system.cosim_totals()) {
    blocks[block] = {{"compared", totals.compared}, {"mismatches", totals.mismatches},
                     {"beats", totals.beats},       {"cycles", totals.cycles},
                     {"waived", totals.waived},     {"unmapped", totals.unmapped}};
  }
  return blocks;
}

Json resolved(testbench::Settings settings) {
  sim::ParamSet params;
  settings.declare(params);
  Json values = Json::object();
  for (const sim::Param& param : params.all()) {
    std::visit([&](const auto& value) { values[param.key] = value; }, param.get());
  }
  return values;
}

}  // namespace

std::string json_result(const testbench::Scenario& scenario, const testbench::System& system,
                        const std::string& error, const analysis::Findings* findings) {
  Json json{{"format", kJsonFormat}, {"ok", error.empty()}};
  if (!error.empty()) json["error"] = error;
  json["version"] = version();
  json["scenario"] = scenario.name;
  json["profile"] = scenario.profile;
  json["seed"] = scenario.settings.seed;
  json["results"] = results(system.workload());
  json["faults"] = faults(system);
  json["sim"] = {{"cycles", system.cycles()},
                 {"data_packets", system.data_packets()},
                 {"bytes_verified", system.workload().progress().bytes_verified},
                 {"wake_ups", system.wheel().wake_ups()},
                 {"digest", system.digest()}};
  json["cosim"] = cosim(system);
  if (findings != nullptr) json["analysis"] = insight_json(*findings);
  json["counters"] = system.counters();
  json["settings"] = resolved(scenario.settings);
  // A file's name need not be UTF-8.
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace rnicsim::app
