#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "model/scheduler/scheduler_params.h"
#include "model/sim/ring.h"

namespace rnicsim {

/// The QPs of one priority that wait for a turn.
class ReadyLine {
 public:
  [[nodiscard]] bool empty() const { return qps_.empty(); }
  [[nodiscard]] std::size_t size() const { return qps_.size(); }
  void push(std::uint32_t qpn) { qps_.push(qpn); }
  std::uint32_t pop() { return qps_.pop(); }

  /// Moves the first QP within the window that is `preferred` to the front, unless the one there
  /// has been passed over too often. Call it once before each pop(). True if the order changed.
  template <class Preferred>
  bool promote(const SchedulerParams& params, Preferred preferred) {
    const std::size_t end =
        skipped_ < params.skips ? std::min<std::size_t>(params.window, size()) : 0;
    std::size_t place = 0;
    while (place < end && !preferred(qps_[place])) ++place;
    if (place == 0 || place == end) {
      skipped_ = 0;
      return false;
    }
    for (; place != 0; --place) std::swap(qps_[place], qps_[place - 1]);
    ++skipped_;
    return true;
  }

 private:
  sim::Ring<std::uint32_t> qps_;
  std::uint32_t skipped_ = 0;
};

}  // namespace rnicsim
