#include "testbench/sweep/json.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "testbench/sweep/statistics.h"
#include "traces/text/nesting.h"

namespace rnicsim::testbench::sweep {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormat = 1;
constexpr std::size_t kMostBytes = std::size_t{4} << 30U;

std::string dump(const Json& json) {
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

template <class Convert>
auto read(const std::string& path, Convert convert) {
  const std::string text = read_file(path, kMostBytes);
  check_nesting(text, path);
  try {
    const Json json = Json::parse(text);
    if (json.at("format") != kFormat) {
      throw sim::InputError(
          fmt::format("{}: format {} needs a newer rnicsim; this one reads format {}", path,
                      json.at("format").dump(), kFormat));
    }
    return convert(json);
  } catch (const Json::exception& error) {
    throw sim::InputError(fmt::format("{}: not the results of a sweep: {}", path, error.what()));
  }
}

Json from(const Values& values) {
  Json json = Json::object();
  for (const auto& [key, text] : values) json[key] = text;
  return json;
}

Values to_values(const Json& json) {
  Values values;
  for (const auto& [key, text] : json.items()) values.emplace_back(key, text.get<std::string>());
  return values;
}

Json from(const Run& run) {
  Json json{{"format", kFormat},      {"ok", run.error.empty()},  {"error", run.error},
            {"version", run.version}, {"seed", run.seed},         {"digest", run.digest},
            {"profile", run.profile}, {"results", Json::array()}, {"flows", Json::array()}};
  for (const Measurement& measurement : run.measurements) {
    Json one{{"flow", measurement.flow}};
    for (const auto& [name, value] : measurement.metrics) one[name] = value;
    json["results"].push_back(one);
  }
  for (const Values& flow : run.flows) json["flows"].push_back(from(flow));
  Json& settings = json["settings"] = Json::object();
  for (const auto& setting : run.settings) {
    std::visit([&](const auto& value) { settings[setting.first] = value; }, setting.second);
  }
  return json;
}

sim::Param::Value to_setting(const Json& json) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_unsigned()) return json.get<std::uint64_t>();
  if (json.is_number()) return json.get<double>();
  return json.get<std::string>();
}

Run to_run(const Json& json) {
  Run run{json.at("error"), json.at("version"), json.at("seed"), json.at("digest"),
          json.at("profile")};
  for (const Json& one : json.at("results")) {
    Measurement& measurement = run.measurements.emplace_back(Measurement{one.at("flow")});
    for (const auto& [name, value] : one.items()) {
      if (name != "flow") measurement.metrics[name] = value;
    }
  }
  for (const Json& flow : json.at("flows")) run.flows.push_back(to_values(flow));
  for (const auto& [key, value] : json.at("settings").items())
    run.settings[key] = to_setting(value);
  return run;
}

Json from(const PointResult& point) {
  Json json{{"values", from(point.values)},
            {"ok", point.error().empty()},
            {"error", point.error()},
            {"results", Json::array()}};
  for (const Summary& summary : summarise(point)) {
    Json one{{"flow", summary.flow}};
    for (const auto& [name, value] : summary.metrics) {
      one[name] = value.mean;
      one[name + "_ci95"] = value.ci95;
    }
    json["results"].push_back(one);
  }
  for (const Run& run : point.runs) json["runs"].push_back(from(run));
  return json;
}

Results to_results(const Json& json) {
  Results results{json.at("sweep"), json.at("description"), json.at("version")};
  for (const Json& one : json.at("points")) {
    PointResult& point = results.points.emplace_back(PointResult{to_values(one.at("values"))});
    for (const Json& run : one.at("runs")) point.runs.push_back(to_run(run));
  }
  if (!json.contains("find")) return results;
  const Json& find = json.at("find");
  results.target = Target{find.at("metric"), find.at("at_least"), find.at("value")};
  for (const Json& one : find.at("found"))
    results.findings.push_back({one.at("point"), one.at("met")});
  return results;
}

}  // namespace

std::string to_json(const Run& run) { return dump(from(run)); }

std::string to_json(const Results& results) {
  bool ok = true;
  Json points = Json::array();
  for (const PointResult& point : results.points) {
    points.push_back(from(point));
    ok = ok && point.error().empty();
  }
  Json found = Json::array();
  for (const Finding& finding : results.findings) {
    found.push_back({{"met", finding.met},
                     {"point", finding.point},
                     {"values", points.at(finding.point)["values"]},
                     {"results", points.at(finding.point)["results"]}});
    ok = ok && finding.met;
  }
  Json json{{"format", kFormat},
            {"ok", ok},
            {"version", results.version},
            {"sweep", results.name},
            {"description", results.description}};
  if (const auto& target = results.target) {
    json["find"] = {{"metric", target->metric},
                    {"at_least", target->at_least},
                    {"value", target->value},
                    {"found", found}};
  }
  json["points"] = std::move(points);
  return dump(json);
}

std::string to_json(const std::vector<Job>& jobs) {
  Json all = Json::array();
  for (const Job& job : jobs) {
    Json point = Json::array();
    for (const Entry& entry : job.point) {
      point.push_back(Json::array({entry.key, entry.text, entry.kind, entry.place, entry.items}));
    }
    all.push_back({{"id", job.id}, {"seed", job.seed}, {"point", point}});
  }
  return dump({{"format", kFormat}, {"jobs", all}});
}

Run read_run(const std::string& path) { return read(path, to_run); }

Results read_results(const std::string& path) { return read(path, to_results); }

std::vector<Job> read_jobs(const std::string& path) {
  return read(path, [](const Json& json) {
    std::vector<Job> jobs;
    for (const Json& one : json.at("jobs")) {
      Job& job = jobs.emplace_back(Job{{}, one.at("seed"), one.at("id")});
      for (const Json& entry : one.at("point")) {
        job.point.push_back({entry.at(0), entry.at(1), entry.at(2), entry.at(3), entry.at(4)});
      }
    }
    return jobs;
  });
}

}  // namespace rnicsim::testbench::sweep
