#pragma once

#include <cstdint>
#include <deque>

#include "testbench/host/thread.h"

namespace rnicsim::testbench {

/// A recursive mutex for the threads of one host: first come, first served.
class ThreadLock {
 public:
  void lock(Thread& caller) {
    ++caller.shields;
    if (line_.empty() || line_.front() != &caller) line_.push_back(&caller);
    while (line_.front() != &caller) caller.suspend("the driver's lock");
    ++depth_;
  }
  void unlock() {
    --line_.front()->shields;
    if (--depth_ != 0) return;
    line_.pop_front();
    while (!line_.empty() && line_.front()->finished()) line_.pop_front();
    if (!line_.empty()) line_.front()->wake_next();
  }

 private:
  std::deque<Thread*> line_;  // the first holds the lock
  std::uint32_t depth_ = 0;
};

}  // namespace rnicsim::testbench
