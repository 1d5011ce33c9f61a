#include "testbench/sweep/store.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "model/sim/output_file.h"
#include "model/sim/random.h"
#include "testbench/sweep/json.h"
#include "testbench/sweep/measure.h"

namespace rnicsim::testbench::sweep {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMostBytes = std::size_t{1} << 30U;

std::uint64_t hash_of(std::uint64_t hash, Point entries) {
  std::ranges::sort(entries, {}, &Entry::key);
  for (const Entry& entry : entries) {
    if (entry.key == "description") continue;
    hash = sim::seed_for(hash, fmt::format("{}={}", entry.key, fmt::join(entry.values(), "\n")));
  }
  return sim::mix(hash);
}

fs::file_time_type written_at(const std::string& path) {
  std::error_code ignored;
  return fs::last_write_time(path, ignored);
}

}  // namespace

Store::Store(const Plan& plan, std::string folder, std::string version)
    : plan_(plan), folder_(std::move(folder)), version_(std::move(version)) {
  std::error_code error;
  fs::create_directories(fs::path(folder_) / "runs", error);
  if (error) throw sim::InputError(fmt::format("cannot make '{}': {}", folder_, error.message()));

  identity_ = sim::seed_for(0, read_file("/proc/self/exe", kMostBytes));
}

const Store::Input& Store::input(const std::string& path) const {
  const auto known = inputs_.find(path);
  if (known != inputs_.end()) return known->second;
  return inputs_[path] = {written_at(path), sim::seed_for(0, read_file(path, kMostBytes))};
}

Job Store::job(const Point& point, std::uint64_t seed) const {
  std::uint64_t hash = sim::mix(identity_ + seed);
  try {
    const ScenarioFile file = file_at(plan_, point);
    hash = hash_of(hash, file.document.top.entries);
    for (const auto& [name, tables] : file.document.lists) {
      for (const Table& table : tables) hash = hash_of(sim::seed_for(hash, name), table.entries);
    }
    for (const std::string& path : scenario_at(plan_, point, seed).files) {
      // The sweep's own file counts only through its scenario, so that its grid may change.
      if (path != file.document.name) hash = sim::mix(hash + input(path).hash);
    }
  } catch (const sim::InputError&) {
    hash = hash_of(hash, point);  // the run will fail, and say why
  }
  return {point, seed, fmt::format("{:016x}", hash)};
}

std::string Store::path_of(const Job& job) const {
  return fs::path(folder_) / "runs" / (job.id + ".json");
}

bool Store::has(const Job& job) const {
  std::error_code ignored;
  return fs::exists(path_of(job), ignored);
}

std::optional<Run> Store::find(const Job& job) const {
  try {
    return has(job) ? std::optional(read_run(path_of(job))) : std::nullopt;
  } catch (const sim::InputError&) {
    return std::nullopt;  // cut short, as by a power failure
  }
}

void Store::forget(const Job& job) const {
  std::error_code ignored;
  fs::remove(path_of(job), ignored);
}

void Store::put(const Job& job, Run run) const {
  run.version = version_;
  sim::OutputFile(path_of(job)).write_and_commit(to_json(run));
}

void Store::execute(const Job& job) const {
  Run run = measure(plan_, job.point, job.seed);
  for (const auto& [path, hashed] : inputs_) {
    if (written_at(path) != hashed.written)
      run.error = fmt::format("'{}' changed while the sweep ran", path);
  }
  put(job, std::move(run));
}

}  // namespace rnicsim::testbench::sweep
