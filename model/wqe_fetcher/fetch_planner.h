// The decisions of the WQE fetcher, without time. Plain C++, so that a predictor can use it too.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "model/protocol/wqe.h"

namespace rnicsim {

/// What a send engine or the scheduler tells the fetcher. Positions count blocks.
struct FetchCommand {
  enum class Kind : std::uint8_t {
    kOpen,      // `slot` starts reading a ring at `position`
    kProgress,  // it has used `blocks`, emptied `batches`, and knows of `producer`
    kClose,     // its turn is over, and the pushes of `qpn` are withdrawn
    kOffer,     // push `buffer` has the `blocks` of `qpn` at `position`
    kWithdraw,  // the pushes of `qpn` are of no use
  };

  Kind kind = Kind::kOpen;
  std::uint8_t slot = 0;
  std::uint16_t turn = 0;  // comes back with each decision, so that a late one is known
  std::uint16_t function = 0;
  std::uint32_t qpn = 0;
  std::uint64_t address = 0;
  std::uint8_t log_blocks = 0;
  std::uint16_t position = 0;
  std::uint16_t producer = 0;
  std::uint8_t blocks = 0;
  std::uint8_t batches = 0;
  std::uint16_t buffer = 0;
};

struct FetchDecision {
  enum class Kind : std::uint8_t { kRead, kUsePush, kDropPush };

  Kind kind = Kind::kRead;
  std::uint8_t slot = 0;
  std::uint16_t turn = 0;
  std::uint16_t function = 0;
  std::uint64_t address = 0;
  std::uint8_t blocks = 0;
  std::uint16_t buffer = 0;
};

class FetchPlanner {
 public:
  FetchPlanner(std::uint32_t batch_blocks, std::uint32_t batches)
      : batch_blocks_(batch_blocks), batches_(batches) {}

  /// Not while busy().
  void take(const FetchCommand& command) {
    using Kind = FetchCommand::Kind;
    current_ = command.slot;
    if (current_ >= slots_.size()) slots_.resize(current_ + 1);
    Slot& slot = slots_[current_];
    if (command.kind == Kind::kOpen) {
      slot = {command, true, command.producer, command.position};
    } else if (command.kind == Kind::kProgress) {
      slot.producer = command.producer;
      slot.batches -= command.batches;
      slot.ahead -= command.blocks;
      slot.used += command.blocks;
    } else if (command.kind == Kind::kOffer) {
      const auto later = [&](const Push& push) { return push.buffer > command.buffer; };
      pushes_.insert(std::find_if(pushes_.begin(), pushes_.end(), later),
                     {command.qpn, command.position, command.buffer, command.blocks});
    } else {
      if (command.kind == Kind::kClose) slot.open = false;
      doom(command.qpn, 0, 1U << 16U);
    }
  }

  /// Whether the last command has left a decision to make.
  [[nodiscard]] bool busy() const { return doomed_ != 0 || wants_batch(slots_[current_]); }

  FetchDecision decide() {
    if (doomed_ != 0) return drop_push();
    Slot& slot = slots_[current_];
    FetchDecision decision{.slot = slot.ring.slot, .turn = slot.ring.turn};
    if (!use_push(slot, decision)) read_ring(slot, decision);
    slot.requested += decision.blocks;
    slot.ahead += decision.blocks;
    ++slot.batches;
    return decision;
  }

 private:
  struct Slot {
    [[nodiscard]] std::uint16_t posted() const { return producer - requested; }

    FetchCommand ring;
    bool open = false;
    std::uint16_t producer = 0;
    std::uint16_t requested = 0;
    std::uint32_t batches = 0;
    std::uint32_t ahead = 0;  // blocks
    std::uint64_t used = 0;
  };
  struct Push {
    std::uint32_t qpn = 0;
    std::uint16_t position = 0;
    std::uint16_t buffer = 0;
    std::uint8_t blocks = 0;
    bool doomed = false;
  };

  [[nodiscard]] bool wants_batch(const Slot& slot) const {
    // Reading ahead grows with use: a turn that sends one long message fetches only one batch.
    return slot.open && slot.posted() != 0 && slot.batches < batches_ && slot.ahead <= slot.used;
  }

  void doom(std::uint32_t qpn, std::uint16_t from, std::uint32_t blocks) {
    for (Push& push : pushes_) {
      push.doomed = push.qpn == qpn && static_cast<std::uint16_t>(push.position - from) < blocks;
      doomed_ += push.doomed ? 1 : 0;
    }
  }

  FetchDecision drop_push() {
    const auto push = std::ranges::find(pushes_, true, &Push::doomed);
    const FetchDecision decision{.kind = FetchDecision::Kind::kDropPush, .buffer = push->buffer};
    pushes_.erase(push);
    --doomed_;
    return decision;
  }

  bool use_push(const Slot& slot, FetchDecision& decision) {
    const auto push = std::ranges::find_if(pushes_, [&](const Push& offered) {
      return offered.qpn == slot.ring.qpn && offered.position == slot.requested;
    });
    if (push == pushes_.end() || push->blocks > slot.posted()) return false;
    decision.kind = FetchDecision::Kind::kUsePush;
    decision.blocks = push->blocks;
    decision.buffer = push->buffer;
    pushes_.erase(push);
    return true;
  }

  void read_ring(const Slot& slot, FetchDecision& decision) {
    const std::uint32_t ring_blocks = 1U << slot.ring.log_blocks;
    const std::uint32_t in_ring = slot.requested & (ring_blocks - 1);
    decision.function = slot.ring.function;
    decision.address = slot.ring.address + std::uint64_t{in_ring} * protocol::kWqeBlockBytes;
    decision.blocks = static_cast<std::uint8_t>(
        std::min({batch_blocks_, std::uint32_t{slot.posted()}, ring_blocks - in_ring}));
    doom(slot.ring.qpn, slot.requested, decision.blocks);
  }

  std::uint32_t batch_blocks_;
  std::uint32_t batches_;
  std::vector<Slot> slots_ = std::vector<Slot>(1);
  std::uint32_t current_ = 0;  // no other slot can want a batch
  std::vector<Push> pushes_;   // in the order of their buffers
  std::uint32_t doomed_ = 0;
};

}  // namespace rnicsim
