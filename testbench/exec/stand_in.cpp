#include "testbench/exec/stand_in.h"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "model/sim/error.h"
#include "testbench/exec/world.h"
#include "testbench/host/host.h"

namespace rnicsim::exec {
namespace {

constexpr std::uint64_t kSystemCallNs = 100;
constexpr std::uint64_t kOverrunSleepNs = 1'000'000;
constexpr unsigned kMostSleepyChecks = 500;  // ten seconds

const char* describe_wait(std::uint32_t news, bool futex, bool deadline) {
  if (futex) return "another thread";
  if (news != 0) return "a descriptor, such as a socket or an event channel, or a child";
  return deadline ? "a later time" : "a signal";
}

/// The preloaded library leaves an empty greeting when it calls exec(), for its successor to
/// replace.
bool awaits_new_image(const Slot& slot) {
  return static_cast<Request>(slot.operation) == Request::kHello && slot.arguments[0] == 0;
}

}  // namespace

StandIn::StandIn(World& world, Task& task, std::uint32_t slot, int thread_id, std::uint32_t core)
    : world_(world),
      task_(task),
      machine_(task.machine()),
      index_(slot),
      slot_(world.channel().header().slot(slot)),
      thread_id_(thread_id),
      core_(core),
      thread_(task.host().spawn(
          task.program().name(), [this] { run(); }, core)),
      sleeper_(task, thread_) {
  task.threads.push_back(this);
  machine_.threads.push_back(this);
}

StandIn::~StandIn() { thread_.cancel(); }

void StandIn::run() {
  while (!gone_ && !task_.has_ended() && let_run()) serve();
  leave();
}

bool StandIn::let_run() {
  if (world_.is_over()) world_.halt(thread_);
  machine_.settle_memory();
  slot_.now_ns = thread_.now();
  SharedChannel::give_turn(slot_);
  for (unsigned sleepy_checks = 0; !SharedChannel::await_turn(slot_);) {
    if (task_.real().has_ended()) {
      if (awaits_new_image(slot_)) {
        world_.note_irreproducible(task_.program().title() +
                                   " started a program that did not load the library");
      }
      task_.end();
      return false;
    }
    check_on_program(sleepy_checks);
  }
  return true;
}

void StandIn::check_on_program(unsigned& sleepy_checks) {
  task_.program().print_output();
  const char state = task_.real().state_of(thread_id_);
  sleepy_checks = state == 'S' || state == 'T' ? sleepy_checks + 1 : 0;
  if (sleepy_checks == kMostSleepyChecks) {
    world_.fail(
        task_.program().title() +
        " waits in real time, which stops the simulation: it is linked statically, has been "
        "stopped, or is in a system call that is not simulated");
  }
  if (world_.is_over()) world_.halt(thread_);
}

void StandIn::serve() {
  const auto request = static_cast<Request>(slot_.operation);
  const std::uint64_t ahead_ns = std::exchange(slot_.ahead_ns, 0);
  sleeper_.begin_call(ahead_ns != 0);
  pass_on_news();
  expect_wait();
  // What the thread has done to memory is seen at once, if its neighbours look.
  const bool may_be_idle = request < Request::kHello || request == Request::kIdle ||
                           request == Request::kCatchUp || request == Request::kSpin;
  for (StandIn* other : machine_.threads) {
    if (other != this) other->sleeper_.see_neighbour(!may_be_idle);
  }
  thread_.sleep_until(thread_.now() + ahead_ns);
  if (task_.has_ended()) return;

  slot_.result = request < Request::kHello ? call_handler() : answer(request);
  const bool idle = request == Request::kCatchUp || sleeper_.end_call();
  world_.count_call(thread_, idle);
}

void StandIn::pass_on_news() {
  const std::uint32_t news = std::exchange(slot_.news, 0);
  if ((news & kOutput) != 0) task_.program().print_output();
  if ((news & ~kOutput) != 0) world_.spread(machine_, news);
}

void StandIn::expect_wait() {
  const auto request = static_cast<Request>(slot_.operation);
  if (request == Request::kSpin) {
    sleeper_.expect_change(*reinterpret_cast<const Spin*>(slot_.request.data()));
  } else if (request == Request::kWait) {
    const auto news = static_cast<std::uint32_t>(slot_.arguments[0]);
    const auto deadline = static_cast<std::uint64_t>(slot_.arguments[1]);
    const auto futex = static_cast<std::uint64_t>(slot_.arguments[2]);
    sleeper_.expect({describe_wait(news, futex != 0, deadline != kNoDeadline), news, deadline,
                     futex, slot_.arguments[3] != 0});
  }
}

std::int64_t StandIn::call_handler() {
  if (!task_.handler) task_.handler = world_.service().attach(task_);
  return task_.handler->call(slot_.operation, std::span(slot_.request).first(slot_.request_bytes),
                             std::span(slot_.reply).first(slot_.reply_bytes));
}

std::int64_t StandIn::answer(Request request) {
  switch (request) {
    case Request::kHello:
      greet();
      return 0;
    case Request::kReserve:
      return world_.reserve_slot(slot_);
    case Request::kStartThread:
      return start_thread();
    case Request::kStartProcess:
      return start_process();
    case Request::kExitThread:
    case Request::kExitProcess:
      await_exit(request == Request::kExitProcess || task_.threads.size() == 1);
      return 0;
    case Request::kWait:
      return sleeper_.sleep() ? 1 : 0;
    case Request::kSpin:
      sleeper_.sleep();
      thread_.spend(task_.host().params().poll_ns);
      return 0;
    case Request::kWakeFutex:
      return wake_futex();
    case Request::kIdle:
      thread_.spend(kSystemCallNs);
      sleeper_.poll(nullptr, [] { return false; });
      return 0;
    case Request::kCatchUp:
      return 0;
    case Request::kOverrun:
      return overrun();
    case Request::kTimer:
      return machine_.timers().serve(slot_.pid,
                                     *reinterpret_cast<const TimerCall*>(slot_.request.data()),
                                     *reinterpret_cast<TimerSetting*>(slot_.reply.data()));
  }
  return -ENOSYS;
}

void StandIn::greet() {
  std::uint8_t byte = 0;
  if (!task_.read(slot_.arguments[0], {&byte, 1})) {
    throw sim::InputError(fmt::format(
        "cannot reach the memory of {}: this machine forbids process_vm_readv (see docs/exec.md)",
        task_.program().title()));
  }
  if (!std::exchange(task_.attached, true)) return;
  Task& next = world_.add_task(task_.program(), machine_, slot_.pid);
  next.attached = true;
  world_.add_thread(next, index_, slot_.pid, core_);
  machine_.timers().drop(slot_.pid, true);
  replaced_ = true;
  task_.end();
  // Descriptors have been closed.
  world_.spread(machine_, kData | kRoom | kRemote);
}

std::int64_t StandIn::start_thread() {
  const auto slot = static_cast<std::uint32_t>(slot_.arguments[0]);
  const auto id = static_cast<int>(slot_.arguments[1]);
  if (id < 0) {
    world_.channel().free_slot(slot);
  } else {
    world_.add_thread(task_, slot, id, task_.host().next_core());
  }
  return id;
}

std::int64_t StandIn::start_process() {
  const auto slot = static_cast<std::uint32_t>(slot_.arguments[0]);
  const auto pid = static_cast<int>(slot_.arguments[1]);
  if (pid < 0) {
    world_.channel().free_slot(slot);
    return pid;
  }
  Task& child = world_.add_task(task_.program(), machine_, pid);
  child.attached = true;
  const int virtual_pid = world_.enrol(slot, pid);
  if (task_.handler) child.handler = task_.handler->fork(child);
  world_.add_thread(child, slot, pid, task_.host().next_core());
  return virtual_pid;
}

std::int64_t StandIn::wake_futex() {
  std::int64_t woken = 0;
  for (StandIn* other : machine_.threads) {
    if (woken >= std::max<std::int64_t>(slot_.arguments[1], 1)) break;
    if (other->sleeper_.wake_futex(task_, slot_.arguments[0], slot_.arguments[2] != 0)) ++woken;
  }
  return woken;
}

// It may be computing, or waiting in a loop that never repeats itself.
std::int64_t StandIn::overrun() {
  if (thread_.clock().wheel().idle()) return 0;
  world_.note_irreproducible(task_.program().title() +
                             " ran freely for seconds, and real time decided when it was stopped");
  sleeper_.expect(
      {.what = "its turn", .deadline_ns = thread_.now() + kOverrunSleepNs, .any_write = true});
  sleeper_.sleep();
  return 1;
}

// Nobody else may run until the kernel has closed the descriptors, or cleared the thread's id.
void StandIn::await_exit(bool of_process) {
  machine_.settle_memory();
  SharedChannel::give_turn(slot_);
  gone_ = true;
  if (of_process) {
    while (!task_.real().has_ended(20)) {
      if (world_.is_over()) world_.halt(thread_);
    }
    return task_.end();
  }
  const auto is_gone = [](char state) { return state == 'X' || state == 'Z'; };
  while (!is_gone(task_.real().state_of(thread_id_))) sched_yield();
  for (StandIn* other : task_.threads) other->sleeper_.recheck_futex();
}

void StandIn::leave() {
  if (!replaced_) world_.channel().free_slot(index_);
  if (task_.threads.size() == 1) {
    task_.end();
    if (task_.handler) task_.handler->exit();
    task_.handler.reset();
  }
  std::erase(task_.threads, this);
  std::erase(machine_.threads, this);
  if (task_.threads.empty()) world_.remove_task(task_, thread_);
}

}  // namespace rnicsim::exec
