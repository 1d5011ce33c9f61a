#pragma once

#include <cstdint>
#include <optional>
#include <queue>
#include <vector>

#include "model/sim/process.h"

namespace rnicsim::sim {

/// One deadline for each of many objects, such as QPs. Nothing scans them, and pushing a deadline
/// back, which a retry timer does on every ACK, is a single store.
class TimerTable {
 public:
  explicit TimerTable(Process& owner) : owner_(owner) {}

  /// Replaces the deadline of `id`.
  void arm(std::uint32_t id, Cycle deadline) {
    if (id >= timers_.size()) timers_.resize(std::size_t{id} + 1);
    Timer& timer = timers_[id];
    timer.deadline = deadline;
    if (deadline < timer.next_look) look_again(id);
  }
  void disarm(std::uint32_t id) {
    if (id < timers_.size()) timers_[id].deadline = kNever;
  }
  [[nodiscard]] bool armed(std::uint32_t id) const {
    return id < timers_.size() && timers_[id].deadline != kNever;
  }

  /// False if no timer is due, and then the owner is woken when one may be.
  bool may_be_due() {
    if (looks_.empty()) return false;
    if (looks_.top().first <= owner_.now()) return true;
    owner_.wake_at(looks_.top().first);
    return false;
  }
  /// Disarms and returns a timer that is due. If none is, the owner is woken when one may be.
  std::optional<std::uint32_t> expired() { return may_be_due() ? take_expired() : std::nullopt; }

 private:
  struct Timer {
    Cycle deadline = kNever;
    Cycle next_look = kNever;  // of its live entry in looks_
  };
  using Look = std::pair<Cycle, std::uint32_t>;

  void look_again(std::uint32_t id);
  std::optional<std::uint32_t> take_expired();

  Process& owner_;
  std::vector<Timer> timers_;
  std::priority_queue<Look, std::vector<Look>, std::greater<>> looks_;
};

}  // namespace rnicsim::sim
