// The stored forms of a sweep. The readers throw sim::InputError, naming the file.
#pragma once

#include <string>
#include <vector>

#include "testbench/sweep/results.h"
#include "testbench/sweep/store.h"

namespace rnicsim::testbench::sweep {

std::string to_json(const Run& run);
std::string to_json(const Results& results);
std::string to_json(const std::vector<Job>& jobs);

Run read_run(const std::string& path);
Results read_results(const std::string& path);
std::vector<Job> read_jobs(const std::string& path);

}  // namespace rnicsim::testbench::sweep
