#pragma once

#include <cstdint>
#include <vector>

#include "model/completion/event_queues.h"
#include "model/functions/virtual_ports.h"
#include "model/registers/register_file.h"

namespace rnicsim {

/// The function on whose behalf the other windows act.
std::uint16_t selected_function(RegisterFile& registers);

/// The hardware behind the FUNCTION_* registers, and each VF's own copy of the registers of a
/// command queue.
class FunctionWindow {
 public:
  FunctionWindow(RegisterFile& registers, EventQueues& event_queues)
      : registers_(registers), event_queues_(event_queues) {}

  /// Without this there are no VFs.
  void connect(VirtualPorts& ports);
  [[nodiscard]] std::uint16_t vfs() const { return static_cast<std::uint16_t>(banks_.size()); }
  [[nodiscard]] bool is_vf(std::uint32_t function) const {
    return function != 0 && function <= vfs();
  }

  /// Null unless the function is a VF and has a copy of that register.
  RegisterFile* bank(std::uint16_t function, std::uint32_t offset);
  /// False if the VF may not write there, or not now.
  bool host_write(std::uint16_t function, std::uint32_t offset, std::uint32_t value);
  void count_doorbell(std::uint16_t function);
  std::uint32_t firmware_read(std::uint32_t offset);
  /// Of any register. False if it would select a function that does not exist.
  bool firmware_write(std::uint32_t offset, std::uint32_t value);

  /// The VF's registers are as new, and it hears nothing until the firmware has cleared up.
  void begin_reset(std::uint16_t vf);
  /// Forgets all that the firmware has set up, as a reset of the whole device does.
  void reset();
  /// Carries out what the firmware has asked for.
  void advance();
  [[nodiscard]] std::uint64_t commands_queued() const;

 private:
  std::uint32_t waiting();
  /// Where firmware finds a register, with the function that it has selected.
  RegisterFile& file_for(std::uint32_t offset);
  void end_reset(std::uint16_t vf);
  void set_up();

  RegisterFile& registers_;
  EventQueues& event_queues_;
  VirtualPorts* ports_ = nullptr;
  std::vector<RegisterFile> banks_;  // from VF 1
};

}  // namespace rnicsim
