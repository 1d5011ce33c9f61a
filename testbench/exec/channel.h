// The memory that the simulator shares with every program, and what the two say through it.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "testbench/preload/client.h"

namespace rnicsim::exec {

inline constexpr std::uint32_t kChannelFormat = 1;
/// Holds the simulator's pid, its descriptor of the channel, and a slot. The width is fixed because
/// the size of the environment moves a program's stack.
inline constexpr const char* kChannelVariable = "RNICSIM_EXEC";
inline constexpr const char* kChannelPattern = "RNICSIM_EXEC=%010d,%010d,%010u";

inline constexpr std::uint64_t kNoDeadline = UINT64_MAX;
/// Programs are given process ids from here on, above any of the kernel's, since they seed random
/// numbers with them.
inline constexpr std::int32_t kFirstVirtualPid = 5'000'000;
inline constexpr std::size_t kMaxProcesses = 60'000;
inline constexpr std::size_t kMaxChannelHosts = 16'384;

/// Numbered after the operations of a Handler. The comments list the arguments.
enum class Request : std::uint32_t {
  kHello = 1U << 31U,  ///< a new image has started: the address of something readable
  kReserve,            ///< returns a slot for a thread or a child
  kStartThread,        ///< that slot, and the thread's id or an error
  kStartProcess,       ///< that slot, and the child's pid or an error; returns its virtual pid
  kExitThread,
  kExitProcess,
  kWait,       ///< News, a deadline, a futex or 0, whether it is shared; 1 if the futex was woken
  kWakeFutex,  ///< the futex, how many, whether it is shared; returns how many
  kIdle,       ///< a system call that does not wait has found nothing
  kCatchUp,    ///< the thread has read the clock far enough ahead
  kSpin,       ///< the request holds a Spin
  kOverrun,    ///< the thread has run for long without a call
  kTimer,      ///< the request holds a TimerCall, and the reply a TimerSetting
};

/// What a thread has done that may end the waits of others.
enum News : std::uint32_t {
  kData = 1U << 0U,    ///< a descriptor may be readable or closed, or a child may have ended
  kRoom = 1U << 1U,    ///< a descriptor may be writable
  kSignal = 1U << 2U,  ///< a signal may be pending
  kRemote = 1U << 3U,  ///< the descriptor was a socket, whose peer may be on another host
  kOutput = 1U << 4U,  ///< there is text to print
};

/// The memory that a loop reads, which only a change to it can end.
struct Spin {
  struct Range {
    std::uint64_t address = 0;
    std::uint64_t bytes = 0;
  };
  std::uint32_t count = 0;
  bool anywhere = false;  ///< the ranges are not all
  std::array<Range, 256> ranges;
};

struct TimerSetting {
  std::uint64_t first_ns = 0;  ///< from now; 0 is off
  std::uint64_t interval_ns = 0;
};

struct TimerCall {
  enum class Kind : std::uint8_t { kAlarm, kPosix, kDescriptor };
  enum class Action : std::uint8_t { kCreate, kSet, kGet, kDelete };

  Kind kind = Kind::kAlarm;
  Action action = Action::kGet;
  std::uint64_t id = 0;  ///< the kernel's, or a descriptor's inode
  TimerSetting setting;
  // For kCreate.
  std::int32_t signal = 0;
  std::int32_t thread = 0;
  std::uint64_t value = 0;  ///< that the signal carries, or the descriptor
};

/// One thread's. Only the side whose turn it is touches it.
struct Slot {
  enum Turn : std::uint32_t { kSimulator, kProgram };

  std::atomic<std::uint32_t> turn;  ///< a futex
  std::uint32_t operation;
  std::array<std::int64_t, 4> arguments;
  std::int64_t result;
  std::uint32_t request_bytes;
  std::uint32_t reply_bytes;
  std::uint64_t now_ns;    ///< at the start of the program's turn
  std::uint64_t ahead_ns;  ///< what its readings of the clock have cost since
  std::uint32_t news;

  std::int32_t pid;

  std::uint32_t host;
  std::uint32_t cores;
  std::uint64_t random;                  ///< the state behind getrandom()
  std::array<std::uint64_t, 2> outputs;  ///< inodes of the pipes that the simulator prints

  alignas(64) std::array<std::uint8_t, preload::kMaxCallBytes> request;
  alignas(64) std::array<std::uint8_t, preload::kMaxCallBytes> reply;
};

/// The slots follow it.
struct alignas(4096) ChannelHeader {
  std::uint32_t format;
  std::uint32_t hosts;
  std::uint64_t run;  ///< tells the sockets of this run from those of others
  std::uint32_t processes;
  std::array<char, 4096> library;  ///< the path of the preloaded one
  std::array<std::int32_t, kMaxProcesses> pids;
  std::array<std::uint32_t, kMaxChannelHosts> ipv4;

  Slot& slot(std::uint32_t index) { return reinterpret_cast<Slot*>(this + 1)[index]; }
};

}  // namespace rnicsim::exec
