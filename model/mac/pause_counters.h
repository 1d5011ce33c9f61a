#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "model/mac/mac_common.h"
#include "model/sim/block.h"

namespace rnicsim {

/// Pause frames and paused time for each priority, in one direction.
class PauseCounters {
 public:
  struct Names {
    const char* frames;
    const char* frames_meaning;
    const char* time;
    const char* time_meaning;
  };

  PauseCounters(sim::Block& mac, const sim::Clock& clock, const Names& names)
      : clock_(clock), priorities_(make_per_priority<Priority>(mac, names)) {}

  /// A frame that pauses these priorities.
  void count_frame(unsigned priorities) {
    for (; priorities != 0; priorities &= priorities - 1) {
      ++priorities_[std::countr_zero(priorities)].frames;
    }
  }

  /// Counts the time so far. From now on, just these priorities are paused.
  void set_paused(unsigned priorities) {
    for (; paused_ != 0; paused_ &= paused_ - 1) {
      Priority& priority = priorities_[std::countr_zero(paused_)];
      priority.cycles += clock_.now() - since_;
      priority.nanoseconds.raise_to(clock_.time_of(priority.cycles) / sim::kNanosecond);
    }
    paused_ = priorities;
    since_ = clock_.now();
  }
  [[nodiscard]] unsigned paused() const { return paused_; }
  /// The most of any priority, with a pause that the counters do not show yet.
  [[nodiscard]] sim::Time longest() const {
    sim::Cycle most = 0;
    for (unsigned priority = 0; priority < priorities_.size(); ++priority) {
      const sim::Cycle running = (paused_ >> priority & 1U) != 0 ? clock_.now() - since_ : 0;
      most = std::max(most, priorities_[priority].cycles + running);
    }
    return clock_.time_of(most);
  }

 private:
  struct Priority {
    Priority(unsigned priority, sim::Block& mac, const Names& names)
        : frames(mac, counter_name(priority, names.frames), names.frames_meaning),
          nanoseconds(mac, counter_name(priority, names.time), names.time_meaning) {}

    sim::Counter frames;
    sim::Counter nanoseconds;
    sim::Cycle cycles = 0;
  };

  const sim::Clock& clock_;
  PerPriority<Priority> priorities_;
  unsigned paused_ = 0;
  sim::Cycle since_ = 0;
};

}  // namespace rnicsim
