#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "testbench/exec/channel.h"
#include "testbench/exec/posix.h"

namespace rnicsim::exec {

/// The simulator's end of the channel. Its memory has no name, so none can be left behind.
class SharedChannel {
 public:
  SharedChannel(std::uint32_t slots, const std::string& library);
  ~SharedChannel();
  SharedChannel(const SharedChannel&) = delete;
  SharedChannel& operator=(const SharedChannel&) = delete;

  [[nodiscard]] ChannelHeader& header() const { return *header_; }
  std::optional<std::uint32_t> take_slot();
  void free_slot(std::uint32_t index) { free_.push_back(index); }
  /// The line of the environment that leads a program to the slot.
  [[nodiscard]] std::string setting(std::uint32_t index) const;

  static void give_turn(Slot& slot);
  /// Waits a few hundredths of a second at most.
  static bool await_turn(Slot& slot);

 private:
  Descriptor file_;
  std::size_t bytes_;
  ChannelHeader* header_;
  std::vector<std::uint32_t> free_;
};

}  // namespace rnicsim::exec
