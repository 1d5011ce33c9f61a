// A thread's link to the simulator.
#pragma once

#include <array>
#include <cstdint>

#include "testbench/exec/channel.h"
#include "testbench/preload/kernel.h"

namespace rnicsim::preload {

using exec::Request;

struct Link {
  exec::Slot* slot = nullptr;  ///< null unless the thread is attached
  std::uint32_t index = 0;
  std::uint64_t turns = 0;
  std::uint64_t other_work = 0;  ///< counts all but readings of the clock
};
extern constinit thread_local Link this_thread;

inline exec::Slot& slot() { return *this_thread.slot; }
exec::ChannelHeader& channel();

/// Gives the turn to the simulator and waits for its answer. Signals must be blocked: a handler
/// that ran meanwhile would run out of turn.
std::int64_t ask(Request request, std::int64_t first = 0, std::int64_t second = 0,
                 std::int64_t third = 0, std::int64_t fourth = 0);

/// For a new thread or child: takes the slot, and returns at its first turn.
void take_slot(std::uint32_t index);

/// The line of the environment that leads a new image to this thread's slot.
std::array<char, 64> channel_setting();

class SignalsBlocked {
 public:
  SignalsBlocked() : before_(set_signal_mask(kAllSignals)) {}
  ~SignalsBlocked() { set_signal_mask(before_); }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;

 private:
  SignalSet before_;
};

}  // namespace rnicsim::preload
