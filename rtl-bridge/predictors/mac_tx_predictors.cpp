// What mac_tx and mac_arbiter may send.
#include <fmt/core.h>

#include <deque>

#include "rtl-bridge/predictors/mac_predictors.h"

namespace rnicsim::rtl::mac {
namespace {

/// A design has this many cycles to act on a level.
constexpr sim::Cycle kReactionCycles = 64;

class TxPredictor final : public Predictor {
 public:
  void input(const Transaction& taken, Expected& /*expected*/) override {
    if (taken.interface == tx::kIn) {
      frames_.push_back({.bytes = on_the_wire(taken.bytes), .bad = taken.bad});
    } else if (taken.interface == kRegisters) {
      pauses_.write(RegisterWrite::of(number_in(taken.bytes)));
    } else {
      pauses_.request(static_cast<unsigned>(number_in(taken.bytes)));
    }
  }

  /// A frame that came in marked may be dropped, marked, or given a wrong FCS.
  std::optional<Difference> judge(const Transaction& output, Expected& /*expected*/) override {
    if (!frames_.empty() && frames_.front().bad &&
        (output.bad || !ends_in_good_fcs(output.bytes))) {
      frames_.pop_front();
      return {};
    }
    if (output.bad) return Difference{"tuser", "0", "1"};
    const auto next = std::ranges::find(frames_, false, &Transaction::bad);
    if (next != frames_.end() && next->bytes == output.bytes) {
      frames_.erase(frames_.begin(), next + 1);

      return {};
    }
    if (protocol::is_mac_control(output.bytes)) return pauses_.judge(output.bytes);
    if (next == frames_.end()) return Difference{"frame", "none", "a data frame"};
    return compare_frames(next->bytes, output.bytes, protocol::kFcsBytes);
  }

  [[nodiscard]] std::string owed() const override {
    const auto good = std::ranges::count(frames_, false, &Transaction::bad);
    if (good != 0) return fmt::format("{} data frames", good);

    return pauses_.owed();
  }

 private:
  std::deque<Transaction> frames_;
  PauseFrameJudge pauses_;
};

/// It cannot see what is on offer, so it leaves the choice among priorities to the design.
class ArbiterPredictor final : public Predictor {
 public:
  explicit ArbiterPredictor(std::uint64_t word_bytes) : word_bytes_(word_bytes) {}

  void input(const Transaction& taken, Expected& /*expected*/) override {
    const std::uint64_t number = number_in(taken.bytes);
    if (taken.interface == kRegisters) return write(RegisterWrite::of(number));
    if (taken.interface == arbiter::kLinkDown) return pauses_.excuse();
    if (taken.interface == arbiter::kLevels) return set_levels(levels_in(taken.bytes));
    if (taken.interface == arbiter::kPaused) return set_paused(number, taken.last);
    const std::uint32_t priority = taken.interface - arbiter::kQueue0;
    const sim::Cycle since = paused_since_.at(priority);
    taken_.push_back({priority, Descriptor::of(number).length,
                      since != sim::kNever && taken.last > since + kReactionCycles});
  }

  std::optional<Difference> judge(const Transaction& output, Expected& /*expected*/) override {
    if (output.interface == arbiter::kGrant) return judge_grant(output);
    auto wrong = pauses_.judge(output.bytes);
    if (!wrong) --pause_frames_granted_;
    return wrong;
  }

  [[nodiscard]] std::string owed() const override {
    if (!taken_.empty()) return fmt::format("{} grants", taken_.size());
    if (pause_frames_granted_ > 0) return "a pause frame that was granted";
    if (pause_frames_granted_ < 0) return "the grant of a pause frame";
    return pauses_.owed();
  }

 private:
  struct Taken {
    std::uint32_t priority = 0;
    std::uint32_t length = 0;
    bool paused = false;
  };

  void write(const RegisterWrite& write) {
    pauses_.write(write);
    if (write.address == MacWrite::kLossless) lossless_ = write.data;
    if (write.address == MacWrite::kXoff) xoff_ = write.data;
    if (write.address == MacWrite::kXon) xon_ = write.data;
    if (write.address == MacWrite::kStorm && write.data != 0) pauses_.excuse();
  }

  void set_levels(const Levels& levels) {
    for (unsigned priority = 0; priority < levels.size(); ++priority) {
      if (levels[priority] <= xon_) full_ &= ~(1U << priority);
      if (levels[priority] >= xoff_) full_ |= 1U << priority;
    }
    pauses_.request(full_ & static_cast<unsigned>(lossless_));
  }

  void set_paused(std::uint64_t priorities, sim::Cycle now) {
    for (unsigned priority = 0; priority < paused_since_.size(); ++priority) {
      sim::Cycle& since = paused_since_[priority];
      since = (priorities >> priority & 1U) != 0 ? std::min(since, now) : sim::kNever;
    }
  }

  std::optional<Difference> judge_grant(const Transaction& output) {
    const Grant grant = Grant::of(number_in(output.bytes));
    const std::uint64_t start = output.last * word_bytes_ + grant.lane;
    if (start < wire_free_) {
      return Difference{"lane", "a start after the gap",
                        fmt::format("one {} byte times too soon", wire_free_ - start)};
    }
    std::uint32_t length = protocol::kPauseFrameBytes + protocol::kFcsBytes;
    if (grant.pause) {
      ++pause_frames_granted_;
    } else {
      if (auto wrong = check_priority(grant.priority)) return wrong;
      length = taken_.front().length;
      taken_.pop_front();
    }
    wire_free_ = start + protocol::kPreambleBytes + length + protocol::kInterFrameGapBytes;
    return {};
  }

  [[nodiscard]] std::optional<Difference> check_priority(std::uint32_t priority) const {
    const std::string actual = std::to_string(priority);
    if (taken_.empty()) return Difference{"priority", "no grant, as no frame was taken", actual};
    if (taken_.front().paused) return Difference{"priority", "one that is not paused", actual};
    if (taken_.front().priority == priority) return {};
    return Difference{"priority", std::to_string(taken_.front().priority), actual};
  }

  std::uint64_t word_bytes_;
  std::uint64_t lossless_ = 0xFF;
  std::uint64_t xoff_ = kResetXoff;
  std::uint64_t xon_ = kResetXon;
  unsigned full_ = 0;
  std::vector<sim::Cycle> paused_since_ = std::vector(protocol::kPriorities, sim::kNever);
  std::deque<Taken> taken_;
  std::uint64_t wire_free_ = 0;
  std::int64_t pause_frames_granted_ = 0;  // less those that have come
  PauseFrameJudge pauses_;
};

}  // namespace

std::unique_ptr<Predictor> make_tx_predictor(const Geometry& /*geometry*/) {
  return std::make_unique<TxPredictor>();
}

std::unique_ptr<Predictor> make_arbiter_predictor(const Geometry& geometry) {
  return std::make_unique<ArbiterPredictor>(geometry.at("WordBytes"));
}

}  // namespace rnicsim::rtl::mac
