// Lays a point over the scenario of its sweep.
#include <fmt/core.h>

#include <algorithm>

#include "testbench/scenario/flow_table.h"
#include "testbench/sweep/keys.h"
#include "testbench/sweep/plan.h"
#include "traces/text/units.h"

namespace rnicsim::testbench::sweep {
namespace {

constexpr std::string_view kSettings = "settings.";
constexpr std::string_view kFlow = "flow.";

bool has(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

const std::vector<std::string>& parameter_keys() {
  static const std::vector<std::string> keys = [] {
    Settings settings;
    sim::ParamSet params;
    settings.declare(params);
    std::vector<std::string> all;
    for (const sim::Param& param : params.all()) all.push_back(param.key);
    return all;
  }();
  return keys;
}

bool is_top_level(const std::string& key) { return key == "profile" || key == "seed"; }

std::string last_part(const std::string& key) { return key.substr(key.rfind('.') + 1); }

void assign_to_flows(std::vector<Table>& flows, Entry entry) {
  const std::string whole = entry.key;
  const std::size_t dot = whole.rfind('.');
  const std::string name =
      dot == std::string::npos ? "" : whole.substr(kFlow.size(), dot - kFlow.size());
  entry.key = last_part(whole);
  bool found = false;
  for (Table& flow : flows) {
    const Entry* own = flow.find("name") != nullptr ? flow.find("name") : flow.find("test");
    if (!name.empty() && (own == nullptr || plain(own->text) != name)) continue;
    std::erase_if(flow.entries, [&](const Entry& one) { return overrides(entry.key, one.key); });
    assign(flow.entries, entry);
    found = true;
  }
  if (!found)
    entry.refuse(fmt::format("there is no flow{}", name.empty() ? "" : " called '" + name + "'"));
}

}  // namespace

std::string short_key(std::string key) {
  key = plain(key);
  if (key.starts_with(kSettings)) return key.substr(kSettings.size());
  return key == std::string(kFlow) + last_part(key) ? last_part(key) : key;
}

bool is_key(const std::string& key) {
  return is_top_level(key) || has(parameter_keys(), key) || has(flow_keys(), key) ||
         (key.starts_with(kFlow) && has(flow_keys(), last_part(key)));
}

bool overrides(const std::string& key, const std::string& other) {
  const std::string bare = other.starts_with(kFlow) ? last_part(other) : other;
  const auto counts_messages = [](const std::string& one) {
    return one == "messages" || one == "iterations";
  };
  return key == other || key == bare || (counts_messages(key) && counts_messages(bare));
}

Entry with_known_key(Entry entry) {
  entry.key = short_key(entry.key);
  if (is_key(entry.key)) return entry;
  std::vector<std::string> known = flow_keys();
  known.insert(known.end(), parameter_keys().begin(), parameter_keys().end());
  known.emplace_back("profile");
  entry.refuse_key(known);
}

void assign(Point& point, const Entry& entry) {
  const auto found = std::ranges::find(point, entry.key, &Entry::key);
  (found == point.end() ? point.emplace_back() : *found) = entry;
}

ScenarioFile file_at(const Plan& plan, const Point& point) {
  ScenarioFile file = plan.base;
  for (const Point* values : {&plan.fixed, &point}) {
    for (Entry entry : *values) {
      if (has(parameter_keys(), entry.key)) {
        entry.key.insert(0, kSettings);
        assign(file.document.top.entries, entry);
      } else if (is_top_level(entry.key)) {
        assign(file.document.top.entries, entry);
      } else {
        assign_to_flows(file.document.lists.at("flow"), entry);
      }
    }
  }
  return file;
}

Scenario scenario_at(const Plan& plan, const Point& point, std::uint64_t seed) {
  const ScenarioFile file = file_at(plan, point);
  Overrides flags{.check = false};
  // A profile that a flag names is not relative to the file.
  const Entry* profile = file.document.top.find("profile");
  if (profile != nullptr && profile->kind == Entry::Kind::kFlag) flags.profile = profile->text;
  Scenario scenario = build_scenario(file, flags);
  if (!scenario.rtl_faults.empty()) {
    throw sim::InputError(scenario.rtl_faults.front().place + ": a sweep runs no RTL");
  }
  scenario.settings.seed += seed;
  return scenario;
}

}  // namespace rnicsim::testbench::sweep
