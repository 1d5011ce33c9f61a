#include "testbench/preload/dispatch.h"

#include "testbench/preload/descriptors.h"
#include "testbench/preload/files.h"
#include "testbench/preload/processes.h"
#include "testbench/preload/signals.h"
#include "testbench/preload/sockets.h"
#include "testbench/preload/timers.h"
#include "testbench/preload/waits.h"

namespace rnicsim::preload {
namespace {

using Server = long (*)(const SystemCall&);

constexpr long kSystemCallBytes = 2;

long succeed(const SystemCall& /*call*/) { return 0; }
long refuse(const SystemCall& /*call*/) { return -ENOSYS; }
long yield(const SystemCall& /*call*/) { return ask(Request::kIdle); }
long get_random(const SystemCall& call) {
  return fill_randomly(call.at<std::uint8_t>(0), call.arguments[1]);
}
long give_pid(const SystemCall& call) { return virtual_pid(call.pass()); }
long take_pid(const SystemCall& call) { return call.pass_with(0, real_pid(call.integer(0))); }
long take_second_pid(const SystemCall& call) {
  return call.pass_with(1, real_pid(call.integer(1)));
}
long take_and_give_pid(const SystemCall& call) { return virtual_pid(take_pid(call)); }
long set_group(const SystemCall& call) {
  return kernel(SYS_setpgid, real_pid(call.integer(0)), real_pid(call.integer(1)));
}
long change_epoll(const SystemCall& call) {
  slot().news |= exec::kData;
  return call.pass();
}
// The program's frame is on top of the stack again once ours is gone.
long return_from_signal(const SystemCall& call) {
  call.context.uc_mcontext.gregs[REG_RIP] = word(&rnicsim_signal_return);
  return 0;
}

constexpr std::array<Server, 512> kServers = [] {
  std::array<Server, 512> table{};
  const auto serve = [&](Server server, std::initializer_list<long> numbers) {
    for (const long number : numbers) table[number] = server;
  };
  serve(read_clock, {SYS_clock_gettime, SYS_gettimeofday, SYS_time, SYS_times, SYS_getrusage});
  serve(sleep_for_time, {SYS_nanosleep, SYS_clock_nanosleep});
  serve(use_alarm, {SYS_alarm, SYS_setitimer, SYS_getitimer});
  serve(use_posix_timer,
        {SYS_timer_create, SYS_timer_settime, SYS_timer_gettime, SYS_timer_delete});
  serve(use_timer_descriptor, {SYS_timerfd_create, SYS_timerfd_settime, SYS_timerfd_gettime});

  serve(receive, {SYS_read, SYS_readv, SYS_recvmmsg});
  serve(transmit, {SYS_write, SYS_writev, SYS_sendmmsg, SYS_sendfile});
  serve(release, {SYS_close, SYS_close_range, SYS_dup2, SYS_dup3, SYS_shutdown});
  serve(wait_in_poll, {SYS_poll, SYS_ppoll});
  serve(wait_in_select, {SYS_select, SYS_pselect6});
  serve(wait_in_epoll, {SYS_epoll_wait, SYS_epoll_pwait, SYS_epoll_pwait2});
  serve(change_epoll, {SYS_epoll_ctl});
  serve(control_file, {SYS_fcntl, SYS_flock});
  serve(open_file, {SYS_open, SYS_openat});
  serve(create_socket, {SYS_socket});
  serve(use_socket, {SYS_bind, SYS_listen, SYS_connect, SYS_accept, SYS_accept4, SYS_getsockname,
                     SYS_getpeername, SYS_sendto, SYS_recvfrom, SYS_sendmsg, SYS_recvmsg,
                     SYS_setsockopt, SYS_getsockopt});

  serve(use_futex, {SYS_futex});
  serve(yield, {SYS_sched_yield});
  serve(create_task, {SYS_clone, SYS_fork, SYS_vfork});
  serve(replace_image, {SYS_execve, SYS_execveat});
  serve(end_task, {SYS_exit, SYS_exit_group});
  serve(wait_for_child, {SYS_wait4, SYS_waitid});
  serve(give_pid, {SYS_getpid, SYS_getppid, SYS_gettid, SYS_getpgrp, SYS_setsid});
  serve(take_and_give_pid, {SYS_getpgid, SYS_getsid});
  serve(take_pid, {SYS_pidfd_open, SYS_prlimit64, SYS_sched_getparam, SYS_sched_getscheduler,
                   SYS_process_vm_readv, SYS_process_vm_writev});
  serve(take_second_pid, {SYS_getpriority, SYS_setpriority});
  serve(set_group, {SYS_setpgid});

  serve(set_signal_action, {SYS_rt_sigaction});
  serve(change_signal_mask, {SYS_rt_sigprocmask});
  serve(set_signal_stack, {SYS_sigaltstack});
  serve(return_from_signal, {SYS_rt_sigreturn});
  serve(sleep_for_signal, {SYS_pause, SYS_rt_sigsuspend});
  serve(take_signal, {SYS_rt_sigtimedwait});
  serve(send_signal, {SYS_kill, SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo,
                      SYS_pidfd_send_signal});

  serve(get_random, {SYS_getrandom});
  serve(name_machine, {SYS_uname});
  serve(list_cores, {SYS_sched_getaffinity});
  serve(succeed, {SYS_sched_setaffinity, SYS_sched_setscheduler, SYS_sched_setparam});
  // Libraries fall back on the calls above.
  serve(refuse, {SYS_clone3, SYS_io_uring_setup, SYS_futex_waitv});
  return table;
}();

}  // namespace

void dispatch(ucontext_t& context) {
  greg_t* registers = context.uc_mcontext.gregs;
  const SystemCall call{registers[REG_RAX],
                        {registers[REG_RDI], registers[REG_RSI], registers[REG_RDX],
                         registers[REG_R10], registers[REG_R8], registers[REG_R9]},
                        context};
  const auto index = static_cast<std::size_t>(call.number);
  const Server server = index < kServers.size() ? kServers[index] : nullptr;
  if (server != read_clock) ++this_thread.other_work;
  const long result = server != nullptr ? server(call) : call.pass();
  registers[REG_RAX] = result == kRestart ? call.number : result;
  if (result == kRestart) registers[REG_RIP] -= kSystemCallBytes;
}

}  // namespace rnicsim::preload
