#pragma once

#include <span>
#include <vector>

#include "model/sim/block.h"
#include "pcie/doorbells.h"

namespace rnicsim::pcie {

/// The doorbell unit's decisions: it decodes writes to the doorbell pages, and assembles WQEs that
/// are pushed through them. A push that it cannot keep becomes a plain doorbell, which is safe
/// because software has also put the WQE in its ring. Each call is a cycle's work, and rings at
/// most one doorbell.
class DoorbellDecoder {
 public:
  class Port {
   public:
    virtual ~Port() = default;
    virtual bool take_buffer() = 0;
    /// It can be taken again from the next cycle.
    virtual void free_buffer() = 0;
    virtual void ring(SendDoorbell&& doorbell) = 0;
    virtual void ring(const EventDoorbell& doorbell) = 0;
  };
  struct Write {
    std::uint16_t function = 0;
    std::uint32_t offset = 0;  // in BAR2
    std::span<const std::uint8_t> data;
  };

  /// The clock, the buffers and the counters are `owner`'s.
  explicit DoorbellDecoder(sim::Block& owner) : owner_(owner) {}

  void set_timeout(sim::Cycle cycles) { timeout_ = cycles; }
  /// False if an unfinished push had to be rung first, so that the write must be offered again.
  bool offer(const Write& write, Port& port);
  /// When the oldest unfinished push is to be given up, or kNever.
  [[nodiscard]] sim::Cycle deadline() const {
    return open_.empty() ? sim::kNever : open_.front().began + timeout_;
  }
  void give_up_oldest(Port& port) { close(open_.begin(), port); }

 private:
  /// A pushed WQE of which pieces are still to come.
  struct Assembly {
    SendDoorbell doorbell;
    std::uint32_t start = 0;  // of its register half, in BAR2
    std::uint32_t filled = 0;
    sim::Cycle began = 0;
  };
  using Push = std::vector<Assembly>::iterator;

  Push push_in_half_of(const Write& write);
  void write_event(const Write& write, Port& port);
  bool begin_send(const Write& write, Port& port);
  void continue_push(const Write& write, Port& port);
  void close(Push push, Port& port);
  void ring(SendDoorbell&& doorbell, Port& port);

  sim::Block& owner_;
  sim::Cycle timeout_ = 0;
  std::vector<Assembly> open_;  // oldest first

  sim::Counter plain_{owner_, "plain", "send doorbells passed on without a WQE"};
  sim::Counter pushed_{owner_, "pushed", "send doorbells passed on with their WQE"};
  sim::Counter no_buffer_{owner_, "no_buffer", "pushes made plain because no push buffer was free"};
  sim::Counter broken_{owner_, "broken", "pushes made plain by a missing or misplaced piece"};
  sim::Counter cq_arms_{owner_, "cq_arms", "completion queue doorbells"};
  sim::Counter eq_updates_{owner_, "eq_updates", "event queue doorbells, arming or not"};
  sim::Counter ignored_{owner_, "ignored",
                        "writes that were no doorbell and no part of a kept push"};
};

}  // namespace rnicsim::pcie
