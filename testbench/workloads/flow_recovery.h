#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "testbench/host/driver_watch.h"
#include "testbench/workloads/endpoint.h"

namespace rnicsim::testbench {

/// How the threads of a flow agree to stop after a fault, and where they go on. It does nothing
/// unless one of the flow's hosts has a DriverWatch. See docs/faults.md.
///
/// A thread whose work fails or is called off goes on to its next barrier, so all stay in step.
class FlowRecovery {
 public:
  FlowRecovery(Endpoint& client, Endpoint& server) : ends_{&client, &server} {}

  /// By each thread, before all else.
  void arm();
  [[nodiscard]] bool armed() const { return !watches_.empty(); }

  /// Runs `work`, which is called off in any wait if the flow breaks.
  void attempt(Endpoint& self, const std::function<void()>& work) { run(self, work, true); }
  /// The same for commands, which go on unless their own device fails.
  void attempt_commands(Endpoint& self, const std::function<void()>& work) {
    run(self, work, false);
  }
  /// The verdict of the latest take_stock().
  [[nodiscard]] bool broken() const { return broken_; }

  // These are for the last thread that comes to a barrier.

  /// Finds whether any attempt has failed since the last time. Throws sim::CheckFailure if the
  /// faults so far do not explain that, or if rebuilding gets nowhere.
  void take_stock();
  /// Starts to time the arrival of bytes, in the buffers that the ends have now.
  void time_arrivals();
  /// With new QPs: moves the ends' marks and checks to the first message that each QP lacks.
  void resume(Round& round);
  /// Logs that the flow goes on, if it was broken.
  void note_rebuild(std::uint64_t resent);

 private:
  struct Alarm {
    sim::Cycle at = 0;
    const Host* host = nullptr;
    std::string cause;
    bool of_device = false;  // from a watch, rather than from one of the flow's threads
  };
  struct Busy {
    Thread* thread = nullptr;
    const Endpoint* end = nullptr;
  };
  struct Tap final : WriteObserver {
    bool on_write(std::uint64_t offset, std::span<const std::uint8_t> bytes) override;

    FlowRecovery* flow = nullptr;
    WriteObserver* check = nullptr;
  };

  [[nodiscard]] sim::Cycle now() const { return ends_[0]->host.now(); }
  void run(Endpoint& self, const std::function<void()>& work, bool interruptible);
  void sound_alarm(const Host& host, const std::string& cause, bool of_device = false);
  /// When the news of the alarms reaches an end, or kNever.
  [[nodiscard]] sim::Cycle alarm_time(const Endpoint& end) const;
  void judge(const Alarm& first);
  void note_arrival();
  std::uint64_t resume_messages(Round& round);
  std::uint64_t restart_traffic();

  std::array<Endpoint*, 2> ends_;
  std::vector<DriverWatch*> watches_;
  std::vector<Alarm> alarms_;
  std::vector<Busy> busy_;  // in an attempt that can be called off
  bool failed_ = false;
  bool broken_ = false;
  std::optional<Alarm> cause_;  // the first since the flow last ran
  std::uint64_t failures_ = 0;
  std::uint64_t fruitless_failures_ = 0;  // in a row
  std::uint64_t most_completed_ = 0;
  std::array<Tap, 2> taps_;
  sim::Cycle last_arrival_ = 0;
};

}  // namespace rnicsim::testbench
