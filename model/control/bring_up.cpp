#include "model/control/bring_up.h"

#include <array>
#include <string>

#include "rnic_registers.h"

namespace rnicsim {
namespace {

constexpr std::uint32_t kPort = RNIC_ENABLE_BLOCKS_TRANSMIT | RNIC_ENABLE_BLOCKS_RECEIVE;

constexpr bool is_ours(std::uint32_t offset) {
  return offset >= RNIC_BOARD_CORE_HERTZ_LOW && offset <= RNIC_CC_STATE(RNIC_CC_STATE_COUNT - 1);
}

/// A block, and the step of the reference firmware that turns it on.
struct Switch {
  std::uint32_t bit;
  const char* block;
  const char* field;
  const char* step;
  std::uint32_t used_through;  ///< the register whose write lets work reach it
};

constexpr std::array kSwitches{
    Switch{RNIC_ENABLE_BLOCKS_DMA_WINDOW, "the DMA window", "DMA_WINDOW",
           "rnic_enable_command_path", RNIC_DMA_CONTROL},
    Switch{RNIC_ENABLE_BLOCKS_CONTEXT_WINDOW, "the context window", "CONTEXT_WINDOW",
           "rnic_enable_command_path", RNIC_CONTEXT_CONTROL},
    Switch{RNIC_ENABLE_BLOCKS_SCHEDULER, "the scheduler", "SCHEDULER", "rnic_enable_datapath",
           RNIC_INIT_STATUS},
    Switch{RNIC_ENABLE_BLOCKS_CONGESTION, "congestion control", "CONGESTION",
           "rnic_enable_datapath", RNIC_INIT_STATUS},
    Switch{RNIC_ENABLE_BLOCKS_TRANSMIT, "the port's transmitter", "TRANSMIT", "rnic_enable_port",
           RNIC_INIT_STATUS},
    Switch{RNIC_ENABLE_BLOCKS_RECEIVE, "the port's receiver", "RECEIVE", "rnic_enable_port",
           RNIC_INIT_STATUS}};

/// Settings that must be loaded before their blocks are turned on.
struct Load {
  std::uint32_t bits;
  const char* block;
  const char* field;
  const char* step;
  std::uint32_t control;
  std::uint32_t start;
  void (BringUp::Blocks::*load)();
};

constexpr std::array kLoads{
    Load{kPort, "the port", "MAC_CONTROL.LOAD", "rnic_load_mac", RNIC_MAC_CONTROL,
         RNIC_MAC_CONTROL_LOAD, &BringUp::Blocks::load_mac},
    Load{RNIC_ENABLE_BLOCKS_SCHEDULER, "the scheduler", "TRANSMIT_CONTROL.LOAD",
         "rnic_load_transmit", RNIC_TRANSMIT_CONTROL, RNIC_TRANSMIT_CONTROL_LOAD,
         &BringUp::Blocks::load_transmit},
    Load{RNIC_ENABLE_BLOCKS_CONGESTION, "congestion control", "DCQCN_CONTROL.LOAD",
         "rnic_load_dcqcn", RNIC_DCQCN_CONTROL, RNIC_DCQCN_CONTROL_LOAD,
         &BringUp::Blocks::load_dcqcn}};

Mistake used_too_soon(const Switch& one) {
  return {std::string(one.block) + " is used before it is enabled; set ENABLE_BLOCKS." + one.field +
              " first, as " + one.step + "() does",
          one.used_through};
}

Mistake enabled_too_soon(const Load& one) {
  return {std::string(one.block) + " is enabled before its settings are loaded, and runs with " +
              "those of reset; write " + one.field + " first, as " + one.step + "() does",
          RNIC_ENABLE_BLOCKS};
}

}  // namespace

void BringUp::written(std::uint32_t offset) {
  changed_ = changed_ || is_ours(offset);
  if (offset == RNIC_EVENT_POST && registers_.take(offset, RNIC_EVENT_POST_START)) {
    events_.push_back({registers_[RNIC_EVENT_NUMBER], registers_[offset]});
  }
}

void BringUp::advance() {
  if (std::exchange(changed_, false)) {
    load_blocks();
    follow_power();
    follow_enables();
    for (const Event& event : std::exchange(events_, {})) {
      completion_.post_event(
          RNIC_GET(RNIC_EVENT_POST_FUNCTION, event.post),
          static_cast<protocol::EventType>(RNIC_GET(RNIC_EVENT_POST_TYPE, event.post)),
          event.number, RNIC_GET(RNIC_EVENT_POST_SUBTYPE, event.post));
    }
  }
  if (owner_.now() >= lock_at_) {
    lock_at_ = sim::kNever;
    registers_[RNIC_LINK_STATUS] |= RNIC_LINK_STATUS_LOCKED;
    registers_[RNIC_CORE_EVENTS] |= RNIC_CORE_EVENTS_LINK;
  }
  owner_.wake_at(lock_at_);
  hold_off(RNIC_ENABLE_BLOCKS_DMA_WINDOW, RNIC_DMA_CONTROL, RNIC_DMA_CONTROL_START);
  hold_off(RNIC_ENABLE_BLOCKS_CONTEXT_WINDOW, RNIC_CONTEXT_CONTROL, RNIC_CONTEXT_CONTROL_START);
}

void BringUp::load_blocks() {
  for (const Load& one : kLoads) {
    if (!registers_.take(one.control, one.start)) continue;
    loaded_ |= one.bits;
    if (blocks_ == nullptr) continue;
    (blocks_->*one.load)();
    if (one.control == RNIC_MAC_CONTROL && registers_[RNIC_MAC_XON] >= registers_[RNIC_MAC_XOFF]) {
      report_(
          {"the MAC is loaded with a MAC_XON that is not below MAC_XOFF; rnic_read_board() gives "
           "the board's values",
           RNIC_MAC_CONTROL});
    }
  }
  const bool load = registers_.take(RNIC_CC_CONTROL, RNIC_CC_CONTROL_LOAD);
  const bool answer = registers_.take(RNIC_CC_ANSWER, RNIC_CC_ANSWER_DONE);
  if (blocks_ == nullptr) return;
  if (load) blocks_->load_congestion();
  if (answer) blocks_->answer_congestion();
}

void BringUp::follow_power() {
  std::uint32_t& status = registers_[RNIC_LINK_STATUS];
  if ((registers_[RNIC_LINK_CONTROL] & RNIC_LINK_CONTROL_POWER) == 0) {
    status &= ~RNIC_LINK_STATUS_LOCKED;
    lock_at_ = sim::kNever;
  } else if ((status & RNIC_LINK_STATUS_LOCKED) == 0 && lock_at_ == sim::kNever) {
    lock_at_ = owner_.now() + kLockCycles;
  }
}

void BringUp::follow_enables() {
  std::uint32_t& wanted = registers_[RNIC_ENABLE_BLOCKS];
  if ((registers_[RNIC_LINK_STATUS] & RNIC_LINK_STATUS_LOCKED) == 0) {
    if ((wanted & ~enabled_ & kPort) != 0) {
      excused_ |= kPort;
      report_(
          {"the port is enabled before the link's PLL has locked, and stays off; set "
           "LINK_CONTROL.POWER, as rnic_power_link() does, and wait for rnic_link_locked()",
           RNIC_ENABLE_BLOCKS});
    }
    wanted &= ~kPort;
  }
  for (const Load& one : kLoads) {
    if ((wanted & ~loaded_ & one.bits) == 0) continue;
    loaded_ |= one.bits;
    report_(enabled_too_soon(one));
  }
  excused_ |= wanted;
  if (std::exchange(enabled_, wanted) != wanted && blocks_ != nullptr) blocks_->enable(wanted);
}

void BringUp::hold_off(std::uint32_t block, std::uint32_t control, std::uint32_t start) {
  if ((enabled_ & block) == 0 && registers_.take(control, start)) note_use(block);
}

void BringUp::note_use(std::uint32_t block) {
  if ((excused_ & block) != 0) return;
  const bool booting = (registers_[RNIC_INIT_STATUS] & RNIC_INIT_STATUS_INITIALIZING) != 0;
  for (const Switch& one : kSwitches) {
    // Frames may come from outside at any time.
    if (one.bit != block || (booting && one.used_through == RNIC_INIT_STATUS)) continue;
    excused_ |= block;
    report_(used_too_soon(one));
  }
}

void BringUp::begin_reset() {
  enabled_ &= ~RNIC_ENABLE_BLOCKS_CONGESTION;
  changed_ = false;
  if (blocks_ != nullptr) blocks_->enable(enabled_);
}

void BringUp::reset() {
  for (const RegisterInfo& info : register_table()) {
    for (std::uint32_t i = 0; i < info.count && is_ours(info.offset); ++i) {
      registers_[info.offset + i * info.stride] = info.reset;
    }
  }
  lock_at_ = sim::kNever;
  events_.clear();
  enabled_ = loaded_ = excused_ = 0;
  if (blocks_ == nullptr) return;
  blocks_->describe_board();
  for (const Load& one : kLoads) (blocks_->*one.load)();
  blocks_->load_congestion();
  blocks_->enable(0);
}

void BringUp::link_changed(bool up) {
  if (!up) registers_[RNIC_LINK_STATUS] |= RNIC_LINK_STATUS_WENT_DOWN;
  registers_[RNIC_CORE_EVENTS] |= RNIC_CORE_EVENTS_LINK;
}

void BringUp::raise(std::uint32_t events) {
  registers_[RNIC_CORE_EVENTS] |= events;
  owner_.wake_next();
}

}  // namespace rnicsim
