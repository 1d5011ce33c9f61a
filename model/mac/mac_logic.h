#pragma once

#include <cstdint>

#include "model/mac/mac_common.h"
#include "model/mac/mac_write.h"
#include "model/mac/wire.h"
#include "model/sim/stream.h"

namespace rnicsim {

enum class MacSource : std::uint8_t { kRoce, kPlain };

/// Something, such as RTL, that seals, checks and chooses frames in the MAC's place. The MAC keeps
/// its memories, clock crossings and counters. Dates are cycles of the word clock unless named.
class MacLogic {
 public:
  /// What a transmit queue knows of a frame apart from its bytes.
  struct Ticket {
    sim::Cycle ready = 0;
    std::uint32_t cells = 0;
  };
  struct Arrival {
    Frame frame;
    sim::Cycle checked = 0;  ///< its last beat is on offer to the checker
    sim::Cycle decoded = 0;  ///< the MAC cycle in which it starts to cross to the core clock
  };

  virtual ~MacLogic() = default;

  /// Beats dated with the core cycles in which they were taken. The ticket comes with the last,
  /// and goes back through MacTransmitter::enqueue().
  virtual void seal(MacSource source, sim::Burst beats, const Ticket& ticket) = 0;
  /// It goes back through MacReceiver::deliver().
  virtual void check(Arrival arrival) = 0;
  virtual void set_levels(const PerPriority<std::uint32_t>& bytes, sim::Cycle word) = 0;
  virtual void set_carrier(bool up, sim::Cycle word) = 0;
  virtual void set_address(const protocol::MacAddress& address) = 0;
  /// It holds for what starts, or is obeyed, from `word` on.
  virtual void write(const MacWrite& /*write*/, sim::Cycle /*word*/) {}
};

}  // namespace rnicsim
