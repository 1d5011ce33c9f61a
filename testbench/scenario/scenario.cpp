#include "testbench/scenario/scenario.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <limits>
#include <map>

#include "testbench/scenario/bundled.h"
#include "testbench/scenario/fabric_tables.h"
#include "testbench/scenario/fault_table.h"
#include "testbench/scenario/firmware_files.h"
#include "testbench/scenario/flow_table.h"
#include "traces/text/units.h"

namespace rnicsim::testbench {
namespace {

namespace fs = std::filesystem;
using sim::InputError;

constexpr std::string_view kSettingsPrefix = "settings.";
constexpr std::size_t kMostFlows = FabricParams::kMostHosts;
constexpr std::size_t kMostBases = 16;

/// A kind of file.
struct Shelf {
  std::string_view noun;
  std::span<const BundledFile> bundled;
  std::vector<std::string> keys;  ///< at the top level
};

Shelf profile_shelf() { return {"profile", bundled_profiles(), {"format", "description", "base"}}; }

Shelf scenario_shelf() {
  return {"scenario",
          bundled_scenarios(),
          {"format", "description", "profile", "seed", "counters", "flow", "fault", "rtl_fault",
           "link", "route", "hosts"}};
}

struct Source {
  std::string name;
  std::string text;
  bool is_file = false;

  /// What names inside it are relative to.
  [[nodiscard]] fs::path folder() const { return fs::path(name).parent_path(); }
};

/// A bundled name wins over a file of that name, which "./" reaches.
Source locate(const Shelf& shelf, const std::string& name, const fs::path& folder) {
  std::vector<std::string> names;
  for (const BundledFile& file : shelf.bundled) {
    names.emplace_back(file.name);
    if (file.name == plain(name)) return {names.back(), std::string(file.text)};
  }
  const fs::path path = folder / name;
  std::error_code ignored;
  if (name.empty() ||
      (name.find_first_of("/.") == std::string::npos && !fs::exists(path, ignored))) {
    throw InputError(fmt::format("'{}' is neither a file nor a bundled {}; the nearest is '{}'",
                                 name, shelf.noun, sim::nearest(name, names)));
  }
  return {path.string(), read_text_file(path.string()), true};
}

/// Lays files and flags over the defaults, and remembers where each setting came from.
class Loader {
 public:
  explicit Loader(Scenario& scenario) : scenario_(scenario) { scenario.settings.declare(params_); }

  Document open(const Shelf& shelf, const Source& source) {
    Document document = parse_document(source.text, source.name, scenario_lists());
    admit(shelf, document, source.is_file);
    return document;
  }

  void admit(const Shelf& shelf, const Document& document, bool is_file) {
    if (is_file) scenario_.files.push_back(document.name);
    for (const Entry& entry : document.top.entries) check_key(shelf, entry);
  }

  /// `choice` names the profile. Returns its description.
  std::string apply_profile(Entry choice, fs::path folder) {
    std::vector<Document> chain;
    while (true) {
      const Source source = choice.read(
          [&](const std::string& name) { return locate(profile_shelf(), name, folder); },
          choice.quoted());
      chain.push_back(open(profile_shelf(), source));
      for (const auto& [name, tables] : chain.back().lists) {
        if (!tables.empty())
          throw InputError(
              fmt::format("{}: a profile cannot have {}s", tables.front().place, name));
      }
      const Entry* base = chain.back().top.find("base");
      if (base == nullptr) break;
      if (chain.size() > kMostBases)
        base->refuse("the profiles are based on each other in a circle");
      choice = *base;
      folder = source.folder();
    }
    for (auto document = chain.rbegin(); document != chain.rend(); ++document) {
      apply_settings(*document);
    }
    scenario_.profile = chain.front().name;
    return description_of(chain.front());
  }

  void apply_settings(const Document& document) {
    for (const Entry& entry : document.top.entries) {
      if (!entry.key.starts_with(kSettingsPrefix)) continue;
      const std::string key = entry.key.substr(kSettingsPrefix.size());
      std::string text = entry.single();
      if (key == "nic.cc" && fs::path(text).has_extension()) {
        text = (fs::path(document.name).parent_path() / text).string();
        scenario_.files.push_back(text);
      }
      if (key == "nic.firmware" && entry.kind != Entry::Kind::kFlag) {
        text = firmware_named_in(document.name, text);
      }
      set(key, text, entry.place);
    }
  }

  void finish(const Overrides& overrides) {
    for (const std::string& assignment : overrides.assignments) {
      const std::size_t equals = assignment.find('=');
      if (equals == std::string::npos) {
        throw InputError(
            fmt::format("--set: '{}' is not KEY=VALUE, as in pcie.lanes=8", assignment));
      }
      set(plain(assignment.substr(0, equals)), assignment.substr(equals + 1), "--set");
    }
    if (!origins_.contains("sim.check")) scenario_.settings.sim.check = overrides.check;
    if (overrides.seed) scenario_.settings.seed = *overrides.seed;
    try {
      scenario_.settings.validate();
    } catch (const InputError& conflict) {
      throw InputError(with_origins(conflict.what()));
    }
    check_firmware(scenario_.settings, scenario_.files);
  }

  static std::string description_of(const Document& document) {
    const Entry* description = document.top.find("description");
    return description == nullptr ? "" : description->quoted();
  }

 private:
  void check_key(const Shelf& shelf, const Entry& entry) const {
    if (entry.key.starts_with(kSettingsPrefix)) return;
    if (std::ranges::find(shelf.keys, entry.key) != shelf.keys.end()) return;
    std::vector<std::string> known = shelf.keys;
    for (const sim::Param& param : params_.all()) {
      known.push_back(std::string(kSettingsPrefix) + param.key);
    }
    entry.refuse_key(known);
  }

  void set(const std::string& key, const std::string& text, const std::string& place) {
    try {
      set_parameter(params_, key, text);
    } catch (const InputError& error) {
      throw InputError(place + ": " + error.what());
    }
    origins_[key] = place;
  }

  [[nodiscard]] std::string with_origins(const std::string& conflict) const {
    std::string message = conflict;
    for (const auto& [key, place] : origins_) {
      if (conflict.find(key) == std::string::npos) continue;
      message += fmt::format("\n  {} = {} comes from {}", key, params_.find(key).text(), place);
    }
    return message;
  }

  Scenario& scenario_;
  sim::ParamSet params_;
  std::map<std::string, std::string> origins_;
};

Entry profile_flag(const Overrides& overrides) {
  return {"profile", overrides.profile.value_or(kDefaultProfile), Entry::Kind::kFlag, "--profile"};
}

std::vector<FlowSpec> read_flows(const Document& document, const Settings& settings,
                                 const Topology* topology) {
  if (document.lists.at("flow").empty())
    throw InputError(document.name + ": a scenario needs a [[flow]]");
  if (document.lists.at("flow").size() > kMostFlows) {
    throw InputError(fmt::format("{}: more than {} flows; a flow can have many `qps`",
                                 document.lists.at("flow")[kMostFlows].place, kMostFlows));
  }
  std::vector<FlowSpec> flows;
  for (const Table& table : document.lists.at("flow")) {
    flows.push_back(read_flow(table, flows, topology != nullptr ? topology->hosts() : 2));
    check_ends(table, flows.back(), settings, topology);
  }
  return flows;
}

std::uint64_t to_seed(const std::string& text) {
  return parse_count(text, {0, std::numeric_limits<std::uint64_t>::max()});
}

}  // namespace

std::vector<std::string> scenario_lists() {
  return {"flow", "fault", "rtl_fault", "link", "route", "hosts"};
}

ScenarioFile open_scenario(const std::string& name) {
  const Source source = locate(scenario_shelf(), name, {});
  return {parse_document(source.text, source.name, scenario_lists()), source.folder().string(),
          source.is_file};
}

Scenario load_scenario(const std::string& name, const Overrides& overrides) {
  return build_scenario(open_scenario(name), overrides);
}

Scenario build_scenario(const ScenarioFile& file, const Overrides& overrides) {
  Scenario scenario;
  Loader loader(scenario);
  const Document& document = file.document;
  loader.admit(scenario_shelf(), document, file.is_file);
  scenario.name = document.name;
  scenario.description = Loader::description_of(document);

  if (const Entry* own = document.top.find("profile"); own != nullptr && !overrides.profile) {
    loader.apply_profile(*own, file.folder);
  } else {
    loader.apply_profile(profile_flag(overrides), {});
  }
  loader.apply_settings(document);
  if (const Entry* seed = document.top.find("seed")) {
    scenario.settings.seed = seed->read(to_seed, seed->single());
  }
  if (const Entry* counters = document.top.find("counters")) scenario.counters = *counters;
  read_fabric(document, scenario.settings);
  place_hosts_firmware(document.name, scenario.settings);
  loader.finish(overrides);

  const std::optional<Topology> graph = scenario.settings.topology();
  const Topology* topology = graph ? &*graph : nullptr;
  if (overrides.needs_flows || !document.lists.at("flow").empty()) {
    scenario.flows = read_flows(document, scenario.settings, topology);
  }
  for (const FlowSpec& flow : scenario.flows) {
    if (flow.traffic.trace) scenario.files.push_back(flow.traffic.trace->path);
  }
  for (const Table& table : document.lists.at("fault")) {
    scenario.faults.push_back(read_fault(table, scenario.flows, topology));
  }
  for (const Table& table : document.lists.at("rtl_fault")) {
    scenario.rtl_faults.push_back(read_rtl_fault(table));
  }
  return scenario;
}

Scenario load_profile(const Overrides& overrides) {
  Scenario scenario;
  Loader loader(scenario);
  scenario.description = loader.apply_profile(profile_flag(overrides), {});
  scenario.name = scenario.profile;
  loader.finish(overrides);
  return scenario;
}

Settings profile_settings(const std::string& name) {
  return load_profile({.profile = name}).settings;
}

}  // namespace rnicsim::testbench
