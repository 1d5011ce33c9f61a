#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <map>

#include "rtl-bridge/verilate/subprocess.h"
#include "testbench/sweep/runner.h"

namespace rnicsim::testbench::sweep {
namespace {

constexpr useconds_t kPollMicroseconds = 5000;

/// The processes that are running jobs. None outlives this, nor the process that made it.
class Children {
 public:
  explicit Children(const Store& store) : store_(store) {}
  ~Children() {
    for (const auto& [child, job] : running_) {
      kill(child, SIGKILL);
      waitpid(child, nullptr, 0);
    }
  }
  Children(const Children&) = delete;
  Children& operator=(const Children&) = delete;

  [[nodiscard]] std::size_t size() const { return running_.size(); }

  void start(const Job& job) {
    const pid_t parent = getpid();
    const pid_t child = fork();
    if (child < 0)
      throw sim::InputError(fmt::format("cannot start a process: {}", std::strerror(errno)));
    if (child == 0) work(parent, job);
    running_[child] = &job;
  }

  /// False if none has ended.
  bool collect() {
    for (auto child = running_.begin(); child != running_.end(); ++child) {
      int status = 0;
      if (waitpid(child->first, &status, WNOHANG) != child->first) continue;
      const Job* job = running_.extract(child).mapped();
      if (WIFSIGNALED(status)) {
        store_.put(*job, {fmt::format("the simulation was ended by a signal: {}",
                                      strsignal(WTERMSIG(status)))});
      } else if (status != 0) {
        // If the store is at fault, this says how.
        store_.put(*job, {"the result could not be stored"});
      }
      return true;
    }
    return false;
  }

 private:
  // Ctrl-C reaches it too, but only sets a flag that it inherited: the parent ends it.
  [[noreturn]] void work(pid_t parent, const Job& job) const {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    try {
      if (getppid() == parent) store_.execute(job);
      _exit(0);
    } catch (const std::exception&) {
      _exit(1);
    }
  }

  const Store& store_;
  std::map<pid_t, const Job*> running_;
};

}  // namespace

Runner local_runner(unsigned processes) {
  const unsigned most = processes != 0 ? processes : rtl::usable_cores();
  return [most](const Store& store, const std::vector<Job>& jobs, const Watch& watch) {
    Children children(store);
    for (std::size_t started = 0; started != jobs.size() || children.size() != 0;) {
      if (!watch(started - children.size())) return false;
      while (started != jobs.size() && children.size() < most) children.start(jobs[started++]);
      if (!children.collect()) usleep(kPollMicroseconds);
    }
    return true;
  };
}

}  // namespace rnicsim::testbench::sweep
