// What moves transactions on some of a design's pins. In each cycle of its clock a transactor
// drives its inputs, the logic settles, it samples, and then the clock rises.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "model/sim/buffer.h"
#include "rtl-bridge/pins/failure.h"

namespace rnicsim::rtl {

/// No packet that a design puts out may be longer.
inline constexpr std::uint32_t kMostPacketBytes =
    sim::BufferPool::kCapacities.back() - sim::kHeadroom - sim::kTailroom;

struct Tally {
  std::uint64_t compared = 0;
  Counts waived;
  Counts unmapped;
};

class Transactor {
 public:
  explicit Transactor(Place place) : place_(std::move(place)) {}
  virtual ~Transactor() = default;
  Transactor(const Transactor&) = delete;
  Transactor& operator=(const Transactor&) = delete;

  virtual void drive(sim::Cycle cycle) = 0;
  /// Returns the number of beats transferred. Throws RtlFailure.
  virtual std::uint32_t sample(sim::Cycle cycle) = 0;

  /// After a cycle with no transfer: when a pin that it drives is known to change. If that is not
  /// known yet, a stream wakes the block.
  [[nodiscard]] virtual sim::Cycle next_event() const { return next_event_; }
  /// Whether it refuses the design's output until a reader makes room.
  [[nodiscard]] virtual bool holds_up() const { return false; }
  /// Whether the design has yet to take or to complete something here.
  [[nodiscard]] virtual bool pending() const { return waiting(); }
  /// At the end of a run: throws RtlFailure for what is unfinished.
  virtual void finish(sim::Cycle /*cycle*/) const {}

  [[nodiscard]] const Place& place() const { return place_; }
  /// Whether a beat was on offer in the latest cycle, and not transferred; and since when.
  [[nodiscard]] bool waiting() const { return waiting_since_ != sim::kNever; }
  [[nodiscard]] sim::Cycle waiting_since() const { return waiting_since_; }

 protected:
  void end_transaction() { ++place_.transaction; }
  void note_waiting(bool waits, sim::Cycle cycle) {
    waiting_since_ = waits ? std::min(waiting_since_, cycle) : sim::kNever;
  }
  void expect_event(sim::Cycle cycle) { next_event_ = cycle; }

 private:
  Place place_;
  sim::Cycle waiting_since_ = sim::kNever;
  sim::Cycle next_event_ = sim::kNever;
};

}  // namespace rnicsim::rtl
