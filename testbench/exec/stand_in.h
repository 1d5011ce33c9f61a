#pragma once

#include <cstdint>

#include "testbench/exec/channel.h"
#include "testbench/exec/sleeper.h"

namespace rnicsim::exec {

class Machine;
class Task;
class World;

/// The thread of a simulated host that stands for one thread of a program. It lets that run, stops
/// the simulation until it calls, and serves the call.
class StandIn {
 public:
  /// Its first act is to give the turn to whoever has the slot.
  StandIn(World& world, Task& task, std::uint32_t slot, int thread_id, std::uint32_t core);
  ~StandIn();
  StandIn(const StandIn&) = delete;
  StandIn& operator=(const StandIn&) = delete;

  [[nodiscard]] Task& task() const { return task_; }
  [[nodiscard]] testbench::Thread& thread() const { return thread_; }
  Sleeper& sleeper() { return sleeper_; }

 private:
  void run();
  /// False if the process has ended instead of calling.
  bool let_run();
  void check_on_program(unsigned& sleepy_checks);
  void serve();
  void expect_wait();
  void pass_on_news();
  std::int64_t answer(Request request);
  std::int64_t call_handler();
  void greet();
  std::int64_t start_thread();
  std::int64_t start_process();
  std::int64_t wake_futex();
  std::int64_t overrun();
  void await_exit(bool of_process);
  void leave();

  World& world_;
  Task& task_;
  Machine& machine_;
  std::uint32_t index_;
  Slot& slot_;
  int thread_id_;
  std::uint32_t core_;
  bool gone_ = false;      // the program's thread has ended
  bool replaced_ = false;  // by exec(), and the slot has gone to a new stand-in
  testbench::Thread& thread_;
  Sleeper sleeper_;
};

}  // namespace rnicsim::exec
