// Where a sweep's runs take place.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "testbench/sweep/store.h"

namespace rnicsim::testbench::sweep {

/// Called many times a second with the number of jobs that have ended. False stops the rest.
using Watch = std::function<bool(std::size_t ended)>;

/// Puts a run in the store for each job, a failed one if need be. False if `watch` stopped it.
/// Throws sim::InputError if nothing can be run or stored.
using Runner = std::function<bool(const Store&, const std::vector<Job>&, const Watch&)>;

/// A process for each job, `processes` at a time; with 0, as many as there are cores for us.
Runner local_runner(unsigned processes);

/// A Slurm job array. Each task runs `command` with `--task FILE` added, in the present folder.
Runner slurm_runner(std::vector<std::string> command, std::vector<std::string> sbatch_options);
/// The work of one such task.
void run_slurm_task(const Store& store, const std::string& file);

}  // namespace rnicsim::testbench::sweep
