#pragma once

#include <cstdint>
#include <vector>

#include "testbench/host/thread.h"

namespace rnicsim::testbench {

/// A meeting of threads on any hosts, out of band. All leave a fixed time after the last one
/// comes, whichever that is. It can be used again and again.
class Barrier {
 public:
  /// `latency_ns` is at least 1.
  explicit Barrier(std::uint32_t latency_ns) : latency_ns_(latency_ns) {}

  void add_members(std::uint32_t count) { members_ += count; }
  [[nodiscard]] std::uint64_t openings() const { return openings_; }
  [[nodiscard]] sim::Cycle opened_at() const { return opened_at_; }

  /// The last to come runs `when_all_here` before anybody leaves.
  template <class Action>
  void meet(Thread& thread, const char* what, Action when_all_here) {
    const std::uint64_t opening = openings_ + 1;
    if (++arrived_ == members_) {
      when_all_here();
      open(thread.now() + latency_ns_);
    }
    wait_for(thread, opening, what);
  }
  void meet(Thread& thread, const char* what) {
    meet(thread, what, [] {});
  }
  /// Comes to the meeting, and does not stay.
  void arrive(sim::Cycle now) {
    if (++arrived_ == members_) open(now + latency_ns_);
  }
  /// Waits for the first opening, without being a member.
  void watch(Thread& thread, const char* what) { wait_for(thread, 1, what); }

 private:
  void open(sim::Cycle when) {
    arrived_ = 0;
    ++openings_;
    opened_at_ = when;
    for (Thread* thread : waiting_) thread->wake_at(when);
    waiting_.clear();
  }
  void wait_for(Thread& thread, std::uint64_t opening, const char* what) {
    if (openings_ < opening) waiting_.push_back(&thread);
    while (openings_ < opening) thread.suspend(what);
    thread.sleep_until(opened_at_, what);
  }

  std::uint32_t latency_ns_;
  std::uint32_t members_ = 0;
  std::uint32_t arrived_ = 0;
  std::uint64_t openings_ = 0;
  sim::Cycle opened_at_ = 0;
  std::vector<Thread*> waiting_;
};

}  // namespace rnicsim::testbench
