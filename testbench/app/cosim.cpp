// rnicsim cosim: RTL alone against its golden model.
#include <fmt/format.h>

#include <filesystem>
#include <map>
#include <memory>

#include "model/sim/output_file.h"
#include "rtl-bridge/bench/code_coverage.h"
#include "testbench/app/console.h"
#include "testbench/app/cosim_options.h"
#include "testbench/app/cosim_report.h"
#include "testbench/app/cosim_target.h"
#include "testbench/app/outputs.h"
#include "testbench/scenario/scenario.h"
#include "traces/text/units.h"
#include "traces/text/words.h"

namespace rnicsim::app {
namespace {

namespace fs = std::filesystem;
using sim::InputError;
using Words = std::vector<std::string>;

constexpr const char* kFooter = R"(Examples:
  rnicsim cosim all
  rnicsim cosim parser --seeds 100 --coverage --junit parser.xml
  rnicsim cosim icrc_check --stimulus capture.pcap
  rnicsim cosim --init my_block.toml rtl/*.sv --top my_block
  rnicsim cosim my_block.toml

See docs/cosim.md, and docs/bindings.md for bindings.
Exit status: 0 every seed passed, 1 one failed, 2 bad usage, binding or RTL.)";

/// A .toml among the files is where the draft goes; without one it is printed.
int draft(const CosimRequest& request) {
  rtl::DraftRequest draft = request.draft;
  std::string path;
  for (const std::string& word : request.targets) {
    if (!sim::lower_case(word).ends_with(".toml")) {
      draft.sources.push_back(word);
    } else if (!std::exchange(path, word).empty()) {
      throw InputError("--init drafts one binding, but two .toml files are named");
    }
  }
  if (draft.sources.empty()) throw InputError("--init needs the RTL's .v, .sv or .f files");
  if (path.empty()) {
    print(rtl::draft_binding(draft));
    return kExitOk;
  }
  if (std::error_code unknown; fs::exists(path, unknown)) {
    throw InputError("--init: '" + path + "' exists; remove it, or name another file");
  }
  sim::OutputFile file(path);
  if (fs::path(path).has_parent_path()) draft.folder = fs::path(path).parent_path();
  file.write_and_commit(rtl::draft_binding(draft));
  print(fmt::format("Wrote {}. Read its comments, then run: {}\n", path,
                    own_command({"cosim", path})));
  return kExitOk;
}

Words names_in(const Words& targets) {
  Words names;
  for (const std::string& word : targets) {
    if (rtl::names_binding(word)) {
      names.push_back(word);
    } else if (plain(word) == "all") {
      for (const rtl::BlockKit& kit : rtl::all_kits()) {
        if (!kit.modules.empty()) names.emplace_back(kit.name);
      }
    } else {
      for (const std::string_view name : split(word, ",")) names.push_back(plain(name));
    }
  }
  if (names.empty())
    throw InputError("name a block, a binding file or all (see `rnicsim cosim --help`)");
  return names;
}

void set_comparison(rtl::Design& design, const std::string& text) {
  const std::size_t equals = text.find('=');
  try {
    if (equals == std::string::npos) return design.compare(rtl::parse_comparison(text));
    design.compare(rtl::parse_comparison(text.substr(equals + 1)), plain(text.substr(0, equals)));
  } catch (const InputError& error) {
    throw InputError(std::string("--compare: ") + error.what());
  }
}

std::vector<CosimTarget> all_targets(const CosimRequest& request, const NicParams& params) {
  std::vector<CosimTarget> targets;
  for (const std::string& name : names_in(request.targets)) {
    for (CosimTarget& target : load_targets(name, params, request.design)) {
      for (const std::string& text : request.comparisons) set_comparison(target.design, text);
      targets.push_back(std::move(target));
    }
  }
  const rtl::RegressionOptions& options = request.regression;
  if (targets.size() > 1 && !options.wave_path.empty()) {
    throw InputError("--wave: name one module, such as " + targets.front().word);
  }
  return targets;
}

void check_flags(const CosimRequest& request, const testbench::Settings& settings) {
  if (!settings.cosim.scoreboard)
    throw InputError("with cosim.scoreboard=false nothing would be compared");
  if (!request.coverage_file.empty() && !request.design.coverage) {
    throw InputError("--coverage-file needs --coverage");
  }
  if (request.regression.cost && (request.design.coverage || request.design.quick)) {
    throw InputError("--cost excludes --coverage and --quick-build, which slow the RTL down");
  }
  if (request.actions_given && !request.regression.stimulus_path.empty()) {
    throw InputError("--actions excludes --stimulus");
  }
}

std::string merged_coverage(const std::vector<CosimResult>& results) {
  rtl::Counts points;
  for (const CosimResult& result : results) {
    for (const auto& [point, hits] : result.regression.points) points[point] += hits;
  }
  return rtl::coverage_file(points);
}

int regress(const CosimRequest& request, const testbench::Scenario& profile, Outputs& outputs) {
  const bool json_on_stdout = is_standard_output(request.json);
  std::FILE* console = json_on_stdout ? stderr : stdout;
  const std::string json_path = json_on_stdout ? "" : outputs.add("--json", request.json);
  const std::string junit_path = outputs.add("--junit", request.junit);
  const std::string coverage_path = outputs.add("--coverage-file", request.coverage_file);
  rtl::RegressionOptions options = request.regression;
  options.wave_path = outputs.add("--wave", options.wave_path);
  options.first_seed = profile.settings.seed;
  options.code_coverage = request.design.coverage;
  options.children.interrupted = [] { return stop_signal() != 0; };

  std::vector<CosimResult> results;
  std::string error;
  std::map<std::string, unsigned> uses_of_top;
  for (const CosimTarget& target : all_targets(request, profile.settings.nic)) {
    // Failure files are named after the top module, which several bindings may share.
    const unsigned use = ++uses_of_top[std::string(target.design.top())];
    const std::string& folder = request.regression.failure_folder;
    options.failure_folder =
        use == 1 || folder.empty() ? folder : fmt::format("{}/{}", folder, use);
    rtl::Regression run = rtl::run_regression(target.design, profile.settings.nic, options);
    std::string command = reproduce_command(request, target, run);
    results.push_back({std::move(run), std::move(command), request.holes_fail});
    print(to_text(results.back()), console);
    if (error.empty()) error = results.back().error();
    if (!error.empty() && options.stop_at_failure) break;
  }

  const std::string json = request.json.empty() ? "" : to_json(results, profile.profile);
  if (!json_path.empty()) sim::OutputFile(json_path).write_and_commit(json);
  if (!junit_path.empty()) sim::OutputFile(junit_path).write_and_commit(to_junit(results));
  if (!coverage_path.empty())
    sim::OutputFile(coverage_path).write_and_commit(merged_coverage(results));
  const Words files = outputs.keep(true);
  if (!files.empty()) print(fmt::format("Wrote {}\n", fmt::join(files, ", ")), console);
  if (json_on_stdout) print(json);
  if (error.empty()) return kExitOk;
  complain(error);
  return kExitCheckFailed;
}

int cosim(const CosimRequest& request) {
  if (request.init) return draft(request);
  const testbench::Scenario profile = testbench::load_profile(request.overrides);
  check_flags(request, profile.settings);
  Words inputs = profile.files;
  inputs.push_back(request.regression.stimulus_path);
  for (const std::string& word : request.targets) {
    if (rtl::names_binding(word)) inputs.push_back(word);
  }
  catch_stop_signals();
  Outputs outputs(inputs);
  try {
    return regress(request, profile, outputs);
  } catch (const InputError& error) {
    if (stop_signal() == 0) throw InputError(outputs.in_users_terms(error.what()));
  } catch (const rtl::Interrupted&) {
  }
  complain("interrupted");
  return kExitSignal + stop_signal();
}

}  // namespace

Command cosim_command() {
  const auto request = std::make_shared<CosimRequest>();
  Command command{"cosim", "Test RTL alone against its golden model", kFooter, {}, [request] {
                    return cosim(*request);
                  }};
  add_cosim_flags(command, *request);
  return command;
}

}  // namespace rnicsim::app
