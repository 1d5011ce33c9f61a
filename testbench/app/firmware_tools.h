// The flags about firmware: --firmware, --gdb, and the files that show what a core did.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "testbench/app/command.h"
#include "testbench/app/outputs.h"

namespace rnicsim::testbench {
class CoreLog;
class GdbStub;
class System;
}  // namespace rnicsim::testbench

namespace rnicsim::app {

/// A path that is empty was not given.
struct FirmwareRequest {
  std::optional<std::uint16_t> gdb_port;
  std::uint32_t nic = 0;
  std::string trace;
  std::string profile;
  std::string register_log;
};

/// --firmware, which is short for --set nic.firmware=.
Flag firmware_flag(testbench::Overrides& overrides);
/// That, and the rest.
void add_firmware_flags(Command& command, testbench::Overrides& overrides,
                        FirmwareRequest& request);

class FirmwareTools {
 public:
  /// Throws sim::InputError if a file cannot be written.
  FirmwareTools(FirmwareRequest request, Outputs& outputs);
  ~FirmwareTools();

  /// Before the run: from now on, UART lines and mistakes go to standard error. Waits for gdb.
  /// Throws sim::InputError if the NIC to look into runs no image.
  void watch(testbench::System& system);
  /// Between slices of the run.
  void poll();
  /// After it: completes the files, and tells gdb. `error` is empty if every check held.
  void finish(const std::string& error);

 private:
  FirmwareRequest request_;
  std::vector<std::unique_ptr<testbench::CoreLog>> logs_;
  std::unique_ptr<testbench::GdbStub> gdb_;
};

}  // namespace rnicsim::app
