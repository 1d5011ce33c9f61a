#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "testbench/exec/channel.h"
#include "testbench/exec/polling.h"

namespace rnicsim::testbench {
class Thread;
}

namespace rnicsim::exec {

class Task;

/// Beside the News of programs: a handler's condition may be met.
inline constexpr std::uint32_t kNotice = 1U << 31U;

/// What a thread of a program waits for, and whether that has come.
class Sleeper {
 public:
  struct Reason {
    const char* what = nullptr;  ///< completes "waits for"; null while the thread is busy
    std::uint32_t news = 0;
    std::uint64_t deadline_ns = kNoDeadline;
    std::uint64_t futex = 0;
    bool shared = false;
    bool any_write = false;  ///< to the memory of the process
  };

  Sleeper(Task& task, testbench::Thread& thread) : task_(task), thread_(thread) {}

  // For the thread itself. Time may pass between expecting and sleeping: nothing is missed.

  void expect(const Reason& reason);
  void expect_change(const Spin& spin);
  /// Returns whether its futex was woken.
  bool sleep();
  /// See Process::poll().
  bool poll(const std::uint8_t* byte, const std::function<bool()>& look);
  void begin_call(bool read_clock);
  /// After a call that was more than a reading of the clock. Returns whether it was a vain poll.
  bool end_call();

  // For others.

  void wake() { wake_at(0); }
  void hear(std::uint32_t news, std::uint64_t when_ns);
  void see_write(std::uint64_t address, std::uint64_t bytes);
  /// Whether see_write() could wake it. Only the thread itself changes that.
  [[nodiscard]] bool waits_for_writes() const {
    return (dozing_ && polling_.is_restless()) || reason_.any_write || !watched_.empty();
  }
  /// Another thread of the host has run, and may have written to memory.
  void see_neighbour(bool at_work);
  /// Returns whether it was waiting for exactly this futex.
  bool wake_futex(const Task& waker, std::uint64_t address, bool shared);
  void recheck_futex();

  /// Null while it is busy.
  [[nodiscard]] const char* waits_for() const;

  [[nodiscard]] bool has_deadline() const { return reason_.deadline_ns != kNoDeadline; }
  /// Whether it has no deadline, or has polled for so long that it is taken to have none.
  [[nodiscard]] bool waits_for_ever() const;

 private:
  void wake_at(std::uint64_t when_ns);
  void disturb_polling(std::uint64_t when_ns);
  [[nodiscard]] std::vector<std::uint8_t> read_watched() const;

  Task& task_;
  testbench::Thread& thread_;
  Reason reason_;
  std::uint64_t due_ns_ = kNoDeadline;
  bool futex_woken_ = false;
  std::vector<Spin::Range> watched_;
  std::vector<std::uint8_t> watched_values_;

  enum class Outcome : std::uint8_t { kNoPoll, kMissed, kFound };
  Polling polling_;
  Outcome outcome_ = Outcome::kNoPoll;
  bool read_clock_ = false;
  bool dozing_ = false;  // inside poll()
};

}  // namespace rnicsim::exec
