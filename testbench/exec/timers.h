#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <tuple>

#include "testbench/exec/channel.h"
#include "testbench/exec/event_pipe.h"

namespace rnicsim::testbench {
class Thread;
}

namespace rnicsim::exec {

class Machine;

/// The timers that the programs of one host have set.
class Timers {
 public:
  /// Alarms come `alarm_scale` times sooner than they were asked to.
  Timers(Machine& machine, std::uint64_t alarm_scale)
      : machine_(machine), alarm_scale_(alarm_scale) {}
  ~Timers();
  Timers(const Timers&) = delete;
  Timers& operator=(const Timers&) = delete;

  /// Returns 0, or minus an error number.
  std::int64_t serve(int pid, const TimerCall& call, TimerSetting& before);
  /// An alarm survives exec().
  void drop(int pid, bool keep_alarm);
  [[nodiscard]] bool any_set() const;

 private:
  struct Timer {
    TimerCall made;
    int pid = 0;
    std::optional<EventPipe> pipe;
    std::uint64_t due_ns = kNoDeadline;
    std::uint64_t interval_ns = 0;
  };
  using Key = std::tuple<TimerCall::Kind, int, std::uint64_t>;

  void set(Timer& timer, const TimerSetting& setting, std::uint64_t scale);
  void run();
  /// False if nobody can hear it any more.
  bool fire(const Timer& timer);

  Machine& machine_;
  std::uint64_t alarm_scale_;
  std::map<Key, Timer> timers_;
  testbench::Thread* thread_ = nullptr;
};

}  // namespace rnicsim::exec
