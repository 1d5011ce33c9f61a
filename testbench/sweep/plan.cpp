#include "testbench/sweep/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <sstream>
#include <utility>

#include "testbench/scenario/bundled.h"
#include "testbench/sweep/keys.h"
#include "traces/text/csv.h"
#include "traces/text/units.h"

namespace rnicsim::testbench::sweep {
namespace {

namespace fs = std::filesystem;
using sim::InputError;
using Axis = std::vector<Entry>;

constexpr std::string_view kGrid = "grid.";
constexpr const char* kDefaultWarmUp = "25%";

/// A plan before its list and its axes are multiplied out.
struct Draft {
  Plan plan;
  std::vector<Point> list;
  std::vector<Axis> axes;
};

std::vector<Point> read_points(const std::string& path) {
  CsvReader csv(
      path, [](const std::string& name) { return is_key(short_key(name)); },
      "test,qps,nic.qp_cache.entries");
  for (const Entry& column : csv.heading().entries) {
    if (column.key != "format") with_known_key(column);
  }
  std::vector<Point> points;
  for (Table row; csv.next(row);) {
    if (points.size() == kMostRuns) {
      throw InputError(
          fmt::format("{}: more rows than the limit of {} runs", row.place, kMostRuns));
    }
    Point& point = points.emplace_back();
    for (Entry& cell : row.entries) {
      if (cell.key.ends_with("size_mix")) cell.text = cell.spelled;  // its commas make a list
      if (cell.key != "format") assign(point, with_known_key(cell));
      if (cell.key == "format" && cell.text != "1") cell.refuse("this rnicsim reads format 1");
    }
  }
  if (points.empty()) throw InputError(path + ": the table has no rows");
  return points;
}

ScenarioFile open_sweep(const std::string& name) {
  std::vector<std::string> lists = scenario_lists();
  lists.emplace_back("point");
  std::vector<std::string> names;
  for (const auto& shelf : {bundled_sweeps(), bundled_scenarios()}) {
    for (const BundledFile& file : shelf) {
      names.emplace_back(file.name);
      if (file.name == plain(name)) return {parse_document(file.text, names.back(), lists)};
    }
  }
  std::error_code ignored;
  if (name.find_first_of("/.") == std::string::npos && !fs::exists(name, ignored)) {
    throw InputError(
        fmt::format("'{}' is neither a file nor a bundled sweep or scenario; the nearest is '{}'",
                    name, sim::nearest(name, names)));
  }
  return {parse_document(read_text_file(name), name, lists), fs::path(name).parent_path(), true};
}

Draft draft_from_table(const std::string& path) {
  Draft draft{.list = read_points(path)};
  draft.plan.base = {parse_document("[[flow]]\ntest = 'write_bw'", path, scenario_lists()),
                     fs::path(path).parent_path(), true};
  return draft;
}

/// Takes the sweep's own keys out of the document, which leaves a scenario.
Draft draft_from_toml(const std::string& name) {
  Draft draft{{.base = open_sweep(name)}};
  Plan& plan = draft.plan;
  Document& document = plan.base.document;
  for (const Table& table : document.lists.at("point")) {
    Point& point = draft.list.emplace_back();
    for (const Entry& entry : table.entries) assign(point, with_known_key(entry));
  }
  document.lists.erase("point");
  for (Entry entry : std::exchange(document.top.entries, {})) {
    if (entry.key.starts_with(kGrid)) {
      entry.key.erase(0, kGrid.size());
      draft.axes.push_back(values_of(with_known_key(entry)));
    } else if (entry.key == "seeds") {
      plan.seeds = entry.read(
          [](const std::string& text) {
            return parse_count(text, {1, 1000});
          },
          entry.single());
    } else if (entry.key == "points") {
      plan.files.push_back(fs::path(plan.base.folder) / entry.quoted());
      for (Point& point : read_points(plan.files.back())) draft.list.push_back(std::move(point));
    } else {
      document.top.entries.push_back(entry);
    }
  }
  return draft;
}

Entry from_flag(const std::string& flag, const std::string& assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals == std::string::npos) {
    throw InputError(fmt::format("{}: '{}' is not KEY=VALUE, as in qps=64", flag, assignment));
  }
  Entry entry = with_known_key(
      {assignment.substr(0, equals), assignment.substr(equals + 1), Entry::Kind::kFlag, flag});
  entry.place += " " + entry.key;
  return entry;
}

void drop_key(Draft& draft, const std::string& key) {
  std::erase_if(draft.axes, [&](const Axis& axis) { return overrides(key, axis.front().key); });
  for (Point& point : draft.list) {
    std::erase_if(point, [&](const Entry& entry) { return overrides(key, entry.key); });
  }
}

void apply(const Changes& changes, Draft& draft) {
  const Overrides& flags = changes.overrides;
  Point& fixed = draft.plan.fixed;
  if (flags.profile) assign(fixed, {"profile", *flags.profile, Entry::Kind::kFlag, "--profile"});
  if (flags.seed)
    assign(fixed, {"seed", std::to_string(*flags.seed), Entry::Kind::kFlag, "--seed"});
  for (const std::string& text : flags.assignments) assign(fixed, from_flag("--set", text));
  for (const Entry& entry : fixed) drop_key(draft, entry.key);

  for (const std::string& text : changes.axes) {
    Entry value = from_flag("--vary", text);
    drop_key(draft, value.key);
    std::istringstream parts(value.text);
    Axis axis;
    while (std::getline(parts, value.text, ',')) {
      value.text = std::string(trimmed(value.text));
      for (Entry& one : values_of(value)) axis.push_back(std::move(one));
    }
    if (axis.empty()) value.refuse("there are no values");
    draft.axes.push_back(std::move(axis));
  }
  if (changes.seeds) draft.plan.seeds = *changes.seeds;
}

void multiply_out(Draft& draft) {
  Plan& plan = draft.plan;
  plan.points = draft.list.empty() ? std::vector<Point>(1) : std::move(draft.list);
  auto runs = static_cast<double>(plan.points.size() * plan.seeds);
  for (const Axis& axis : draft.axes) runs *= static_cast<double>(axis.size());
  if (runs > kMostRuns) {
    throw InputError(
        fmt::format("{}: {:.0f} runs (points times seeds) are more than the limit of {}",
                    plan.base.document.name, runs, kMostRuns));
  }
  for (const Axis& axis : draft.axes) {
    for (const Point& point : std::exchange(plan.points, {})) {
      for (const Entry& value : axis) assign(plan.points.emplace_back(point), value);
    }
  }
}

/// A value that is wrong wherever it is used is bad input. If only some combinations are wrong,
/// those points fail when their turn comes.
void check_values(Plan& plan) {
  std::set<std::string> proven;
  std::map<std::string, std::string> doubts;
  std::set<std::string> files(plan.files.begin(), plan.files.end());
  for (const Point& point : plan.points) {
    std::vector<std::string> unproven;
    for (const Entry& entry : point)
      unproven.push_back(fmt::format("{} {} {}", entry.place, entry.key, entry.text));
    unproven.emplace_back();  // the scenario itself
    std::erase_if(unproven, [&](const std::string& value) { return proven.contains(value); });
    if (unproven.empty()) continue;
    try {
      const Scenario scenario = scenario_at(plan, point, 0);
      files.insert(scenario.files.begin(), scenario.files.end());
      proven.insert(unproven.begin(), unproven.end());
    } catch (const InputError& error) {
      for (const std::string& value : unproven) doubts.emplace(value, error.what());
    }
  }
  for (const auto& [value, error] : doubts) {
    if (!proven.contains(value)) throw InputError(error);
  }
  plan.files.assign(files.begin(), files.end());
}

}  // namespace

Plan load_plan(const std::string& name, const Changes& changes) {
  const std::string extension = plain(fs::path(name).extension().string());
  const bool table = extension == ".csv" || extension == ".tsv" || extension == ".txt";
  Draft draft = table ? draft_from_table(name) : draft_from_toml(name);
  Plan& plan = draft.plan;
  plan.name = fs::path(plan.base.document.name).stem();
  if (const Entry* description = plan.base.document.top.find("description"))
    plan.description = description->text;
  for (Table& flow : plan.base.document.lists.at("flow")) {
    if (flow.find("warmup") == nullptr)
      flow.entries.push_back({"warmup", kDefaultWarmUp, Entry::Kind::kText, flow.place});
  }
  apply(changes, draft);
  multiply_out(draft);
  check_values(plan);
  return std::move(plan);
}

}  // namespace rnicsim::testbench::sweep
