#pragma once

#include <cstdint>

#include "model/sim/time.h"

namespace rnicsim::pcie {

/// The lanes of one direction as a stream of bytes in time, shared by TLPs, DLLPs and SKP ordered
/// sets. It is never woken: what the link layer sends by itself falls due on a fixed grid, and is
/// placed when a TLP is.
class Lane {
 public:
  /// A flow-control update: it reports what was freed by `sampled`, and has left by `sent`.
  struct Update {
    sim::Time sampled = 0;
    sim::Time sent = 0;
  };

  virtual ~Lane() = default;

  /// Places a TLP of `bytes` (header and payload) behind the last, no earlier than `ready`, and
  /// returns when it has left. DLLPs placed with it acknowledge only what is in by `decided`.
  virtual sim::Time send(std::uint32_t bytes, sim::Time ready, sim::Time decided) = 0;
  /// A TLP of the other direction will be in at `arrival`.
  void received(sim::Time arrival) {
    if (arrival > acknowledged_until_) acknowledged_until_ = acknowledge(arrival);
  }
  /// The first update to report what was freed at `freed`. If that lies in the future, a TLP that
  /// is not yet placed may still delay it.
  [[nodiscard]] virtual Update update_for(sim::Time freed) const = 0;

  /// How long after it was decided a TLP may still be placed, as far as these lanes are concerned.
  [[nodiscard]] virtual sim::Time longest_delay() const = 0;

  /// When the next TLP could start.
  [[nodiscard]] sim::Time free_at() const { return free_at_; }

 protected:
  /// Schedules an ACK, and returns the last arrival that it covers.
  virtual sim::Time acknowledge(sim::Time arrival) = 0;

  sim::Time free_at_ = 0;

 private:
  sim::Time acknowledged_until_ = 0;
};

}  // namespace rnicsim::pcie
