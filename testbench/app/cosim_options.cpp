#include "testbench/app/cosim_options.h"

#include "rtl-bridge/verilate/subprocess.h"

namespace rnicsim::app {
namespace {

Flag list_flag(std::string names, std::string value, std::string help,
               std::vector<std::string>& into) {
  return {std::move(names), std::move(value), std::move(help),
          [&into](const std::string& text) { into.push_back(text); }, Flag::Use::kRepeated};
}

Flag off_flag(std::string names, std::string help, bool& into) {
  return {std::move(names), "", std::move(help), [&into](const std::string&) { into = false; }};
}

void add_design_flags(Command& command, CosimRequest& request) {
  const char* group = "Design";
  add_settings_flags(command, request.overrides, group);
  command.add(path_flag("--rtl-dir", "DIR", "take the reference blocks' RTL from this folder",
                        request.design.source_dir),
              group);
  command.add(list_flag("--compare", "[INTERFACE=]MODE",
                        "exact, in-order, per-qp, or 'latency [LEAST..]MOST'", request.comparisons),
              group);
  command.add(
      switch_flag("--quick-build", "compile the RTL without optimising", request.design.quick),
      group);
}

void add_stimulus_flags(Command& command, CosimRequest& request) {
  const char* group = "Stimulus";
  rtl::RegressionOptions& options = request.regression;
  Flag seed = seed_flag(request.overrides);
  seed.help = "the first seed (1)";
  command.add(seed, group);
  command.add(count_flag("--seeds", "how many seeds (8; 4 with --stimulus)", {1, 1'000'000},
                         [&options](std::uint64_t count) { options.seeds = count; }),
              group);
  command.add(
      count_flag("-n,--actions", "random frames or requests for each seed (1000)", {1, 1'000'000},
                 [&request](std::uint64_t count) {
                   request.regression.random.actions = count;
                   request.actions_given = true;
                 }),
      group);
  command.add(path_flag("--stimulus", "FILE", "a pcap, a log from --record, or a saved case",
                        options.stimulus_path),
              group);
  command.add(off_flag("--no-stalls", "no gaps, and no back-pressure", options.random.stalls),
              group);
  command.add(off_flag("--no-resets", "one reset, at the start", options.random.resets), group);
}

void add_regression_flags(Command& command, CosimRequest& request) {
  const char* group = "Regression";
  rtl::RegressionOptions& options = request.regression;
  options.children.jobs = rtl::usable_cores();
  command.add(count_flag("-j,--jobs", "seeds at a time (the number of cores)", {1, 256},
                         [&options](std::uint64_t jobs) { options.children.jobs = jobs; }),
              group);
  command.add(count_flag("--timeout", "seconds after which a seed fails (300)", {1, 1'000'000},
                         [&options](std::uint64_t seconds) {
                           options.children.timeout = std::chrono::seconds(seconds);
                         }),
              group);
  command.add(
      switch_flag("--fail-fast", "stop at the first seed that fails", options.stop_at_failure),
      group);
  command.add(
      switch_flag("--fail-on-holes", "fail unless every functional bin is hit", request.holes_fail),
      group);
  command.add(switch_flag("--coverage", "count line and toggle coverage", request.design.coverage),
              group);
  command.add(switch_flag("--cost", "time the run against a bare replay of its pins", options.cost),
              group);
  command.add(off_flag("--no-shrink", "keep a failing case as it is", options.shrink), group);
}

void add_output_flags(Command& command, CosimRequest& request) {
  const char* group = "Output";
  rtl::RegressionOptions& options = request.regression;
  command.add(path_flag("--out", "DIR", "where a failure's files go (cosim-failures)",
                        options.failure_folder),
              group);
  command.add({"--no-diagnosis", "", "on a failure, neither shrink it nor write files",
               [&options](const std::string&) { options.failure_folder.clear(); }},
              group);
  command.add(
      path_flag("--wave", "FILE", "write all of the first seed, .fst or .vcd", options.wave_path),
      group);
  command.add(path_flag("--junit", "FILE", "write JUnit XML", request.junit), group);
  command.add(path_flag("--coverage-file", "FILE",
                        "with --coverage: write it for verilator_coverage", request.coverage_file),
              group);
  command.add(json_flag(request.json), group);
}

void add_draft_flags(Command& command, CosimRequest& request) {
  const char* group = "Drafting a binding";
  rtl::DraftRequest& draft = request.draft;
  command.add(
      switch_flag("--init", "draft a binding for the .v, .sv and .f files given", request.init),
      group);
  for (Flag flag :
       {path_flag("--top", "NAME", "the RTL's top module", draft.top),
        path_flag("--module", "NAME", "the golden module, such as icrc_insert", draft.module),
        list_flag("-I,--include", "DIR", "an include folder", draft.include_dirs),
        list_flag("-D,--define", "NAME[=VALUE]", "a define", draft.defines),
        list_flag("-G,--parameter", "NAME=VALUE", "a parameter", draft.parameters)}) {
    flag.needs = "--init";
    command.add(flag, group);
  }
}

}  // namespace

void add_cosim_flags(Command& command, CosimRequest& request) {
  command.add(list_flag("BLOCK", "",
                        "all, a block or module from `rnicsim list`, or a binding file",
                        request.targets));
  add_design_flags(command, request);
  add_stimulus_flags(command, request);
  add_regression_flags(command, request);
  add_output_flags(command, request);
  add_draft_flags(command, request);
}

}  // namespace rnicsim::app
