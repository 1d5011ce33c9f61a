// What a requester knows of a window of PSNs, and its rule for calling one lost. Time is in ticks
// of the caller's clock.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "model/protocol/rc_rules.h"

namespace rnicsim::protocol {

/// A PSN is lost once a later one has been known to be there for a whole `patience`. One that was
/// sent again is lost again once that holds for a PSN that was first sent after it.
class Scoreboard {
 public:
  static constexpr uint64_t kNever = UINT64_MAX;

  /// `window` is a power of two.
  explicit Scoreboard(uint32_t window) : marks_(window) {}

  /// Forgets all before `base`.
  void slide_to(Psn base);

  [[nodiscard]] bool covers(Psn psn) const { return offset_of(psn) < marks_.size(); }
  [[nodiscard]] bool has_arrived(Psn psn) const { return is(psn, Mark::kArrived); }
  [[nodiscard]] bool is_lost(Psn psn) const { return is(psn, Mark::kLost); }
  [[nodiscard]] bool is_resent(Psn psn) const {
    return is(psn, Mark::kResentEarlier) || is(psn, Mark::kResentLater);
  }
  [[nodiscard]] uint32_t resent() const {
    return count(Mark::kResentEarlier) + count(Mark::kResentLater);
  }
  [[nodiscard]] uint32_t arrived() const { return count(Mark::kArrived); }
  [[nodiscard]] uint32_t lost() const { return count(Mark::kLost); }
  /// Whether it knows nothing beyond its base.
  [[nodiscard]] bool idle() const { return extent_ == 0 && overtaken_ == 0; }

  // These ignore a PSN outside the window.
  void note_arrived(Psn psn) { set(psn, Mark::kArrived); }
  void note_lost(Psn psn) { set(psn, Mark::kLost); }
  /// `unsent` is the first PSN that has never been sent.
  void note_resent(Psn psn, Psn unsent);
  /// For a lost PSN that turns out to need no resend.
  void dismiss(Psn psn) { set(psn, Mark::kUnknown); }
  /// Everything before `end` should be there by now, unless it is late.
  void note_overtaken(Psn end);
  /// Takes all that was sent again, and has not arrived, for lost.
  void give_up_on_resends();

  /// Applies the rule, and says whether it found a loss. To be called again at due().
  bool review(uint64_t now, uint64_t patience);
  [[nodiscard]] uint64_t due() const { return awaited_ != 0 ? due_ : kNever; }
  std::optional<Psn> first_lost();

 private:
  /// Resends are judged in two batches, so that new ones cannot put off the verdict on old ones.
  enum class Mark : uint8_t { kUnknown, kArrived, kLost, kResentEarlier, kResentLater, kMarks };

  [[nodiscard]] uint32_t offset_of(Psn psn) const { return psns_between(base_, psn); }
  [[nodiscard]] uint32_t slot_of(Psn psn) const { return psn.value() & (marks_.size() - 1); }
  [[nodiscard]] bool is(Psn psn, Mark mark) const {
    return covers(psn) && marks_[slot_of(psn)] == mark;
  }
  [[nodiscard]] uint32_t count(Mark mark) const { return counts_[static_cast<size_t>(mark)]; }
  void set(Psn psn, Mark mark);
  void replace(Mark from, Mark to);
  void review_resends();

  std::vector<Mark> marks_;
  std::array<uint32_t, static_cast<size_t>(Mark::kMarks)> counts_{};  ///< kUnknown's means nothing
  Psn base_;
  uint64_t due_ = 0;
  // These count PSNs from the base.
  uint32_t extent_ = 0;     ///< no mark from here on
  uint32_t overtaken_ = 0;  ///< as far as is known now
  uint32_t awaited_ = 0;    ///< as it was when the running wait began
  uint32_t overdue_ = 0;    ///< as it was when the last finished wait began
  uint32_t judged_ = 0;
  uint32_t no_loss_before_ = 0;
  uint32_t earlier_sent_ = 0;  ///< how far the sender had come at the last resend of each batch
  uint32_t later_sent_ = 0;
};

}  // namespace rnicsim::protocol
