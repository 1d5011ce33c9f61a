#pragma once

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "model/completion/completion_unit.h"
#include "model/control/processor.h"
#include "model/registers/register_file.h"
#include "model/sim/block.h"

namespace rnicsim {

/// The hardware behind the registers that bring a NIC up: the blocks' enables and loads, the link's
/// PLL, and the firmware's asynchronous events. See docs/bring-up.md.
class BringUp {
 public:
  static constexpr sim::Cycle kLockCycles = 256;

  /// The blocks outside Control. Each load takes its values from the register file.
  class Blocks {
   public:
    virtual ~Blocks() = default;
    /// Fills the BOARD_* registers.
    virtual void describe_board() = 0;
    virtual void load_mac() = 0;
    virtual void load_transmit() = 0;
    virtual void load_dcqcn() = 0;
    virtual void load_congestion() = 0;
    virtual void answer_congestion() = 0;
    /// As in ENABLE_BLOCKS.
    virtual void enable(std::uint32_t blocks) = 0;
  };

  BringUp(sim::Block& owner, RegisterFile& registers, CompletionUnit& completion,
          std::function<void(const Mistake&)> report)
      : owner_(owner), registers_(registers), completion_(completion), report_(std::move(report)) {}

  void connect(Blocks& blocks) { blocks_ = &blocks; }
  RegisterFile& registers() { return registers_; }

  /// After each write of the firmware.
  void written(std::uint32_t offset);
  /// Carries out what the firmware has asked for. Before the windows, which it may hold off.
  void advance();
  /// The firmware has stopped, so the datapath must not wait for its answers.
  void begin_reset();
  /// Its registers and the blocks' settings go back to how they are after power-on.
  void reset();

  /// PORT_STATUS has changed.
  void link_changed(bool up);
  /// Sets bits of CORE_EVENTS.
  void raise(std::uint32_t events);
  /// There is work for the block with this bit of ENABLE_BLOCKS, which is off.
  void note_use(std::uint32_t block);

 private:
  struct Event {
    std::uint32_t number = 0;
    std::uint32_t post = 0;
  };

  void load_blocks();
  void follow_power();
  void follow_enables();
  void hold_off(std::uint32_t block, std::uint32_t control, std::uint32_t start);

  sim::Block& owner_;
  RegisterFile& registers_;
  CompletionUnit& completion_;
  std::function<void(const Mistake&)> report_;
  Blocks* blocks_ = nullptr;

  bool changed_ = false;
  sim::Cycle lock_at_ = sim::kNever;
  std::vector<Event> events_;
  // These have the bits of ENABLE_BLOCKS.
  std::uint32_t enabled_ = 0;
  std::uint32_t loaded_ = 0;
  std::uint32_t excused_ = 0;  // has been on, or has been reported
};

}  // namespace rnicsim
