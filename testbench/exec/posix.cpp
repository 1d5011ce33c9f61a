#include "testbench/exec/posix.h"

#include <fmt/core.h>
#include <poll.h>
#include <sched.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <fstream>
#include <system_error>

namespace rnicsim::exec {

// A few for each process, and one for each of its channels.
constexpr rlim_t kFiles = 8192;

int checked(long result, const char* what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), what);
  return static_cast<int>(result);
}

bool prepare_to_keep_programs() {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  if (const int cpu = sched_getcpu(); cpu >= 0 && cpu < CPU_SETSIZE) {
    cpu_set_t one{};
    CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
  }
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::max(files.rlim_cur, std::min(files.rlim_max, kFiles));
  setrlimit(RLIMIT_NOFILE, &files);
  return personality(personality(0xFFFF'FFFF) | ADDR_NO_RANDOMIZE) >= 0;
}

RealProcess::RealProcess(int pid)
    : pid_(pid), handle_(checked(syscall(SYS_pidfd_open, pid, 0), "cannot watch a program")) {}

bool RealProcess::has_ended(int milliseconds) const {
  pollfd watched{handle_.get(), POLLIN};
  if (poll(&watched, 1, milliseconds) <= 0) return false;
  // The kernel tells us and then the parent, under a lock that this call waits for.
  siginfo_t info{};
  waitid(P_PIDFD, handle_.get(), &info, WEXITED | WNOHANG | WNOWAIT);
  return true;
}

char RealProcess::state_of(int thread) const {
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/task/{}/stat", pid_, thread)), line);
  const std::size_t name_end = line.rfind(") ");
  return name_end == std::string::npos ? 'X' : line[name_end + 2];
}

void RealProcess::kill() const { syscall(SYS_pidfd_send_signal, handle_.get(), SIGKILL, 0, 0); }

void RealProcess::reap() const {
  siginfo_t info{};
  waitid(P_PIDFD, handle_.get(), &info, WEXITED);
}

}  // namespace rnicsim::exec
