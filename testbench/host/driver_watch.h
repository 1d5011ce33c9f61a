#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/sim/probe.h"
#include "testbench/driver/health.h"
#include "testbench/host/thread.h"

namespace rnicsim::testbench {

class Host;

/// What faults have done to a host. Times are in nanoseconds.
struct RecoveryLog {
  struct Incident {
    sim::Cycle at = 0;
    Symptom symptom;
    std::optional<sim::Cycle> reloaded;  ///< after a fatal one
  };
  /// A flow has made new QPs, and gone on.
  struct Rebuild {
    std::string flow;
    std::array<std::uint32_t, 2> hosts{};
    std::string cause;
    sim::Cycle broken = 0;
    sim::Cycle resumed = 0;
    std::uint64_t resent = 0;  ///< messages
  };
  /// A long time in which none of a flow's bytes arrived.
  struct Pause {
    std::string flow;
    sim::Cycle from = 0;
    sim::Cycle until = 0;
  };

  std::uint64_t blows = 0;  ///< faults that have struck, and could do harm
  std::vector<Incident> incidents;
  std::vector<Rebuild> rebuilds;
  std::vector<Pause> pauses;
};

/// A thread that loads a host's driver, polls the device's health, and resets the device and loads
/// the driver again when it must. It runs until stop(). See docs/faults.md.
class DriverWatch {
 public:
  explicit DriverWatch(Host& host);

  /// For the host's threads: waits for a device that works. One that has failed lasts for as long
  /// as somebody holds it, and refuses every command.
  const std::shared_ptr<Device>& device();
  /// For the host's threads: work is about to begin, so polls must no longer be rare.
  void nudge();

  // These two are for code in another phase than the threads.
  /// Sends a harmless command, as a monitoring tool would.
  void query_port();
  /// It ends once the device is known to be well.
  void stop();

  RecoveryLog log;
  /// Fires when the device has been given up, and all that was made on it is lost.
  sim::Probe<const Symptom&> on_fatal;

 private:
  void run();
  void load();
  /// Polls until the device fails, or false once it may stop.
  bool watch();
  void rest();
  void plan_next_poll(bool in_doubt);
  void note(const Symptom& symptom);

  Host& host_;
  sim::Cycle period_;
  Thread& thread_;
  std::shared_ptr<Device> device_;
  std::vector<Thread*> waiting_;  // for a device
  sim::Cycle last_poll_ = 0;
  sim::Cycle interval_ = 0;
  std::uint64_t activity_ = 0;
  unsigned bad_lives_ = 0;  // in a row, in which the firmware showed no sign of life
  bool query_due_ = false;
  bool stopping_ = false;
};

}  // namespace rnicsim::testbench
