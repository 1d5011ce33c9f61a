#include "testbench/exec/world.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "model/sim/random.h"
#include "model/sim/wheel.h"
#include "testbench/host/host.h"

namespace rnicsim::exec {
namespace {

constexpr std::uint32_t kLeastSlots = 1024;
constexpr std::uint32_t kSlotsPerProgram = 8;
/// The next program starts when this one has waited through two such steps, or after the limit.
constexpr std::uint64_t kLaunchStepNs = 100'000;
constexpr std::uint64_t kLaunchLimitNs = 1'000'000'000;
constexpr int kSignalStatus = 128;
constexpr std::uint64_t kCallsPerRollCall = 1024;

std::uint32_t ipv4_of(std::uint32_t host) {
  const protocol::Gid gid = testbench::address_of_host(host, testbench::RoceVersion::kV2Ipv4).gid;
  std::uint32_t address = 0;
  std::memcpy(&address, &gid[gid.size() - sizeof address], sizeof address);
  return address;
}

bool all_wait(const Machine& machine) {
  return std::ranges::all_of(
      machine.threads, [](StandIn* thread) { return thread->sleeper().waits_for() != nullptr; });
}

}  // namespace

World::World(const std::vector<testbench::Host*>& hosts, std::unique_ptr<Service> service,
             SessionOptions options)
    : options_(std::move(options)),
      wheel_(hosts.front()->wheel()),
      channel_(
          kLeastSlots + kSlotsPerProgram * static_cast<std::uint32_t>(options_.programs.size()),
          options_.library),
      service_(std::move(service)) {
  ChannelHeader& header = channel_.header();
  header.hosts = static_cast<std::uint32_t>(std::min(hosts.size(), kMaxChannelHosts));
  for (std::uint32_t host = 0; host < header.hosts; ++host) header.ipv4[host] = ipv4_of(host);
  for (const ProgramSpec& spec : options_.programs) {
    programs_.emplace_back(spec, options_);
    machines_.emplace_back(*hosts.at(spec.host), spec.host, options_.alarm_scale);
  }
  if (!prepare_to_keep_programs()) {
    note_irreproducible("this machine does not let programs run at fixed addresses");
  }
  launcher_ = &hosts.front()->spawn("launcher", [this] { launch_all(); });
}

World::~World() {
  launcher_->cancel();
  for (Machine& machine : machines_) machine.threads.clear();
  for (Task& task : tasks_) task.threads.clear();
  threads_.clear();
  for (Task& task : tasks_) task.handler.reset();
  service_.reset();
  // Orphans become our children, so all can be reaped once all have ended.
  for (Task& task : tasks_) task.real().kill();
  for (Task& task : tasks_) {
    while (!task.real().has_ended(-1)) continue;
  }
  programs_.clear();
  for (Task& task : tasks_) task.real().reap();
}

void World::launch_all() {
  for (std::size_t i = 0; i < programs_.size(); ++i) {
    launch(programs_[i], machines_[i]);
    const std::uint64_t limit = launcher_->now() + kLaunchLimitNs;
    for (int steps = 0; i + 1 < programs_.size() && steps < 2 && launcher_->now() < limit;) {
      launcher_->sleep_until(launcher_->now() + kLaunchStepNs);
      steps = all_wait(machines_[i]) ? steps + 1 : 0;
      ++progress_;
    }
  }
}

void World::launch(Program& program, Machine& machine) {
  const std::optional<std::uint32_t> index = channel_.take_slot();
  if (!index) fail("too many threads to start " + program.title());
  if (!index || is_over()) halt(*launcher_);
  Slot& slot = channel_.header().slot(*index);
  slot.host = machine.index();
  slot.cores = machine.host().params().cores;
  slot.random = sim::seed_for(wheel_.seed(), fmt::format("program{}", machine.index()));
  slot.outputs = program.output_inodes();
  // It waits for its first turn once the preloaded library has started.
  program.start(channel_.setting(*index), slot.pid);
  enrol(*index, program.pid());
  add_thread(add_task(program, machine, program.pid()), *index, program.pid(),
             machine.host().next_core());
}

std::int64_t World::reserve_slot(const Slot& parent) {
  // Each thread uses up one of its host's, of which there are as many as of processes.
  if (threads_.size() + programs_.size() + kLeastSlots >= kMaxProcesses) return -EAGAIN;
  const std::optional<std::uint32_t> index = channel_.take_slot();
  if (!index) return -EAGAIN;
  Slot& slot = channel_.header().slot(*index);
  slot.pid = parent.pid;
  slot.host = parent.host;
  slot.cores = parent.cores;
  slot.outputs = parent.outputs;
  slot.random = sim::mix(parent.random + ++slots_reserved_);
  return *index;
}

int World::enrol(std::uint32_t slot, int pid) {
  ChannelHeader& header = channel_.header();
  header.slot(slot).pid = pid;
  header.pids.at(header.processes) = pid;
  return kFirstVirtualPid + static_cast<int>(header.processes++);
}

Task& World::add_task(Program& program, Machine& machine, int pid) {
  return *machine.tasks.emplace_back(&tasks_.emplace_back(program, machine, pid));
}

void World::add_thread(Task& task, std::uint32_t slot, int thread_id, std::uint32_t core) {
  threads_.emplace_back(*this, task, slot, thread_id, core);
}

void World::remove_task(Task& task, testbench::Thread& caller) {
  Machine& machine = task.machine();
  const int pid = task.real().pid();
  std::erase(machine.tasks, &task);
  task.program().print_output();
  const auto is_successor = [pid](const Task* other) { return other->real().pid() == pid; };
  if (std::ranges::none_of(machine.tasks, is_successor)) {
    machine.timers().drop(pid, false);
    spread(machine, kData | kRoom | kSignal | kRemote);
    if (pid == task.program().pid()) judge(task.program(), task);
  }
  tasks_.remove_if([&](const Task& other) { return &other == &task; });
  if (over_) halt(caller);
}

void World::judge(Program& program, const Task& last) {
  program.note_end();
  program.print_output(true);
  const Ending& ending = program.ending();
  if (ending.signal != 0) {
    fail(fmt::format("{} was killed by signal {} ({})", program.title(), ending.signal,
                     strsignal(ending.signal)),
         kSignalStatus + ending.signal);
  } else if (ending.status != 0) {
    fail(fmt::format("{} exited with status {}", program.title(), ending.status), ending.status);
  } else if (!last.attached) {
    note_irreproducible(program.title() + " did not load the library, and ran in real time");
  }
  over_ |= std::ranges::all_of(programs_, [](const Program& one) { return one.ending().ended; });
}

void World::spread(Machine& origin, std::uint32_t news) {
  origin.hear(news);
  if ((news & kRemote) == 0) return;
  for (Machine& machine : machines_) {
    if (&machine != &origin) machine.hear(news, origin.host().params().out_of_band_ns);
  }
}

// One that is killed from outside while it waits would not be missed until its next turn.
void World::end_killed_tasks() {
  for (Task& task : tasks_) {
    if (!task.has_ended() && task.real().has_ended()) task.end();
  }
}

void World::count_call(testbench::Thread& caller, bool idle) {
  if (++calls_ % kCallsPerRollCall == 0) end_killed_tasks();
  ++(idle ? idle_calls_ : progress_);
  if (!idle || !all_wait_for_ever()) return;
  report_deadlock();
  halt(caller);
}

// Waiting counts only while the rest of the system is quiet, so that a NIC that is busy to no
// purpose is still caught.
std::uint64_t World::progress() {
  const std::uint64_t idle_calls = std::exchange(idle_calls_, 0);
  const std::uint64_t wake_ups = wheel_.wake_ups() - std::exchange(wake_ups_, wheel_.wake_ups());
  if (wake_ups <= 4 * idle_calls + 16 && (idle_calls != 0 || has_timed_waits())) ++progress_;
  return progress_;
}

bool World::has_timed_waits() {
  return std::ranges::any_of(machines_, [](Machine& machine) {
    return machine.timers().any_set() || std::ranges::any_of(machine.threads, [](StandIn* thread) {
             return thread->sleeper().has_deadline();
           });
  });
}

bool World::all_wait_for_ever() {
  return std::ranges::all_of(machines_, [](Machine& machine) {
    const auto is_stuck = [](StandIn* thread) { return thread->sleeper().waits_for_ever(); };
    return std::ranges::all_of(machine.threads, is_stuck) && !machine.timers().any_set();
  });
}

void World::report_deadlock() {
  std::string text =
      fmt::format("deadlock: every program that is left waits for ever; at {:.3f} us:",
                  static_cast<double>(wheel_.now()) / sim::kMicrosecond);
  for (const Machine& machine : machines_) {
    for (StandIn* thread : machine.threads) {
      const char* what = thread->sleeper().waits_for();
      text += fmt::format("\n  {} waits for {}", thread->task().program().title(),
                          what != nullptr ? what : thread->thread().waits_for());
    }
  }
  fail(text);
}

void World::note_irreproducible(const std::string& why) {
  if (verdict_.irreproducible.empty()) verdict_.irreproducible = why;
}

void World::fail(const std::string& error, int status) {
  if (std::exchange(over_, true)) return;
  verdict_.error = error;
  verdict_.status = status;
}

// It keeps a wake-up pending, so that the wheel does not look idle.
void World::halt(testbench::Thread& caller) {
  for (;;) {
    wheel_.stop();
    caller.sleep_until(caller.now() + kLaunchStepNs, "the end of the run");
  }
}

Verdict World::finish() {
  verdict_.programs.clear();
  for (Program& program : programs_) {
    program.print_output(true);
    verdict_.programs.push_back(program.ending());
  }
  return verdict_;
}

}  // namespace rnicsim::exec
