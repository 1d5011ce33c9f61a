#include "testbench/preload/signals.h"

#include <ctime>

#include "testbench/preload/clock.h"
#include "testbench/preload/dispatch.h"
#include "testbench/preload/link.h"
#include "testbench/preload/processes.h"
#include "testbench/preload/spin.h"

namespace rnicsim::preload {
namespace {

/// The kernel's struct sigaction.
struct Action {
  long handler = 0;
  unsigned long flags = 0;
  void (*restorer)() = nullptr;
  SignalSet mask = 0;
};
constexpr long kDefault = 0;
constexpr long kIgnore = 1;
constexpr unsigned long kHasRestorer = 0x0400'0000;
constexpr int kFromDispatch = 2;  // SYS_USER_DISPATCH
constexpr SignalSet kIgnoredByDefault =
    signal_bit(SIGCHLD) | signal_bit(SIGURG) | signal_bit(SIGWINCH) | signal_bit(SIGCONT);

constinit std::array<Action, kTickSignal + 1> programs_actions{};

long exchange_action(int signal, const Action* action, Action* before) {
  return kernel(SYS_rt_sigaction, signal, action, before, sizeof(SignalSet));
}

Action action_of(int signal) {
  Action action;
  exchange_action(signal, nullptr, &action);
  return action;
}

void hand_to_program(int signal, siginfo_t& info, ucontext_t& context) {
  const Action action = programs_actions[signal];
  const bool fault = info.si_code > 0;
  if (action.handler == kIgnore && !fault) return;
  if (action.handler == kDefault || action.handler == kIgnore) {
    const Action fatal;
    exchange_action(signal, &fatal, nullptr);
    kernel(SYS_tgkill, kernel(SYS_getpid), kernel(SYS_gettid), signal);
    return;
  }
  if ((action.flags & SA_RESETHAND) != 0) programs_actions[signal] = {};
  set_signal_mask((mask_of(context) | action.mask) & ~kOwnSignals);
  pointer<void(int, siginfo_t*, void*)>(action.handler)(signal, &info, &context);
}

// The C library, for one, compares the sender with getpid() before it cancels a thread.
void tell_virtual_sender(int signal, siginfo_t* info, void* context) {
  if (signal == SIGCHLD || (info->si_code <= 0 && info->si_code != SI_TIMER)) {
    info->si_pid = static_cast<pid_t>(virtual_pid(info->si_pid));
  }
  pointer<void(int, siginfo_t*, void*)>(programs_actions[signal].handler)(signal, info, context);
}

bool serve(int signal, const siginfo_t& info, ucontext_t& context) {
  if (signal == SIGSYS && info.si_code == kFromDispatch) {
    dispatch(context);
  } else if (signal == SIGTRAP && info.si_code == TRAP_TRACE) {
    on_single_step(context);
  } else if (signal == kTickSignal && info.si_code == SI_TIMER) {
    on_tick(context);
  } else {
    return signal == SIGSEGV && info.si_code == SI_KERNEL && emulate_cycle_counter(context);
  }
  return true;
}

void on_signal(int signal, siginfo_t* info, ucontext_t* context) {
  if (this_thread.slot != nullptr && serve(signal, *info, *context)) return;
  hand_to_program(signal, *info, *context);
}

}  // namespace

void install_signal_handlers() {
  for (const int signal : {SIGSYS, SIGSEGV, SIGTRAP, kTickSignal}) {
    // A program may want to hear that its stack has overflowed.
    const unsigned long stack = signal == SIGSEGV ? SA_ONSTACK : 0;
    const Action ours{word(&on_signal), SA_SIGINFO | SA_RESTART | kHasRestorer | stack,
                      &rnicsim_signal_return, kAllSignals};
    exchange_action(signal, &ours, &programs_actions[signal]);
  }
}

int due_signal(SignalSet mask) {
  SignalSet pending = 0;
  kernel(SYS_rt_sigpending, &pending, sizeof pending);
  for (pending &= ~mask & ~kOwnSignals; pending != 0; pending &= pending - 1) {
    const int signal = std::countr_zero(pending) + 1;
    const SignalSet bit = signal_bit(signal);
    const long handler = action_of(signal).handler;
    if (handler != kIgnore && (handler != kDefault || (bit & kIgnoredByDefault) == 0))
      return signal;
    // It is pending only because we have it blocked.
    const timespec no_time{};
    kernel(SYS_rt_sigtimedwait, &bit, nullptr, &no_time, sizeof bit);
  }
  return 0;
}

bool restarts_system_calls(int signal) { return (action_of(signal).flags & SA_RESTART) != 0; }

long set_signal_action(const SystemCall& call) {
  const int signal = call.integer(0);
  if (signal < 1 || signal > kTickSignal) return -EINVAL;
  const auto* given = call.at<const Action>(1);
  const bool ours = (signal_bit(signal) & kOwnSignals) != 0;
  Action before = programs_actions[signal];
  if (!ours) {
    Action action = given != nullptr ? *given : Action{};
    action.mask &= ~kOwnSignals;
    const bool informed = (action.flags & SA_SIGINFO) != 0 && action.handler > kIgnore;
    if (informed) action.handler = word(&tell_virtual_sender);
    const long result = exchange_action(signal, given != nullptr ? &action : nullptr, &before);
    if (result != 0) return result;
    if (before.handler == word(&tell_virtual_sender)) before = programs_actions[signal];
  }
  if (given != nullptr) programs_actions[signal] = *given;
  if (auto* out = call.at<Action>(2)) *out = before;
  return 0;
}

// The return from our handler sets the mask and the stack, so both are changed in its context.
long change_signal_mask(const SystemCall& call) {
  SignalSet& mask = mask_of(call.context);
  const SignalSet before = mask;
  if (const auto* given = call.at<const SignalSet>(1)) {
    const int how = call.integer(0);
    if (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK) return -EINVAL;
    if (how == SIG_SETMASK) mask = 0;
    mask = (how == SIG_UNBLOCK ? mask & ~*given : mask | *given) & ~kOwnSignals;
  }
  if (auto* out = call.at<SignalSet>(2)) *out = before;
  return 0;
}

long set_signal_stack(const SystemCall& call) {
  const long result = call.pass();
  if (result == 0 && call.arguments[0] != 0) kernel(SYS_sigaltstack, 0, &call.context.uc_stack);
  return result;
}

}  // namespace rnicsim::preload
