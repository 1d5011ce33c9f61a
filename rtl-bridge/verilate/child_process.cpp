#include "rtl-bridge/verilate/child_process.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "model/sim/error.h"

namespace rnicsim::rtl {
namespace {

// Ctrl-C reaches the child too, but only sets a flag that it inherited: the parent ends it.
[[noreturn]] void serve(pid_t parent, const std::function<bool()>& work) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // Not exit(): the parent's destructors would remove its unfinished files.
  try {
    _exit(getppid() == parent && work() ? 0 : 1);
  } catch (const std::exception&) {
    _exit(1);
  }
}

}  // namespace

ChildProcess::ChildProcess(const std::function<bool()>& work) {
  const pid_t parent = getpid();
  std::fflush(nullptr);  // or the child could write the same again
  pid_ = fork();
  if (pid_ < 0)
    throw sim::InputError(std::string("cannot start a process: ") + std::strerror(errno));
  if (pid_ == 0) serve(parent, work);
}

std::optional<int> ChildProcess::status() {
  if (int found = 0; !status_ && waitpid(pid_, &found, WNOHANG) == pid_) status_ = found;
  return status_;
}

int ChildProcess::wait() {
  if (status_) return *status_;
  int found = 0;
  while (waitpid(pid_, &found, 0) < 0 && errno == EINTR) {
  }
  return status_.emplace(found);
}

void ChildProcess::end() {
  if (!status_) kill(pid_, SIGKILL);
  wait();
}

}  // namespace rnicsim::rtl
