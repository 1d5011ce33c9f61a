// CPU writes for module `doorbell`, the consumer that gives its buffers back, and its bins.
#include <map>

#include "model/protocol/doorbell.h"
#include "model/protocol/wqe.h"
#include "rtl-bridge/kits/doorbell_parts.h"
#include "rtl-bridge/kits/value_limits.h"

namespace rnicsim::rtl::doorbell {
namespace {

using Bytes = std::vector<std::uint8_t>;
using Writes = std::vector<Transaction>;

ValueLimits read_limits(const Limits& limits) {
  return {limits,
          {{"write.function", 0xFFFF},
           {"write.page", 0xFFF},
           {"write.queue", 0xFFFFFF},
           {"write.index", 0xFFFF},
           {"write.size", protocol::kMaxWqeDs},
           {"push", 1},
           {"events", 1},
           {"stray_writes", 1}}};
}

Bytes noise(sim::Random& random, std::size_t count) {
  Bytes bytes(count);
  for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(random.next());
  return bytes;
}

Transaction write_of(Write head, std::span<const std::uint8_t> data) {
  head.length = data.size();
  return {kWrite, pack_with<kPieceBytes>(head, data)};
}

class DoorbellGenerator final : public Generator {
 public:
  DoorbellGenerator(std::uint32_t push_buffers, const Limits& limits)
      : values_(read_limits(limits)), push_buffers_(push_buffers) {}

  std::vector<Transaction> set_up(sim::Random& random) override { return {settings(random)}; }

  Action next(sim::Random& random) override {
    const std::uint32_t choice = random.below(100);
    if (choice < 3) return {{settings(random)}};
    if (choice < 20 && values_.allows("events", 1)) return {{event(random)}};
    if (choice < 30 && values_.allows("stray_writes", 1)) return {{stray(random)}};
    if (choice < 50 || !values_.allows("push", 1)) {
      const Write head = half(random, false);
      const Bytes bytes = wqe(random, random.below(64), false);
      return {{write_of(head, std::span(bytes).first(8))}};
    }
    const bool crowd = choice > 97;
    std::vector<Writes> pushes(crowd ? push_buffers_ + 2 : 1 + random.below(3));
    for (Writes& writes : pushes) writes = push(random, crowd);
    Action action{.wait = random.below(5) == 0 ? random.below(80) : 0};
    // The pieces of several pushes come in any order that keeps each one's own.
    for (std::size_t turn = 0; !pushes.empty(); ++turn) {
      const std::size_t which = crowd ? turn % pushes.size() : random.next() % pushes.size();
      Writes& writes = pushes[which];
      action.inputs.push_back(writes.front());
      writes.erase(writes.begin());
      std::erase_if(pushes, [](const Writes& rest) { return rest.empty(); });
    }
    return action;
  }

  [[nodiscard]] std::vector<Action> simpler(const Action& action) const override {
    std::vector<Action> fewer;
    for (std::ptrdiff_t i = 0; action.inputs.size() > 1 && i < std::ssize(action.inputs); ++i) {
      Writes& inputs = fewer.emplace_back(action).inputs;
      inputs.erase(inputs.begin() + i);
    }
    return fewer;
  }

 private:
  Transaction settings(sim::Random& random) {
    base_ = random.next();
    const std::uint32_t buffers = random.below(2) == 0 ? push_buffers_ : random.below(4);
    return {kSettings, flat::pack(Settings{std::min(buffers, push_buffers_),
                                           1 + random.below(random.below(2) == 0 ? 12 : 300)})};
  }

  /// Mostly the same value, or one that differs from it in one bit, so that writes meet.
  std::uint64_t near(sim::Random& random, const char* key, unsigned bits, bool apart) const {
    const std::uint64_t flip = random.below(4) == 0 ? 1ULL << random.below(bits) : 0;
    const std::uint64_t value = apart ? random.next() : sim::mix(base_ + bits) ^ flip;
    return values_.fit(key, value & ((1ULL << bits) - 1));
  }

  Write half(sim::Random& random, bool apart) const {
    return {near(random, "write.function", 16, apart), near(random, "write.page", 12, apart),
            protocol::kUarBlueFlame + kWqeBytes * random.below(random.below(2) == 0 ? 2 : 8)};
  }

  Bytes wqe(sim::Random& random, std::uint32_t size, bool apart) const {
    Bytes bytes = noise(random, kWqeBytes);
    const std::uint32_t index =
        random.below(4) == 0 ? 0xFFFF - random.below(4) : random.below(65536);
    protocol::store_be16(&bytes[1], static_cast<std::uint16_t>(values_.fit("write.index", index)));
    const std::uint64_t queue = near(random, "write.queue", 24, apart || random.below(2) == 0);
    const std::uint32_t reserved = values_.limited("write.size") ? 0 : bytes[7] & 0xC0U;
    protocol::store_be32(&bytes[4], static_cast<std::uint32_t>(queue << 8U | reserved |
                                                               values_.fit("write.size", size)));
    return bytes;
  }

  Writes push(sim::Random& random, bool crowd) const {
    const Bytes bytes = wqe(random, crowd ? 5 + random.below(12) : random.below(20), crowd);
    const std::uint32_t blocks = protocol::wqe_blocks(bytes[7] & protocol::kMaxWqeDs);
    const Write start = half(random, crowd);
    const std::uint32_t spoilt = crowd ? kWqeBytes : random.below(16);
    Writes writes;
    for (std::uint32_t piece = 0; piece < std::min(blocks, 4U); ++piece) {
      Write head = start;
      head.offset += piece * kPieceBytes;
      std::uint32_t length = kPieceBytes;
      if (piece == spoilt) {
        const std::uint32_t how = random.below(3);
        if (how == 0 && piece != 0) continue;
        length = how == 1 ? 63 - random.below(2) * random.below(60) : 8 + random.below(2);
      }
      writes.push_back(write_of(head, std::span(bytes).subspan(piece * kPieceBytes, length)));
    }
    return writes;
  }

  Transaction event(sim::Random& random) const {
    static constexpr std::array<std::uint32_t, 3> kOffsets{
        protocol::kUarCqDoorbell, protocol::kUarEqArm, protocol::kUarEqUpdate};
    Write head = half(random, true);
    head.offset = kOffsets.at(random.below(3));
    return write_of(head, noise(random, head.offset == protocol::kUarCqDoorbell ? 8 : 4));
  }

  /// A write that just misses being a doorbell or a piece.
  Transaction stray(sim::Random& random) const {
    static constexpr std::array<std::uint32_t, 8> kOffsets{0x20,  0x40,  0x48,  0x800,
                                                           0x840, 0x880, 0x900, 0x940};
    static constexpr std::array<std::uint32_t, 8> kLengths{3, 4, 4, 5, 7, 8, 9, 64};
    Write head = half(random, false);
    head.offset = kOffsets.at(random.below(8)) ^ (random.below(2) << random.below(12));
    const std::uint64_t room = kPieceBytes - head.offset % kPieceBytes;
    const std::uint64_t length = std::min<std::uint64_t>(kLengths.at(random.below(8)), room);
    const Bytes bytes = wqe(random, random.below(64), false);
    return write_of(head, std::span(bytes).first(length));
  }

  ValueLimits values_;
  std::uint32_t push_buffers_;
  std::uint64_t base_ = 0;
};

class Consumer final : public Environment {
 public:
  explicit Consumer(sim::Random random) : random_(random) {}

  void see(const Transaction& transaction, std::vector<Reply>& replies) override {
    if (transaction.interface != kSend) return;
    if (flat::unpack<Send>(&transaction.bytes.at(kWqeBytes)).pushed_blocks != 0) ++held_;
    if (held_ == 0 || random_.below(4) == 0) return;
    replies.push_back({{kReleased, flat::pack(Released{std::exchange(held_, 0)})},
                       random_.below(random_.below(4) == 0 ? 60 : 4)});
  }

 private:
  sim::Random random_;
  std::uint64_t held_ = 0;
};

class DoorbellCoverage final : public CoverageModel {
 public:
  DoorbellCoverage(const Limits& limits, Coverage& coverage) : coverage_(coverage) {
    const ValueLimits values = read_limits(limits);
    const auto declare = [&](bool possible, std::initializer_list<const char*> bins) {
      for (const char* bin : bins) {
        if (possible) coverage.declare(bin);
      }
    };
    const bool pushes = values.allows("push", 1) && !values.limited("write.size");
    declare(true, {"write.doorbell", "send.plain"});
    declare(!values.limited("write.index"), {"write.producer_wraps"});
    declare(values.allows("events", 1), {"event.cq_arm", "event.eq_arm", "event.eq_update"});
    declare(values.allows("stray_writes", 1), {"write.stray"});
    declare(pushes, {"send.pushed_1", "send.pushed_2", "send.pushed_3", "send.pushed_4",
                     "push.too_large", "push.short_piece", "push.misplaced_piece", "push.same_half",
                     "push.same_queue", "push.side_by_side", "push.timed_out", "push.no_buffer"});
  }

  void see(const Transaction& transaction) override {
    static constexpr std::array<const char*, 4> kEvents{"event.cq_arm", "event.eq_arm",
                                                        "event.eq_update", ""};
    const std::uint8_t* record = transaction.bytes.data();
    if (transaction.interface == kSettings) timeout_ = flat::unpack<Settings>(record).timeout;
    if (transaction.interface == kEvent)
      coverage_.hit(kEvents.at(flat::unpack<Event>(record).kind));
    if (transaction.interface == kWrite) see(WholeWrite(record), transaction.last);
    if (transaction.interface == kSend)
      see(flat::unpack<Send>(record + kWqeBytes), transaction.last);
  }

  void reset() override { pushes_.clear(); }

 private:
  /// The latest push to a half, as the CPU sees it.
  struct Push {
    std::uint64_t function = 0, queue = 0, index = 0, filled = 0, bytes = 0;
    sim::Cycle began = 0;
  };

  void see(const WholeWrite& write, sim::Cycle cycle) {
    const Write& head = write.head;
    const std::uint64_t half = (head.function << 12U | head.page) << 4U | head.offset / kWqeBytes;
    std::erase_if(pushes_,
                  [&](const auto& one) { return one.second.began + timeout_ + 8 < cycle; });
    const auto push = pushes_.find(half);
    const bool open = push != pushes_.end() && push->second.filled < push->second.bytes;
    if (head.offset < protocol::kUarBlueFlame) {
      coverage_.hit("write.stray", head.length != 4 && head.length != 8);
    } else if (head.offset % kWqeBytes == 0 && head.length >= 8) {
      coverage_.hit("push.same_half", open);
      pushes_.erase(half);
      begin(write, half, cycle);
    } else if (open) {
      const bool placed = head.offset % kWqeBytes == push->second.filled;
      coverage_.hit("push.misplaced_piece", !placed);
      coverage_.hit("push.short_piece", placed && head.length != kPieceBytes);
      coverage_.hit("push.side_by_side", placed && half != last_half_);
      push->second.filled += kPieceBytes;
      if (!placed || head.length != kPieceBytes) pushes_.erase(push);
    }
    last_half_ = half;
  }

  void begin(const WholeWrite& write, std::uint64_t half, sim::Cycle cycle) {
    const protocol::WqeDoorbell control = protocol::decode_wqe_doorbell(write.data.data());
    const std::uint32_t blocks = protocol::wqe_blocks(control.ds);
    coverage_.hit("write.doorbell", write.head.length == 8);
    coverage_.hit("write.producer_wraps", control.index + blocks > 0xFFFF);
    for (const auto& [other, push] : pushes_) {
      coverage_.hit("push.same_queue", push.function == write.head.function &&
                                           push.queue == control.qpn && push.filled < push.bytes);
    }
    if (write.head.length != kPieceBytes) return;
    coverage_.hit("push.too_large", blocks > 4);
    pushes_[half] = {write.head.function, control.qpn,          control.index,
                     kPieceBytes,         blocks * kPieceBytes, cycle};
  }

  void see(const Send& send, sim::Cycle cycle) {
    if (send.pushed_blocks != 0) {
      coverage_.hit("send.pushed_" + std::to_string(send.pushed_blocks));
      return;
    }
    coverage_.hit("send.plain");
    for (const auto& [half, push] : pushes_) {
      if (push.queue != send.queue || push.index != send.index) continue;
      coverage_.hit("push.no_buffer", push.bytes == kPieceBytes);
      coverage_.hit("push.timed_out", push.filled < push.bytes && push.bytes <= kWqeBytes &&
                                          cycle > push.began + std::max<sim::Cycle>(timeout_, 4));
    }
  }

  Coverage& coverage_;
  std::map<std::uint64_t, Push> pushes_;
  std::uint64_t last_half_ = 0;
  sim::Cycle timeout_ = 0;
};

}  // namespace

std::unique_ptr<Generator> make_generator(std::uint32_t push_buffers, const Limits& limits) {
  return std::make_unique<DoorbellGenerator>(push_buffers, limits);
}

std::unique_ptr<Environment> make_consumer(sim::Random random) {
  return std::make_unique<Consumer>(random);
}

std::unique_ptr<CoverageModel> make_coverage(const Limits& limits, Coverage& coverage) {
  return std::make_unique<DoorbellCoverage>(limits, coverage);
}

}  // namespace rnicsim::rtl::doorbell
