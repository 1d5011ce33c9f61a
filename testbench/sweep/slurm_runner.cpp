#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <filesystem>

#include "model/sim/output_file.h"
#include "rtl-bridge/verilate/subprocess.h"
#include "testbench/sweep/json.h"
#include "testbench/sweep/runner.h"
#include "traces/text/units.h"

namespace rnicsim::testbench::sweep {
namespace {

namespace fs = std::filesystem;
using sim::InputError;
using Clock = std::chrono::steady_clock;

/// Slurm's default limit. With more jobs than this, a task does several.
constexpr std::size_t kMostTasks = 1000;
constexpr useconds_t kPollMicroseconds = 200'000;

/// Returns the array's number.
std::string submit(const fs::path& folder, const std::vector<Job>& jobs,
                   std::vector<std::string> command, const std::vector<std::string>& options) {
  const std::string name = fmt::format("{}-{}", jobs.front().id, jobs.size());
  const fs::path list = folder / (name + ".json");
  sim::OutputFile(list).write_and_commit(to_json(jobs));
  command.insert(command.end(), {"--task", list});
  for (std::string& word : command) word = rtl::shell_word(word);
  sim::OutputFile(folder / (name + ".sh"))
      .write_and_commit(fmt::format("#!/bin/sh\ncd {} && exec {}\n",
                                    rtl::shell_word(fs::current_path().string()),
                                    fmt::join(command, " ")));

  std::string logs;  // Slurm reads the whole path as a pattern
  for (const char letter : folder.string()) logs.append(letter == '%' ? 2 : 1, letter);
  std::vector<std::string> sbatch{
      "sbatch", "--parsable", "--job-name=rnicsim", fmt::format("--output={}/%A_%a.log", logs),
      fmt::format("--array=0-{}", std::min(jobs.size(), kMostTasks) - 1)};
  sbatch.insert(sbatch.end(), options.begin(), options.end());
  sbatch.push_back(name + ".sh");
  const rtl::ProgramOutcome outcome = rtl::run_program(sbatch, folder);
  if (!outcome.ok)
    throw InputError(fmt::format("--slurm: sbatch failed: {}", trimmed(outcome.output)));
  const std::string_view output = trimmed(outcome.output);
  const std::string_view last_line = output.substr(output.rfind('\n') + 1);
  return std::string(last_line.substr(0, last_line.find(';')));
}

/// A controller that does not answer for a while has not lost the array.
bool is_queued(const std::string& array) {
  const rtl::ProgramOutcome outcome =
      rtl::run_program({"squeue", "--noheader", "--format=%i", "--jobs=" + array});
  if (!outcome.started) throw InputError("--slurm: cannot run squeue: " + outcome.output);
  return outcome.ok ? !trimmed(outcome.output).empty()
                    : outcome.output.find("Invalid job id") == std::string::npos;
}

std::size_t number_in(const char* variable) {
  const char* text = std::getenv(variable);
  if (text == nullptr)
    throw InputError(fmt::format("--task is for Slurm's tasks, and {} is not set", variable));
  return parse_count(text, {0, UINT32_MAX});
}

}  // namespace

Runner slurm_runner(std::vector<std::string> command, std::vector<std::string> sbatch_options) {
  return [command = std::move(command), options = std::move(sbatch_options)](
             const Store& store, const std::vector<Job>& jobs, const Watch& watch) {
    const fs::path folder = fs::absolute(store.folder()) / "slurm";
    std::error_code ignored;
    fs::create_directories(folder, ignored);
    const std::string array = submit(folder, jobs, command, options);
    std::vector<Job> open = jobs;
    const Clock::time_point start = Clock::now();
    for (Clock::time_point next_look = start; !open.empty(); usleep(kPollMicroseconds)) {
      if (!watch(jobs.size() - open.size())) {
        rtl::run_program({"scancel", array});
        return false;
      }
      if (Clock::now() < next_look) continue;
      // Ever more rarely, to spare the controller and the file server.
      next_look = Clock::now() + std::clamp<Clock::duration>((Clock::now() - start) / 20,
                                                             std::chrono::seconds(1),
                                                             std::chrono::seconds(30));
      const bool queued = is_queued(array);
      std::erase_if(open, [&](const Job& job) { return store.has(job); });
      if (!queued) break;
    }
    for (const Job& job : open) {
      store.put(job, {fmt::format("Slurm ended its task without a result; see {}/{}_*.log",
                                  folder.string(), array)});
    }
    return true;
  };
}

void run_slurm_task(const Store& store, const std::string& file) {
  const std::vector<Job> all = read_jobs(file);
  std::vector<Job> own;
  for (std::size_t index = number_in("SLURM_ARRAY_TASK_ID"); index < all.size();
       index += kMostTasks) {
    const Job& job = all[index];
    if (store.job(job.point, job.seed).id != job.id) {
      throw InputError("the sweep's files, or the program, are not those that were submitted");
    }
    if (!store.has(job)) own.push_back(job);
  }
  local_runner(1)(store, own, [](std::size_t) { return true; });
}

}  // namespace rnicsim::testbench::sweep
