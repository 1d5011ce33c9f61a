#include <fmt/format.h>

#include <filesystem>
#include <memory>
#include <set>
#include <sstream>

#include "model/sim/output_file.h"
#include "testbench/app/command.h"
#include "testbench/app/console.h"
#include "testbench/app/firmware_tools.h"
#include "testbench/app/outputs.h"
#include "testbench/app/run_counter.h"
#include "testbench/app/tables.h"
#include "testbench/app/version.h"
#include "testbench/sweep/json.h"
#include "testbench/sweep/runner.h"
#include "testbench/sweep/search.h"
#include "testbench/sweep/tables.h"
#include "traces/text/units.h"

namespace rnicsim::app {
namespace {

namespace fs = std::filesystem;
namespace sweep = testbench::sweep;
using sim::InputError;

constexpr const char* kFooter = R"(Examples:
  rnicsim sweep qp-cache
  rnicsim sweep qp-cache --set qps=10000 --find 90%
  rnicsim sweep demo --vary pcie.lanes=4,8,16 --vary pcie.mps=128..512x2 --seeds 1
  rnicsim sweep points.csv --slurm --sbatch=--partition=short
  rnicsim sweep qp-cache.sweep/results.json --report again.html

Run the same command again to resume. The file format is in docs/sweeps.md.)";

struct Options {
  std::string sweep;
  sweep::Changes changes;
  std::optional<sweep::Target> target;
  std::vector<std::string> caches{"nic.qp_cache.entries"};
  unsigned processes = 0;
  bool slurm = false;
  std::vector<std::string> sbatch;
  std::string task;
  std::string folder;
  std::string csv;
  std::string json;
  std::string report;
};

/// The files of the results, checked before anything runs.
class ResultFiles {
 public:
  /// Those that no flag names go in `folder`, unless that is empty.
  ResultFiles(const Options& options, const std::string& folder, std::vector<std::string> inputs)
      : outputs_(std::move(inputs)), json_on_stdout_(is_standard_output(options.json)) {
    const auto add = [&](const char* flag, const std::string& given, const char* usual) {
      return outputs_.add(
          flag, !given.empty() || folder.empty() ? given : (fs::path(folder) / usual).string());
    };
    csv_ = add("--csv", options.csv, "results.csv");
    json_ = add("--json", json_on_stdout_ ? "" : options.json, "results.json");
    report_ = add("--report", options.report, "report.html");
  }

  /// Returns the exit status.
  int write(const sweep::Results& results) {
    try {
      if (!csv_.empty()) sim::OutputFile(csv_).write_and_commit(to_csv(results));
      if (!json_.empty()) sim::OutputFile(json_).write_and_commit(to_json(results));
      if (!report_.empty()) sim::OutputFile(report_).write_and_commit(to_html(results));
    } catch (const InputError& error) {
      throw InputError(outputs_.in_users_terms(error.what()));
    }
    const std::vector<std::string> files = outputs_.keep(true);
    const std::string failed = failures(results);
    const std::string text =
        (results.target ? findings(results) : columns(short_table(results))) + failed +
        (files.empty() ? "" : fmt::format("Wrote {}\n", fmt::join(files, ", ")));
    print(text, json_on_stdout_ ? stderr : stdout);
    if (json_on_stdout_) print(to_json(results));
    const bool met = std::ranges::all_of(results.findings, &sweep::Finding::met);
    return failed.empty() && met ? kExitOk : kExitCheckFailed;
  }

 private:
  Outputs outputs_;
  bool json_on_stdout_;
  std::string csv_;
  std::string json_;
  std::string report_;
};

struct Interrupted {};

std::vector<std::string> own_command_line() {
  constexpr std::size_t kMostBytes = 1U << 24U;
  std::istringstream words(read_file("/proc/self/cmdline", kMostBytes));
  std::vector<std::string> command;
  for (std::string word; std::getline(words, word, '\0');) command.push_back(word);
  command.front() = fs::read_symlink("/proc/self/exe");
  return command;
}

/// Runs what the store lacks, or has only as a failure.
std::vector<sweep::PointResult> evaluate(const sweep::Plan& plan, const sweep::Store& store,
                                         const sweep::Runner& runner,
                                         const std::vector<sweep::Point>& points) {
  std::vector<std::string> ids;
  std::vector<sweep::Job> missing;
  std::set<std::string> seen;
  for (const sweep::Point& point : points) {
    for (std::uint64_t seed = 0; seed < plan.seeds; ++seed) {
      const sweep::Job job = store.job(point, seed);
      ids.push_back(job.id);
      if (!seen.insert(job.id).second) continue;
      if (const std::optional<sweep::Run> run = store.find(job); run && run->error.empty())
        continue;
      store.forget(job);
      missing.push_back(job);
    }
  }
  RunCounter counter(seen.size() - missing.size(), missing.size());
  const auto watch = [&counter](std::size_t ended) {
    counter.update(ended);
    return stop_signal() == 0;
  };
  if (!missing.empty() && !runner(store, missing, watch)) throw Interrupted();

  std::vector<sweep::PointResult> results;
  auto id = ids.begin();
  for (const sweep::Point& point : points) {
    sweep::PointResult& result = results.emplace_back();
    sweep::Point all = plan.fixed;
    for (const Entry& entry : point) sweep::assign(all, entry);
    for (const Entry& entry : all)
      result.values.emplace_back(entry.key, fmt::format("{}", fmt::join(entry.values(), ",")));
    for (std::uint64_t seed = 0; seed < plan.seeds; ++seed) {
      result.runs.push_back(store.find({.id = *id++}).value_or(sweep::Run{"its file has gone"}));
    }
  }
  return results;
}

int run_sweep(const Options& options) {
  if (plain(options.sweep).ends_with(".json")) {
    const testbench::Overrides& flags = options.changes.overrides;
    if (options.target || options.changes.seeds || !options.changes.axes.empty() || flags.profile ||
        flags.seed || !flags.assignments.empty()) {
      throw InputError(options.sweep + ": earlier results take only --csv, --json and --report");
    }
    return ResultFiles(options, "", {options.sweep}).write(sweep::read_results(options.sweep));
  }
  const sweep::Plan plan = sweep::load_plan(options.sweep, options.changes);
  const std::string usual = plan.name + (options.target ? "-find.sweep" : ".sweep");
  const sweep::Store store(plan, options.folder.empty() ? usual : options.folder, version());
  if (!options.task.empty()) {
    run_slurm_task(store, options.task);
    return kExitOk;
  }
  ResultFiles files(options, store.folder(), plan.files);
  const sweep::Runner runner = options.slurm
                                   ? sweep::slurm_runner(own_command_line(), options.sbatch)
                                   : sweep::local_runner(options.processes);
  const auto run_points = [&](const std::vector<sweep::Point>& points) {
    return evaluate(plan, store, runner, points);
  };

  catch_stop_signals();
  sweep::Results results{plan.name, plan.description, version(), {}, options.target};
  try {
    if (options.target) {
      search(plan, options.caches, run_points, results);
    } else {
      results.points = run_points(plan.points);
    }
  } catch (const Interrupted&) {
    complain(
        fmt::format("interrupted; the runs that finished are in {}, and the same command resumes",
                    store.folder()));
    return kExitSignal + stop_signal();
  }
  return files.write(results);
}

template <class Field, class Parse>
Flag::Take parsed_into(Field& field, const char* flag, Parse parse) {
  return [&field, flag, parse](const std::string& text) {
    try {
      field = parse(text);
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", flag, error.what()));
    }
  };
}

Flag::Take appended_to(std::vector<std::string>& all) {
  return [&all](const std::string& text) { all.push_back(text); };
}

}  // namespace

Command sweep_command() {
  const auto kept = std::make_shared<Options>();
  Options& options = *kept;
  sweep::Changes& changes = options.changes;
  Command command{
      "sweep", "Run many points, and make one table and one report", kFooter, {}, [kept] {
        return run_sweep(*kept);
      }};
  command.add(argument("SWEEP",
                       "a bundled sweep, a TOML or CSV file, a scenario, or earlier results",
                       options.sweep));

  const char* group = "Points";
  command.add(
      {"--vary", "KEY=A,B,...", "add an axis, or replace one; 64..4096x2 and 0..90+10 are ranges",
       appended_to(changes.axes), Flag::Use::kRepeated},
      group);
  add_settings_flags(command, changes.overrides, group);
  command.add(firmware_flag(changes.overrides), group);
  command.add(count_flag("--seeds", "seeds for each point (3)", {1, 1000},
                         [&changes](std::uint64_t seeds) { changes.seeds = seeds; }),
              group);
  command.add(seed_flag(changes.overrides), group);
  command.add({"--find", "TARGET",
               "search for the smallest cache that gives 90% (of the line rate), 'gbps>=80', "
               "'p99_us<=20', ...",
               parsed_into(options.target, "--find", sweep::parse_target)},
              group);
  command.add({.names = "--caches",
               .value = "all|CACHE,...",
               .help = "those that --find shrinks, in this order (qp_cache)",
               .take = parsed_into(options.caches, "--caches", sweep::parse_caches),
               .needs = "--find"},
              group);

  group = "Where it runs";
  command.add(count_flag("-j,--jobs", "runs at a time (one for each core)", {1, 4096},
                         [&options](std::uint64_t count) {
                           options.processes = static_cast<unsigned>(count);
                         }),
              group);
  command.add(switch_flag("--slurm", "run as a Slurm job array; the nodes must share this folder",
                          options.slurm),
              group);
  command.add({"--sbatch", "OPTION", "pass this to sbatch", appended_to(options.sbatch),
               Flag::Use::kRepeated, "", "--slurm"},
              group);
  command.add(path_flag("--task", "FILE", "for the array's own tasks", options.task), "");

  group = "Output";
  command.add(
      path_flag("--out", "DIR", "where runs and results are kept (NAME.sweep)", options.folder),
      group);
  command.add(path_flag("--csv", "FILE", "write the table here (DIR/results.csv)", options.csv),
              group);
  command.add(json_flag(options.json), group);
  command.add(
      path_flag("--report", "FILE", "write the HTML report here (DIR/report.html)", options.report),
      group);
  return command;
}

}  // namespace rnicsim::app
