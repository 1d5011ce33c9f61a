// The commands that describe the program: list and params.
#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "model/sim/error.h"
#include "testbench/app/command.h"
#include "testbench/app/console.h"
#include "testbench/app/tables.h"
#include "testbench/scenario/bundled.h"
#include "traces/text/units.h"

namespace rnicsim::app {
namespace {

using Rows = std::vector<std::vector<std::string>>;

constexpr const char* kParamsFooter = R"(Examples:
  rnicsim params dcqcn
  rnicsim params pcie --profile cx7-400g
  rnicsim params --counters qp_cache)";

struct ParamsOptions {
  std::string filter;
  bool counters = false;
  testbench::Overrides overrides{.check = false};
};

std::string describe(std::span<const testbench::BundledFile> files) {
  Rows rows;
  for (const testbench::BundledFile& file : files) {
    const std::string name(file.name);
    const Document document = parse_document(file.text, name, testbench::scenario_lists());
    const Entry* description = document.top.find("description");
    rows.push_back({name, description == nullptr ? "" : description->text});
  }
  return columns(rows, "  ");
}

/// The rows whose name (first) or meaning (last) contains `filter`.
Rows matching(Rows rows, const std::string& filter, std::string_view noun) {
  std::vector<std::string> names;
  for (const auto& row : rows) names.push_back(row.front());
  const std::string wanted = plain(filter);
  std::erase_if(rows, [&](const auto& row) {
    return sim::lower_case(row.front() + "\n" + row.back()).find(wanted) == std::string::npos;
  });
  if (rows.empty()) {
    throw sim::InputError(fmt::format("no {} matches '{}'; the nearest is '{}'", noun, filter,
                                      sim::nearest(wanted, names)));
  }
  return rows;
}

std::string parameter_list(testbench::Settings settings, const std::string& filter) {
  sim::ParamSet set;
  settings.declare(set);
  Rows rows;
  for (const sim::Param& param : set.all()) {
    const std::string value = param.text() + (param.unit.empty() ? "" : " " + param.unit);
    rows.push_back({param.key, value, param.range, param.meaning});
  }
  std::ranges::sort(rows);
  std::string text;
  for (const auto& row : matching(rows, filter, "parameter")) {
    text += fmt::format("{:<48} [{}]\n    {}\n", row[0] + " = " + row[1], row[2], row[3]);
  }
  return text;
}

std::string counter_list(const testbench::Settings& settings, const std::string& filter) {
  Rows rows;
  for (const auto& [name, meaning] : testbench::System(settings).describe_counters()) {
    rows.push_back({name, meaning});
  }
  return columns(matching(rows, filter, "counter"));
}

int list() {
  Rows blocks;
  for (const rtl::BlockInfo& block : rtl::reference_blocks()) {
    blocks.push_back({std::string(block.name), std::string(block.description)});
  }
  print(
      fmt::format("Scenarios (rnicsim run NAME):\n{}\n"
                  "Sweeps (rnicsim sweep NAME):\n{}\n"
                  "Profiles (--profile NAME), the cx ones fitted to public figures, "
                  "not the vendors' designs:\n{}\n"
                  "RTL blocks (--rtl NAME,NAME or --rtl all):\n{}",
                  describe(testbench::bundled_scenarios()), describe(testbench::bundled_sweeps()),
                  describe(testbench::bundled_profiles()), columns(blocks, "  ")));
  return kExitOk;
}

int params(const ParamsOptions& options) {
  const testbench::Settings settings = testbench::load_profile(options.overrides).settings;
  print(options.counters ? counter_list(settings, options.filter)
                         : parameter_list(settings, options.filter));
  return kExitOk;
}

}  // namespace

Command list_command() {
  return {"list", "List the bundled scenarios, sweeps, profiles and RTL blocks", "", {}, list};
}

Command params_command() {
  const auto options = std::make_shared<ParamsOptions>();
  Command command{
      "params", "Describe the parameters or the counters", kParamsFooter, {}, [options] {
        return params(*options);
      }};
  command.add(argument("FILTER", "only those whose name or meaning contains this", options->filter,
                       Flag::Use::kOptional));
  command.add(switch_flag("--counters", "describe the counters instead", options->counters));
  add_settings_flags(command, options->overrides);
  return command;
}

}  // namespace rnicsim::app
