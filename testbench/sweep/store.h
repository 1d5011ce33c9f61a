#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "testbench/sweep/plan.h"
#include "testbench/sweep/results.h"

namespace rnicsim::testbench::sweep {

struct Job {
  Point point;
  std::uint64_t seed = 0;  ///< which of the point's, from 0
  std::string id;
};

/// A folder with a file for each run, named after all that decides its result: the program, the
/// scenario, the files that it reads, the point and the seed. So a sweep that is killed, extended
/// or shared between machines never repeats a run, and never takes a stale one.
class Store {
 public:
  /// Throws sim::InputError if the folder cannot be made.
  Store(const Plan& plan, std::string folder, std::string version);

  [[nodiscard]] const std::string& folder() const { return folder_; }
  [[nodiscard]] Job job(const Point& point, std::uint64_t seed) const;

  /// Empty if the run is not there, whole.
  [[nodiscard]] std::optional<Run> find(const Job& job) const;
  [[nodiscard]] bool has(const Job& job) const;
  void forget(const Job& job) const;
  /// Throws sim::InputError if it cannot be written.
  void put(const Job& job, Run run) const;
  /// Simulates the job, and puts its run.
  void execute(const Job& job) const;

 private:
  struct Input {
    std::filesystem::file_time_type written;
    std::uint64_t hash = 0;
  };

  [[nodiscard]] const Input& input(const std::string& path) const;
  [[nodiscard]] std::string path_of(const Job& job) const;

  const Plan& plan_;
  std::string folder_;
  std::string version_;
  std::uint64_t identity_ = 0;
  mutable std::map<std::string, Input> inputs_;  // as each was when it was first needed
};

}  // namespace rnicsim::testbench::sweep
