#include "rtl-bridge/kits/wqe_fetcher_stimulus.h"

#include <array>
#include <deque>
#include <numeric>

#include "model/sim/error.h"
#include "rtl-bridge/predictors/wqe_fetcher_edge.h"

namespace rnicsim::rtl::fetcher {
namespace {

using Kind = FetchCommand::Kind;

struct Shape {
  explicit Shape(const Geometry& geometry)
      : slots(geometry.at("Slots")),
        batches(geometry.at("Batches")),
        batch_blocks(geometry.at("BatchBlocks")),
        push_buffers(geometry.at("PushBuffers")) {}

  std::uint32_t slots;
  std::uint32_t batches;
  std::uint32_t batch_blocks;
  std::uint32_t push_buffers;
};

/// Writes one action. It follows the fetcher's decisions, as an engine can use only what it got.
class Script {
 public:
  Script(const Shape& shape, sim::Random& random)
      : shape_(shape),
        random_(random),
        planner_(shape.batch_blocks, shape.batches),
        spare_(shape.push_buffers) {
    std::iota(spare_.begin(), spare_.end(), 0);
  }

  Action write() {
    const std::uint32_t first_slot = random_.below(shape_.slots);
    const std::uint32_t qpn = random_.below(1U << 24U);
    const std::uint32_t first_bit = random_.below(24);
    const std::uint16_t position = random_.below(3) == 0 ? -random_.below(20) : random_.next();
    // The QPs differ in one bit and start at one place, so that only their number keeps them apart.
    for (std::uint32_t i = 0, count = 1 + random_.below(3); i < count; ++i) {
      engines_.push_back({.ring = ring((first_slot + i) % shape_.slots,
                                       qpn ^ std::min(i, 1U) << (first_bit + i) % 24, position)});
    }
    for (std::uint32_t left = random_.below(4); left > 0; --left) offer(any_engine(), position);
    for (std::uint32_t left = random_.below(random_.below(6) == 0 ? 200 : 16); left > 0; --left) {
      act(any_engine());
    }
    for (Engine& engine : engines_) close(engine);
    if (random_.below(4) == 0) action_.wait = random_.below(8);
    return std::move(action_);
  }

 private:
  struct Engine {
    FetchCommand ring;
    bool open = false;
    std::uint16_t requested = ring.position;
    std::deque<std::uint32_t> batches;  // the blocks left of each
  };

  Engine& any_engine() { return engines_[random_.below(engines_.size())]; }
  std::uint32_t some_blocks() {
    const std::array<std::uint32_t, 4> most{2, shape_.batch_blocks + 2, 100, 8000};
    return random_.below(most[random_.below(random_.below(4) + 1)] + 1);
  }

  FetchCommand ring(std::uint32_t slot, std::uint32_t qpn, std::uint16_t position) {
    return {.slot = static_cast<std::uint8_t>(slot),
            .function = static_cast<std::uint16_t>(random_.next()),
            .qpn = qpn,
            .address = random_.next() | (random_.below(4) == 0 ? 0xFFFFFFC0U : 0U),
            .log_blocks = static_cast<std::uint8_t>(random_.below(random_.below(2) == 0 ? 6 : 16)),
            .position = position,
            .producer = position};
  }

  void act(Engine& engine) {
    const std::uint32_t choice = random_.below(80);
    if (!engine.open) return open(engine);
    if (choice == 0) return close(engine);
    if (choice == 1)
      return send(
          {.kind = Kind::kWithdraw, .slot = any_engine().ring.slot, .qpn = engine.ring.qpn});
    if (choice > 20) return progress(engine);
    const std::uint32_t beyond = choice < 10    ? 0
                                 : choice == 10 ? 1U << random_.below(16)
                                                : random_.below(shape_.batch_blocks + 3) - 1;
    offer(engine, static_cast<std::uint16_t>(engine.requested + beyond));
  }

  void open(Engine& engine) {
    engine.open = true;
    engine.batches.clear();
    engine.ring.turn = static_cast<std::uint16_t>(random_.next());
    engine.ring.position = engine.requested;
    engine.ring.producer = engine.requested + (random_.below(30) == 0 ? 0x8000 : some_blocks());
    send(engine.ring);
  }

  void close(Engine& engine) {
    engine.open = false;
    send({.kind = Kind::kClose, .slot = engine.ring.slot, .qpn = engine.ring.qpn});
    // A slot that is closed fetches nothing, whatever it is told.
    if (random_.below(4) == 0) progress(engine);
  }

  void progress(Engine& engine) {
    FetchCommand news{.kind = Kind::kProgress, .slot = engine.ring.slot, .qpn = engine.ring.qpn};
    const std::uint32_t wanted = random_.below(2) == 0 ? random_.below(3) : random_.below(17);
    for (; news.blocks < wanted && !engine.batches.empty(); ++news.blocks) {
      if (--engine.batches.front() != 0) continue;
      engine.batches.pop_front();
      ++news.batches;
    }
    const std::uint16_t posted = engine.ring.producer - engine.requested;
    if (posted < 0x4000 && random_.below(2) == 0) engine.ring.producer += some_blocks();
    news.producer = engine.ring.producer;
    send(news);
  }

  void offer(const Engine& engine, std::uint16_t position) {
    if (spare_.empty()) return;
    std::swap(spare_[random_.below(spare_.size())], spare_.back());
    const std::uint16_t buffer = spare_.back();
    spare_.pop_back();
    send({.kind = Kind::kOffer,
          .slot = any_engine().ring.slot,
          .qpn = engine.ring.qpn,
          .position = position,
          .blocks = static_cast<std::uint8_t>(1 + random_.below(random_.below(3) == 0 ? 16 : 2)),
          .buffer = buffer});
  }

  void send(const FetchCommand& command) {
    action_.inputs.push_back(pack(command));
    for (planner_.take(command); planner_.busy();) {
      const FetchDecision decision = planner_.decide();
      if (decision.kind != FetchDecision::Kind::kRead) spare_.push_back(decision.buffer);
      for (Engine& engine : engines_) {
        if (decision.blocks == 0 || engine.ring.slot != decision.slot) continue;
        engine.batches.push_back(decision.blocks);
        engine.requested += decision.blocks;
      }
    }
  }

  const Shape& shape_;
  sim::Random& random_;
  FetchPlanner planner_;
  std::vector<std::uint16_t> spare_;
  std::vector<Engine> engines_;
  Action action_;
};

class Turns final : public Generator {
 public:
  explicit Turns(const Geometry& geometry) : shape_(geometry) {}

  Action next(sim::Random& random) override { return Script(shape_, random).write(); }

  /// The first half of the commands, and the closes that follow.
  [[nodiscard]] std::vector<Action> simpler(const Action& action) const override {
    Action shorter;
    for (std::size_t i = 0; i < action.inputs.size(); ++i) {
      const bool closes = command_in(action.inputs[i].bytes.data()).kind == Kind::kClose;
      if (closes || i < action.inputs.size() / 2) shorter.inputs.push_back(action.inputs[i]);
    }
    if (shorter.inputs.size() == action.inputs.size()) return {};
    return {shorter};
  }

 private:
  Shape shape_;
};

class FetcherCoverage final : public CoverageModel {
 public:
  FetcherCoverage(const Geometry& geometry, Coverage& coverage)
      : shape_(geometry), coverage_(coverage) {
    for (const char* bin : kCommands) coverage.declare(bin);
    for (const char* bin :
         {"full_batch", "one_block", "ring_end", "ring_of_one_block", "position_wraps", "last_slot",
          "long_turn", "push_used", "push_dropped", "last_push_buffer"}) {
      coverage.declare(bin);
    }
  }

  void see(const Transaction& transaction) override {
    if (transaction.interface == kCommand) return command(command_in(transaction.bytes.data()));
    const FetchDecision decision = decision_in(transaction.interface, transaction.bytes.data());
    if (transaction.interface == kRead) return read(decision);
    coverage_.hit(decision.kind == FetchDecision::Kind::kUsePush ? "push_used" : "push_dropped");
    coverage_.hit("last_push_buffer", decision.buffer + 1U == shape_.push_buffers);
  }

 private:
  static constexpr std::array kCommands{"open", "progress", "close", "offer", "withdraw"};

  void command(const FetchCommand& command) {
    coverage_.hit(kCommands.at(static_cast<std::size_t>(command.kind)));
    if (command.kind == Kind::kOpen) {
      rings_[command.slot] = command;
      used_[command.slot] = 0;
      coverage_.hit("position_wraps", command.producer < command.position);
    } else if (command.kind == Kind::kProgress) {
      coverage_.hit("long_turn", (used_[command.slot] += command.blocks) > 256);
    }
  }

  void read(const FetchDecision& read) {
    const FetchCommand& ring = rings_[read.slot];
    const std::uint64_t end =
        (read.address - ring.address) / protocol::kWqeBlockBytes + read.blocks;
    coverage_.hit("full_batch", read.blocks == shape_.batch_blocks);
    coverage_.hit("one_block", read.blocks == 1);
    coverage_.hit(ring.log_blocks == 0 ? "ring_of_one_block" : "ring_end",
                  end == 1U << ring.log_blocks);
    coverage_.hit("last_slot", read.slot + 1U == shape_.slots);
  }

  Shape shape_;
  Coverage& coverage_;
  std::array<FetchCommand, 64> rings_;
  std::array<std::uint32_t, 64> used_{};
};

}  // namespace

std::unique_ptr<Generator> make_generator(const Geometry& geometry, const Limits& limits) {
  if (!limits.allowed.empty()) {
    throw sim::InputError("unknown limit '" + limits.allowed.begin()->first +
                          "': wqe_fetcher has none");
  }
  return std::make_unique<Turns>(geometry);
}

std::unique_ptr<CoverageModel> make_coverage(const Geometry& geometry, Coverage& coverage) {
  return std::make_unique<FetcherCoverage>(geometry, coverage);
}

}  // namespace rnicsim::rtl::fetcher
