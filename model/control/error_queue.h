#pragma once

#include <cstdint>

#include "model/registers/register_file.h"
#include "model/sim/block.h"
#include "model/sim/channel.h"
#include "model/sim/probe.h"

namespace rnicsim {

struct HardwareError {
  std::uint8_t syndrome = 0;  // an rnic_syndrome
  std::uint8_t source = 0;    // an rnic_error_source
  bool fatal = false;
  std::uint64_t address = 0;
};

/// The hardware behind the ERROR_* registers: errors wait here for the firmware. Those that find
/// it full are lost, but for a fatal one, which is the last that it takes.
class ErrorQueue {
 public:
  ErrorQueue(sim::Block& owner, RegisterFile& registers);

  /// From the core's clock. It arrives in the next cycle.
  void post(const HardwareError& error) { arrivals_.send_next(error); }
  /// Whenever the owner wakes.
  void advance();
  /// Forgets all, and takes nothing until open().
  void close();
  void open() { open_ = true; }

  /// Fires as a fatal error arrives, whatever the firmware is doing.
  sim::Probe<> on_fatal;

 private:
  static constexpr std::size_t kDepth = 8;

  void show(const HardwareError& error);

  RegisterFile& registers_;
  sim::Channel<HardwareError> arrivals_;
  sim::Ring<HardwareError> waiting_;
  bool open_ = true;
  sim::Counter errors_;
};

}  // namespace rnicsim
