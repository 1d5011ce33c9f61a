#include "testbench/preload/processes.h"

#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <cstddef>
#include <cstdio>
#include <cstring>
#include <new>
#include <string_view>

#include "testbench/preload/spin.h"
#include "testbench/preload/waits.h"

namespace rnicsim::preload {
namespace {

/// On a new thread's stack: where it goes on from.
struct alignas(64) Birth {
  ucontext_t context;
  std::uint32_t slot;
};

void begin_thread(void* stack) {
  Birth& birth = *static_cast<Birth*>(stack);
  take_slot(birth.slot);
  rnicsim_resume(&birth.context);
}

long create_thread(const SystemCall& call, std::uint32_t index) {
  const long top = call.arguments[1];
  const long place = (top - word(sizeof(Birth))) & -word(alignof(Birth));
  auto* birth = new (pointer<void>(place)) Birth{{}, index};
  ucontext_t& context = birth->context;
  std::memcpy(&context, &call.context, offsetof(ucontext_t, uc_sigmask) + sizeof(SignalSet));
  context.uc_stack = {.ss_flags = SS_DISABLE};
  context.uc_mcontext.fpregs = nullptr;
  context.uc_mcontext.gregs[REG_RSP] = top;
  context.uc_mcontext.gregs[REG_RAX] = 0;
  const long tid = rnicsim_clone(call.arguments[0], birth, call.arguments[2], call.arguments[3],
                                 call.arguments[4], begin_thread);
  ask(Request::kStartThread, index, tid);
  return tid;
}

// A child that shared its parent's memory would also share its link, so vfork becomes fork.
long create_process(const SystemCall& call, std::uint32_t index) {
  const bool cloned = call.number == SYS_clone;
  const long flags = cloned ? call.arguments[0] & ~long{CLONE_VM | CLONE_VFORK} : SIGCHLD;
  const long pid =
      kernel(SYS_clone, flags, 0, call.arguments[2], call.arguments[3], call.arguments[4]);
  if (pid != 0) return ask(Request::kStartProcess, index, pid);
  take_slot(index);
  if (cloned && call.arguments[1] != 0) call.context.uc_mcontext.gregs[REG_RSP] = call.arguments[1];
  return 0;
}

/// A program's environment for a new image, with what that needs to attach.
class Environment {
 public:
  explicit Environment(const char* const* given) : setting_(channel_setting()) {
    std::size_t count = 0;
    const char* preloaded = "";
    for (; given != nullptr && given[count] != nullptr; ++count) {
      if (std::string_view(given[count]).starts_with(kPreload)) {
        preloaded = given[count] + kPreload.size();
      }
    }
    const char* library = channel().library.data();
    const std::size_t list_bytes = (count + 3) * sizeof(char*);
    bytes_ = list_bytes + kPreload.size() + std::strlen(library) + std::strlen(preloaded) + 2;
    address_ = kernel(SYS_mmap, 0, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (address_ < 0) return;

    char* line = pointer<char>(address_) + list_bytes;
    const bool has_ours = std::strstr(preloaded, library) != nullptr;
    std::snprintf(line, bytes_ - list_bytes, "%s%s%s%s", kPreload.data(), preloaded,
                  has_ours || *preloaded == '\0' ? "" : ":", has_ours ? "" : library);
    auto* out = pointer<const char*>(address_);
    const std::string_view variable(setting_.data(), std::strlen(exec::kChannelVariable) + 1);
    for (std::size_t i = 0; i < count; ++i) {
      const std::string_view entry = given[i];
      if (!entry.starts_with(kPreload) && !entry.starts_with(variable)) *out++ = given[i];
    }
    *out++ = line;
    *out = setting_.data();
  }
  ~Environment() {
    if (address_ >= 0) kernel(SYS_munmap, address_, bytes_);
  }
  Environment(const Environment&) = delete;
  Environment& operator=(const Environment&) = delete;

  /// Or an error.
  [[nodiscard]] long address() const { return address_; }

 private:
  static constexpr std::string_view kPreload = "LD_PRELOAD=";

  std::array<char, 64> setting_;
  std::size_t bytes_ = 0;
  long address_ = 0;
};

long try_wait4(const SystemCall& call) {
  const long pid = kernel(SYS_wait4, real_pid(call.integer(0)), call.arguments[1],
                          call.integer(2) | WNOHANG, call.arguments[3]);
  return pid == 0 ? -EAGAIN : virtual_pid(pid);
}

long try_waitid(const SystemCall& call) {
  siginfo_t info{};
  const long result = kernel(SYS_waitid, call.arguments[0], real_pid(call.integer(1)), &info,
                             call.integer(3) | WNOHANG, call.arguments[4]);
  if (result != 0) return result;
  info.si_pid = static_cast<pid_t>(virtual_pid(info.si_pid));
  if (auto* out = call.at<siginfo_t>(2)) *out = info;
  return info.si_pid == 0 ? -EAGAIN : 0;
}

// Any other signal waits for its target's turn, but this one takes real time.
void await_death(long pid) {
  pollfd process{static_cast<int>(kernel(SYS_pidfd_open, pid, 0)), POLLIN};
  if (process.fd < 0) return;
  kernel(SYS_poll, &process, 1, -1);
  kernel(SYS_close, process.fd);
}

}  // namespace

int real_pid(int pid) {
  const std::int64_t index = (pid < 0 ? -std::int64_t{pid} : pid) - exec::kFirstVirtualPid;
  if (index < 0 || index >= channel().processes) return pid;
  return pid < 0 ? -channel().pids[index] : channel().pids[index];
}

long virtual_pid(long pid) {
  for (long index = channel().processes; pid > 0 && index-- != 0;) {
    if (channel().pids[index] == pid) return exec::kFirstVirtualPid + index;
  }
  return pid;
}

long create_task(const SystemCall& call) {
  const std::int64_t index = ask(Request::kReserve);
  if (index < 0) return index;
  const bool thread = call.number == SYS_clone && (call.arguments[0] & CLONE_THREAD) != 0;
  return (thread ? create_thread : create_process)(call, static_cast<std::uint32_t>(index));
}

// The traps would outlive their handlers, and the image inherits the mask.
long replace_image(const SystemCall& call) {
  const std::size_t at = call.number == SYS_execve ? 2 : 3;
  const Environment environment(call.at<const char*>(at));
  if (environment.address() < 0) return environment.address();
  stop_watching_for_spins();
  set_signal_mask(mask_of(call.context));
  trap_cycle_counter(false);
  // If this stays, the simulator knows that the new image has run without us.
  slot().operation = static_cast<std::uint32_t>(Request::kHello);
  slot().arguments = {};
  const long error = call.pass_with(at, environment.address());
  slot().operation = 0;
  set_signal_mask(kAllSignals);
  trap_cycle_counter(true);
  start_watching_for_spins();
  return error;
}

long end_task(const SystemCall& call) {
  stop_watching_for_spins();
  ask(call.number == SYS_exit ? Request::kExitThread : Request::kExitProcess);
  return call.pass();
}

long wait_for_child(const SystemCall& call) {
  const bool by_id = call.number == SYS_waitid;
  const bool hangs = (call.integer(by_id ? 3 : 2) & WNOHANG) == 0;
  const Wait wait{
      .news = exec::kData, .deadline = hangs ? exec::kNoDeadline : 0, .restartable = true};
  return retry(call, wait, [&] { return by_id ? try_waitid(call) : try_wait4(call); });
}

long send_signal(const SystemCall& call) {
  SystemCall real = call;
  real.arguments[0] = real_pid(call.integer(0));
  if (call.number == SYS_tgkill || call.number == SYS_rt_tgsigqueueinfo) {
    real.arguments[1] = real_pid(call.integer(1));
  }
  slot().news |= exec::kSignal;
  const long result = real.pass();
  const bool ours = real.arguments[0] != call.integer(0);
  if (result == 0 && call.number == SYS_kill && call.integer(1) == SIGKILL && ours) {
    await_death(real.arguments[0]);
  }
  return result;
}

}  // namespace rnicsim::preload
