#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "model/firmware/commands.h"
#include "testbench/driver/pci_function.h"

namespace rnicsim::testbench {

/// Runs firmware commands, one at a time. A refusal is thrown as a DriverError that starts with
/// `what`.
class CommandQueue {
 public:
  /// Waits until the firmware is ready. With a timeout, a command that is not answered in time or
  /// not delivered is a failure().
  CommandQueue(Platform& platform, const PciFunction& function,
               std::uint64_t timeout_ns = Platform::kForever);

  /// Why every command is refused; empty while all is well.
  [[nodiscard]] const std::string& failure() const { return failure_; }
  void abandon(const std::string& why) {
    if (failure_.empty()) failure_ = why;
  }

  template <class Output, class Input>
  Output query(const char* what, const Input& input) {
    Output output{};
    execute(what, {reinterpret_cast<const std::uint8_t*>(&input), sizeof input},
            {reinterpret_cast<std::uint8_t*>(&output), sizeof output});
    return output;
  }
  /// Returns the number of what was created.
  template <class Input>
  std::uint32_t run(const char* what, const Input& input) {
    return query<rnic_result>(what, input).value;
  }
  std::uint32_t run(const char* what, rnic_opcode opcode, std::uint32_t number = 0) {
    return run(what, rnic_object_in{opcode, number});
  }

 private:
  void await_firmware();
  void await_reply(const char* what);
  void refuse_if_failed(const char* what) const;
  void execute(const char* what, std::span<const std::uint8_t> input,
               std::span<std::uint8_t> output);

  Platform& platform_;
  const PciFunction& function_;
  std::uint64_t timeout_ns_;
  std::string failure_;
  DmaMemory entries_;
  DmaMemory input_mailbox_;
  DmaMemory output_mailbox_;
  std::uint8_t token_ = 0;
};

}  // namespace rnicsim::testbench
