// What mac_rx may pass on, and when it may say that a priority is paused.
#include <fmt/core.h>

#include <array>
#include <deque>

#include "rtl-bridge/predictors/mac_predictors.h"

namespace rnicsim::rtl::mac {
namespace {

/// A design has this many cycles to show a pause.
constexpr sim::Cycle kReactionCycles = 64;

enum Verdict : std::uint8_t { kData, kPause, kOtherControl, kRunt, kBadFcs };

constexpr std::array kVerdicts{"data", "a pause frame", "a MAC control frame", "a runt",
                               "a wrong FCS or a marked frame"};

struct Arrival {
  Verdict verdict = kData;
  std::vector<std::uint8_t> bytes;  ///< of data, without the FCS
};

Verdict verdict_on(const Transaction& frame) {
  if (frame.bytes.size() < protocol::kMinFrameBytes + protocol::kFcsBytes) return kRunt;
  if (frame.bad || !ends_in_good_fcs(frame.bytes)) return kBadFcs;
  if (!protocol::is_mac_control(frame.bytes)) return kData;
  return protocol::parse_pause_frame(frame.bytes) ? kPause : kOtherControl;
}

/// The level of one priority. The design's clock is not known, so a quantum is one cycle or more.
class PauseLevel {
 public:
  /// A pause that `must_show`, and is not replaced at once, has to raise the level.
  void ask(sim::Cycle now, std::uint32_t quanta, bool must_show) {
    if (unshown_ && now > requests_.back().cycle + kReactionCycles) missed_ = true;
    unshown_ = must_show && !level_ && quanta > kReactionCycles;
    requests_.push_back({now, quanta});
    while (requests_.size() > 1 && requests_[1].cycle + kReactionCycles < now) {
      requests_.pop_front();
    }
  }

  [[nodiscard]] bool allows(bool level, sim::Cycle now) const {
    if (level == level_) return true;
    for (auto request = requests_.rbegin(); request != requests_.rend(); ++request) {
      const bool recent = request->cycle + kReactionCycles >= now;
      if (level ? recent && request->quanta != 0 : now >= request->cycle + request->quanta) {
        return true;
      }
      if (!recent) break;
    }
    return false;
  }

  void show(bool level) {
    level_ = level;
    unshown_ = unshown_ && !level;
  }
  [[nodiscard]] const char* owed() const {
    if (missed_ || unshown_) return "start";
    return level_ ? "end" : nullptr;
  }

 private:
  struct Request {
    sim::Cycle cycle = 0;
    std::uint32_t quanta = 0;
  };

  std::deque<Request> requests_;
  bool level_ = false;
  bool unshown_ = false;
  bool missed_ = false;
};

class RxPredictor final : public Predictor {
 public:
  void input(const Transaction& taken, Expected& expected) override {
    if (taken.interface == kRegisters) {
      const RegisterWrite write = RegisterWrite::of(number_in(taken.bytes));
      if (write.address == MacWrite::kObey) obey_ = write.data;
    } else if (taken.interface == rx::kLinkDown) {
      down_ = number_in(taken.bytes) != 0;
      link_changed_ = taken.last;
      if (!down_) return;
      for (PauseLevel& level : levels_) level.ask(taken.last, 0, false);
    } else {
      take_frame(taken, expected);
    }
  }

  std::optional<Difference> judge(const Transaction& output, Expected& /*expected*/) override {
    return output.interface == rx::kOut ? judge_frame(output) : judge_levels(output);
  }

  [[nodiscard]] std::string owed() const override {
    const auto good = std::ranges::count(frames_, kData, &Arrival::verdict);
    if (good != 0) return fmt::format("{} good frames", good);
    for (unsigned priority = 0; priority < levels_.size(); ++priority) {
      if (const char* what = levels_[priority].owed()) {
        return fmt::format("the {} of a pause of priority {}", what, priority);
      }
    }
    return {};
  }

 private:
  void take_frame(const Transaction& frame, Expected& expected) {
    const Verdict verdict = verdict_on(frame);
    expected.push_back({.interface = rx::kVerdict, .bytes = {verdict}});
    frames_.push_back({.verdict = verdict});
    if (verdict == kData) {
      frames_.back().bytes.assign(frame.bytes.begin(), frame.bytes.end() - protocol::kFcsBytes);
    }
    const bool settled = !link_changed_ || frame.last > *link_changed_ + kReactionCycles;
    const auto request = protocol::parse_pause_frame(frame.bytes);
    if (verdict == kPause && request && !(down_ && settled)) obey(*request, frame.last, settled);
  }

  void obey(const protocol::PauseRequest& request, sim::Cycle now, bool settled) {
    const std::uint64_t if_global = (obey_ & MacWrite::kObeyGlobal) != 0 ? 0xFF : 0;
    const std::uint64_t obeyed = request.link_level ? if_global : request.priorities & obey_;
    for (unsigned priority = 0; priority < levels_.size(); ++priority) {
      if ((obeyed >> priority & 1U) == 0) continue;
      // A design with one signal for the link shows it as priority 0.
      const bool must_show = settled && (!request.link_level || priority == 0);
      levels_[priority].ask(now, request.quanta[priority], must_show);
    }
  }

  /// A frame that is not good data may be marked or dropped.
  std::optional<Difference> judge_frame(const Transaction& output) {
    if (output.bad) {
      if (frames_.empty() || frames_.front().verdict == kData) return Difference{"tuser", "0", "1"};
      frames_.pop_front();
      return {};
    }
    const auto next = std::ranges::find(frames_, kData, &Arrival::verdict);
    if (next != frames_.end() && next->bytes == output.bytes) {
      frames_.erase(frames_.begin(), next + 1);
      return {};
    }
    if (frames_.empty()) return Difference{"frame", "none", "a good frame"};
    if (const Verdict verdict = frames_.front().verdict; verdict != kData) {
      return Difference{"tuser", fmt::format("1 or no frame, for {}", kVerdicts.at(verdict)), "0"};
    }
    return compare_frames(next->bytes, output.bytes, 0);
  }

  std::optional<Difference> judge_levels(const Transaction& output) {
    const auto shown = [&](unsigned priority) { return (output.bytes[0] >> priority & 1U) != 0; };
    for (unsigned priority = 0; priority < levels_.size(); ++priority) {
      if (levels_[priority].allows(shown(priority), output.last)) continue;
      return Difference{
          "priorities",
          fmt::format("priority {} {}", priority, shown(priority) ? "not paused" : "still paused"),
          fmt::format("{:#04x}", output.bytes[0])};
    }
    for (unsigned priority = 0; priority < levels_.size(); ++priority) {
      levels_[priority].show(shown(priority));
    }
    return {};
  }

  std::uint64_t obey_ = MacWrite::kObeyGlobal | 0xFFU;
  bool down_ = false;
  std::optional<sim::Cycle> link_changed_;
  std::deque<Arrival> frames_;
  std::array<PauseLevel, protocol::kPriorities> levels_;
};

}  // namespace

std::unique_ptr<Predictor> make_rx_predictor(const Geometry& /*geometry*/) {
  return std::make_unique<RxPredictor>();
}

}  // namespace rnicsim::rtl::mac
