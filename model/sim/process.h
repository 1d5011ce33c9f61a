#pragma once

#include <cstdint>
#include <utility>

#include "model/sim/clock.h"

namespace rnicsim::sim {

class Block;

/// The order of work at one instant. Blocks that talk only through ports cannot tell it, because
/// a transfer takes at least a cycle; they use kPorts. Blocks that share state (host memory, a
/// cache's port, a pool of credits) must be in different phases: the earlier one wins.
enum class Phase : std::uint8_t {
  kPorts,
  kSoftware,
  kControl,
  kCompletion,
  kReceive,
  kTransmit,
  kSchedule,
  kLate,
};

/// Something that the wheel runs at edges of one clock. Within a block, processes that are due
/// together run in the order in which they were made.
///
/// A process has one pending wake-up, the earliest asked for. So step() must look at every input
/// that it could serve, since looking asks again, and a step with nothing to do must be harmless.
class Process {
 public:
  Process(Block& block, Clock& clock, Phase phase);
  virtual ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  [[nodiscard]] Clock& clock() const { return clock_; }
  [[nodiscard]] Cycle now() const { return clock_.now(); }
  [[nodiscard]] Block& block() const { return block_; }

  /// Asks for step() in `cycle`, or at the next edge if that is not in the future.
  void wake_at(Cycle cycle) {
    if (cycle < wake_cycle_) reschedule(cycle);
  }
  void wake_next() { wake_at(now() + 1); }
  void cancel_wake();
  /// From a process of the same clock that has committed something for `cycle`: asks for
  /// look_ahead() as soon as that process returns, which costs much less than a wake-up.
  void follow(Cycle cycle) {
    if (!clock_.is_running() || !clock_.wheel().may_follow_) [[unlikely]] {
      return wake_at(cycle);
    }
    if (next_follower_ == this) next_follower_ = std::exchange(clock_.wheel().followers_, this);
  }

 protected:
  virtual void step() = 0;
  /// Runs in no particular phase, and so may only commit dated transfers and ask for wake-ups.
  virtual void look_ahead() { step(); }

 private:
  friend class Block;
  friend class Wheel;
  static constexpr std::uint32_t kNotFar = ~0U;

  Process(Block& block, Clock& clock, std::uint64_t order);
  void reschedule(Cycle cycle);
  void move_wake_up(Cycle cycle);
  [[nodiscard]] bool runs_before(const Process& other) const { return rank() < other.rank(); }
  [[nodiscard]] __uint128_t rank() const { return __uint128_t{wake_time_} << 64U | order_; }

  Cycle wake_cycle_ = kNever;
  Time wake_time_ = kNever;
  std::uint64_t order_;  // phase, block, process
  Process* next_ = nullptr;
  Clock& clock_;
  Process* next_follower_ = this;  // itself while it is not one
  std::uint32_t far_position_ = kNotFar;
  Block& block_;
};

/// A further process of a block, for instance on a second clock, that calls one of its methods:
/// `sim::Method<&Mac::transmit> transmitter_{*this, mac_clock};`
template <auto kFunction>
class Method;

template <class Owner, void (Owner::*kFunction)()>
class Method<kFunction> final : public Process {
 public:
  Method(Owner& owner, Clock& clock, Phase phase = Phase::kPorts) : Process(owner, clock, phase) {}

 private:
  void step() override { (static_cast<Owner&>(block()).*kFunction)(); }
};

}  // namespace rnicsim::sim
