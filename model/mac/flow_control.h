// The three parts of flow control: when to pause the peer, how to tell it, and how to obey it.
// Plain C++. They count cycles of whichever clock their user runs on.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "model/protocol/ethernet.h"
#include "model/sim/time.h"

namespace rnicsim {

inline constexpr unsigned kAllPriorities = 0xFF;

/// How the receive buffers stand against their thresholds, with a bit for each priority.
struct BufferMarks {
  unsigned at_xoff = 0;
  unsigned above_xon = 0;

  bool operator==(const BufferMarks&) const = default;
};

/// Decides which priorities to pause, and gives up on a receive side that is stuck.
class BufferWatch {
 public:
  struct Settings {
    unsigned lossless = kAllPriorities;
    sim::Cycle storm_cycles = 0;  ///< 0 never gives up
  };

  /// Call it when the marks change and at deadline(). True if it has just given up.
  bool sample(const BufferMarks& marks, sim::Cycle now) {
    const unsigned before = pausing();
    full_ = (full_ & marks.above_xon) | marks.at_xoff;
    given_up_ &= full_;
    if (before == 0 || (before & ~full_) != 0) since_ = now;
    if (now < deadline()) return false;
    given_up_ = full_;
    return true;
  }

  /// Buffers that have reached XOFF and not come down to XON.
  [[nodiscard]] unsigned full() const { return full_; }
  [[nodiscard]] unsigned pausing() const { return full_ & settings.lossless & ~given_up_; }
  /// When the present pause began, or a paused buffer last came down to XON.
  [[nodiscard]] sim::Cycle since() const { return since_; }
  [[nodiscard]] sim::Cycle deadline() const {
    return pausing() == 0 || settings.storm_cycles == 0 ? sim::kNever
                                                        : since_ + settings.storm_cycles;
  }

  Settings settings;

 private:
  unsigned full_ = 0;
  unsigned given_up_ = 0;
  sim::Cycle since_ = 0;
};

/// Keeps the peer told which priorities are paused.
class PauseAnnouncer {
 public:
  struct Settings {
    protocol::MacAddress source{};
    std::uint16_t quanta = 0xFFFF;
    sim::Cycle refresh_cycles = 0xFFFF;
    bool global = false;  ///< PAUSE frames, which stop all priorities if any is wanted
  };

  /// The cycle from which a frame is due.
  [[nodiscard]] sim::Cycle due(unsigned wanted) const {
    return widened(wanted) != announced_ ? 0 : refresh_;
  }

  /// Writes protocol::kPauseFrameBytes. Every frame renews all the pauses that stand, so one timer
  /// refreshes them all.
  void announce(unsigned wanted, sim::Cycle now, std::uint8_t* frame) {
    protocol::PauseRequest request;
    request.priorities = static_cast<std::uint8_t>(wanted | announced_);
    announced_ = widened(wanted);
    refresh_ = announced_ == 0 ? sim::kNever : now + settings.refresh_cycles;
    for (unsigned priority = 0; priority < protocol::kPriorities; ++priority) {
      if (((announced_ >> priority) & 1U) != 0) request.quanta[priority] = settings.quanta;
    }
    if (settings.global) {
      protocol::build_pause_frame(settings.source, request.quanta[0], frame);
    } else {
      protocol::build_pfc_frame(settings.source, request, frame);
    }
  }

  /// The peer has forgotten what it was told.
  void forget() {
    announced_ = 0;
    refresh_ = sim::kNever;
  }

  Settings settings;

 private:
  [[nodiscard]] unsigned widened(unsigned wanted) const {
    return settings.global && wanted != 0 ? kAllPriorities : wanted;
  }

  unsigned announced_ = 0;
  sim::Cycle refresh_ = sim::kNever;
};

/// The pauses that the peer has asked for.
class PauseTimers {
 public:
  struct Settings {
    unsigned pfc = kAllPriorities;  ///< the priorities for which PFC frames are obeyed
    bool global = true;             ///< PAUSE frames are obeyed
    sim::Cycle quantum_cycles = 1;
  };

  /// Returns the priorities whose timers it has set, to zero or otherwise.
  unsigned obey(const protocol::PauseRequest& request, sim::Cycle now) {
    const unsigned if_global = settings.global ? kAllPriorities : 0;
    const unsigned obeyed = request.link_level ? if_global : request.priorities & settings.pfc;
    for (unsigned rest = obeyed; rest != 0; rest &= rest - 1) {
      const int priority = std::countr_zero(rest);
      until_[priority] = now + request.quanta[priority] * settings.quantum_cycles;
    }
    paused_ |= obeyed;
    run(now);
    return obeyed;
  }

  /// Ends the pauses that have run out. Returns when the next one will.
  sim::Cycle run(sim::Cycle now) {
    sim::Cycle next = sim::kNever;
    for (unsigned rest = paused_; rest != 0; rest &= rest - 1) {
      const int priority = std::countr_zero(rest);
      if (until_[priority] <= now) {
        paused_ &= ~(1U << priority);
      } else {
        next = std::min(next, until_[priority]);
      }
    }
    return next;
  }

  void forget() { paused_ = 0; }
  [[nodiscard]] unsigned paused() const { return paused_; }

  Settings settings;

 private:
  unsigned paused_ = 0;
  std::array<sim::Cycle, protocol::kPriorities> until_{};
};

}  // namespace rnicsim
