#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <list>

#include "rtl-bridge/verilate/child_process.h"
#include "rtl-bridge/verilate/subprocess.h"
#include "testbench/sweep/runner.h"

namespace rnicsim::testbench::sweep {
namespace {

constexpr useconds_t kPollMicroseconds = 5000;

struct Running {
  Running(const Store& store, const Job& given)
      : job(given), process([&] {
          store.execute(given);
          return true;
        }) {}

  /// False while it runs. A child that left no result gets one that says so.
  bool collect(const Store& store) {
    const std::optional<int> ended = process.status();
    if (!ended) return false;
    const int status = *ended;
    if (WIFSIGNALED(status)) {
      store.put(job, {fmt::format("the simulation was ended by a signal: {}",
                                  strsignal(WTERMSIG(status)))});
    } else if (status != 0) {
      // If the store is at fault, this says how.
      store.put(job, {"the result could not be stored"});
    }
    return true;
  }

  const Job& job;
  rtl::ChildProcess process;
};

}  // namespace

Runner local_runner(unsigned processes) {
  const unsigned most = processes != 0 ? processes : rtl::usable_cores();
  return [most](const Store& store, const std::vector<Job>& jobs, const Watch& watch) {
    std::list<Running> running;
    for (std::size_t started = 0; started != jobs.size() || !running.empty();) {
      if (!watch(started - running.size())) return false;
      while (started != jobs.size() && running.size() < most) {
        running.emplace_back(store, jobs[started++]);
      }
      const auto collected = running.remove_if([&](Running& one) { return one.collect(store); });
      if (collected == 0) usleep(kPollMicroseconds);
    }
    return true;
  };
}

}  // namespace rnicsim::testbench::sweep
