#include "testbench/app/cosim_target.h"

#include <filesystem>

#include "testbench/app/cosim_report.h"

namespace rnicsim::app {

namespace fs = std::filesystem;

std::vector<CosimTarget> load_targets(const std::string& name, const NicParams& params,
                                      const rtl::DesignOptions& options) {
  std::vector<CosimTarget> targets;
  for (rtl::Design& design : rtl::Design::load(name, params, options)) {
    const std::string module(design.kit().rules().name);
    targets.push_back(
        {rtl::names_binding(name) ? fs::absolute(name).string() : module, std::move(design)});
  }
  return targets;
}

std::string reproduce_command(const CosimRequest& request, const CosimTarget& target,
                              const rtl::Regression& run) {
  const rtl::SeedResult* failed = run.first_failure();
  if (failed == nullptr) return "";
  const rtl::RegressionOptions& options = request.regression;
  std::vector<std::string> words{"cosim", target.word};
  const auto add = [&words](const char* flag, const std::string& value) {
    words.insert(words.end(), {flag, value});
  };
  if (!request.design.source_dir.empty()) add("--rtl-dir", fs::absolute(request.design.source_dir));
  if (request.design.quick) words.emplace_back("--quick-build");
  if (const auto& profile = request.overrides.profile) {
    std::error_code unknown;
    add("--profile",
        fs::is_regular_file(*profile, unknown) ? fs::absolute(*profile).string() : *profile);
  }
  for (const std::string& assignment : request.overrides.assignments) add("--set", assignment);
  for (const std::string& comparison : request.comparisons) add("--compare", comparison);
  if (failed->failure->kind == rtl::Failure::Kind::kTimeout) {
    add("--timeout", std::to_string(options.children.timeout.count()));
  }
  if (run.diagnosis && !run.diagnosis->case_path.empty()) {
    add("--stimulus", run.diagnosis->case_path);
    return own_command(words);
  }
  add("--seed", std::to_string(failed->seed));
  add("--seeds", "1");
  if (!options.stimulus_path.empty()) add("--stimulus", fs::absolute(options.stimulus_path));
  if (request.actions_given) add("--actions", std::to_string(options.random.actions));
  if (!options.random.stalls) words.emplace_back("--no-stalls");
  if (!options.random.resets) words.emplace_back("--no-resets");
  return own_command(words);
}

}  // namespace rnicsim::app
