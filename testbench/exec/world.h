#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include "testbench/exec/machine.h"
#include "testbench/exec/program.h"
#include "testbench/exec/session.h"
#include "testbench/exec/shared_channel.h"
#include "testbench/exec/stand_in.h"
#include "testbench/exec/task.h"

namespace rnicsim::sim {
class Wheel;
}

namespace rnicsim::exec {

/// Every program, process and thread of a session, and how it ends.
class World {
 public:
  World(const std::vector<testbench::Host*>& hosts, std::unique_ptr<Service> service,
        SessionOptions options);
  ~World();
  World(const World&) = delete;
  World& operator=(const World&) = delete;

  // As in Session.
  [[nodiscard]] bool is_over() const { return over_ || options_.interrupted(); }
  std::uint64_t progress();
  void report_deadlock();
  Verdict finish();

  // For stand-ins.

  SharedChannel& channel() { return channel_; }
  Service& service() { return *service_; }
  /// For a thread or a child of the one in `parent`. Returns its index, or -EAGAIN.
  std::int64_t reserve_slot(const Slot& parent);
  /// Gives the slot to a new process, and returns that one's virtual pid.
  int enrol(std::uint32_t slot, int pid);
  Task& add_task(Program& program, Machine& machine, int pid);
  void add_thread(Task& task, std::uint32_t slot, int thread_id, std::uint32_t core);
  /// From the last of its threads.
  void remove_task(Task& task, testbench::Thread& caller);

  void spread(Machine& origin, std::uint32_t news);
  void count_call(testbench::Thread& caller, bool idle);
  void note_irreproducible(const std::string& why);
  /// Only the first failure counts.
  void fail(const std::string& error, int status = 1);
  /// Stops the wheel, and keeps `caller` asleep until it is cancelled.
  [[noreturn]] void halt(testbench::Thread& caller);

 private:
  void launch_all();
  void launch(Program& program, Machine& machine);
  void judge(Program& program, const Task& last);
  [[nodiscard]] bool has_timed_waits();
  void end_killed_tasks();
  [[nodiscard]] bool all_wait_for_ever();

  SessionOptions options_;
  sim::Wheel& wheel_;
  SharedChannel channel_;
  std::deque<Program> programs_;
  std::deque<Machine> machines_;  // one for each program
  std::unique_ptr<Service> service_;
  std::list<Task> tasks_;
  std::deque<StandIn> threads_;
  testbench::Thread* launcher_ = nullptr;

  bool over_ = false;
  Verdict verdict_;
  std::uint64_t slots_reserved_ = 0;
  std::uint64_t progress_ = 0;
  std::uint64_t calls_ = 0;
  std::uint64_t idle_calls_ = 0;  // since progress() was last asked, as is the next
  std::uint64_t wake_ups_ = 0;
};

}  // namespace rnicsim::exec
