#include "testbench/exec/timers.h"

#include <sys/syscall.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <csignal>

#include "testbench/exec/machine.h"
#include "testbench/host/host.h"

namespace rnicsim::exec {
namespace {

using Action = TimerCall::Action;
using Kind = TimerCall::Kind;
using Count = std::array<std::uint8_t, sizeof(std::uint64_t)>;

std::uint64_t take_count(const EventPipe& pipe) {
  Count count{};
  return pipe.take_back(count) ? std::bit_cast<std::uint64_t>(count) : 0;
}

}  // namespace

Timers::~Timers() {
  if (thread_ != nullptr) thread_->cancel();
}

std::int64_t Timers::serve(int pid, const TimerCall& call, TimerSetting& before) {
  // A descriptor may be shared among processes.
  const Key key{call.kind, call.kind == Kind::kDescriptor ? 0 : pid, call.id};
  if (call.action == Action::kCreate) {
    Timer& timer = timers_[key] = {call, pid};
    if (call.kind != Kind::kDescriptor) return 0;
    timer.pipe = EventPipe::open(pid, static_cast<int>(call.value));
    return timer.pipe ? 0 : -EMFILE;
  }
  if (call.kind == Kind::kAlarm) timers_.try_emplace(key, Timer{call, pid});
  const auto found = timers_.find(key);
  if (found == timers_.end()) return -EINVAL;
  Timer& timer = found->second;
  const std::uint64_t scale = call.kind == Kind::kAlarm ? alarm_scale_ : 1;
  const std::uint64_t left = std::max(timer.due_ns, machine_.now_ns() + 1) - machine_.now_ns();
  before = {timer.due_ns == kNoDeadline ? 0 : left * scale, timer.interval_ns * scale};
  if (call.action == Action::kSet) set(timer, call.setting, scale);
  if (call.action == Action::kDelete) timers_.erase(found);
  return 0;
}

void Timers::set(Timer& timer, const TimerSetting& setting, std::uint64_t scale) {
  const auto is_finite = [](std::uint64_t time) { return time != 0 && time != kNoDeadline; };
  if (timer.pipe) take_count(*timer.pipe);
  timer.due_ns = kNoDeadline;
  timer.interval_ns =
      is_finite(setting.interval_ns) ? sim::ceil_div(setting.interval_ns, scale) : 0;
  if (!is_finite(setting.first_ns)) return;
  timer.due_ns = machine_.now_ns() + sim::ceil_div(setting.first_ns, scale);
  if (thread_ == nullptr) thread_ = &machine_.host().spawn("timers", [this] { run(); });
  thread_->wake_at(timer.due_ns);
}

void Timers::drop(int pid, bool keep_alarm) {
  std::erase_if(timers_, [&](const auto& entry) {
    const Timer& timer = entry.second;
    if (timer.pipe) return !timer.pipe->is_read();
    return timer.pid == pid && !(keep_alarm && timer.made.kind == Kind::kAlarm);
  });
}

bool Timers::any_set() const {
  return std::ranges::any_of(timers_,
                             [](const auto& entry) { return entry.second.due_ns != kNoDeadline; });
}

void Timers::run() {
  for (;;) {
    for (auto& [key, timer] : timers_) {
      if (timer.due_ns <= machine_.now_ns()) {
        const bool again = fire(timer) && timer.interval_ns != 0;
        timer.due_ns = again ? machine_.now_ns() + timer.interval_ns : kNoDeadline;
      }
      if (timer.due_ns != kNoDeadline) thread_->wake_at(timer.due_ns);
    }
    thread_->suspend("a program's timer");
  }
}

bool Timers::fire(const Timer& timer) {
  if (timer.pipe) {
    machine_.hear(kData);
    return timer.pipe->put(std::bit_cast<Count>(take_count(*timer.pipe) + 1));
  }
  machine_.hear(kSignal);
  if (timer.made.kind == Kind::kAlarm) return kill(timer.pid, SIGALRM) == 0;
  siginfo_t info{};
  info.si_signo = timer.made.signal;
  info.si_code = SI_TIMER;
  info.si_timerid = static_cast<int>(timer.made.id);
  info.si_value = std::bit_cast<sigval>(timer.made.value);
  if (timer.made.thread == 0) {
    syscall(SYS_rt_sigqueueinfo, timer.pid, info.si_signo, &info);
  } else {
    syscall(SYS_rt_tgsigqueueinfo, timer.pid, timer.made.thread, info.si_signo, &info);
  }
  return true;
}

}  // namespace rnicsim::exec
