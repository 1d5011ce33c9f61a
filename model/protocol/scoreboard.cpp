#include "model/protocol/scoreboard.h"

#include <algorithm>

namespace rnicsim::protocol {

void Scoreboard::set(Psn psn, Mark mark) {
  if (!covers(psn)) return;
  Mark& slot = marks_[slot_of(psn)];
  --counts_[static_cast<size_t>(slot)];
  ++counts_[static_cast<size_t>(mark)];
  slot = mark;
  extent_ = std::max(extent_, offset_of(psn) + 1);
  if (mark == Mark::kLost) no_loss_before_ = std::min(no_loss_before_, offset_of(psn));
}

void Scoreboard::replace(Mark from, Mark to) {
  for (uint32_t offset = 0; count(from) != 0; ++offset) {
    if (is(base_ + offset, from)) set(base_ + offset, to);
  }
}

void Scoreboard::slide_to(Psn base) {
  const uint32_t distance = offset_of(base);
  if (distance == 0) return;
  for (uint32_t offset = 0; offset < std::min(distance, extent_); ++offset) dismiss(base_ + offset);
  base_ = base;
  for (uint32_t* offset : {&extent_, &overtaken_, &awaited_, &overdue_, &judged_, &no_loss_before_,
                           &earlier_sent_, &later_sent_}) {
    *offset -= std::min(*offset, distance);
  }
}

void Scoreboard::note_resent(Psn psn, Psn unsent) {
  const bool earlier = resent() == 0;
  set(psn, earlier ? Mark::kResentEarlier : Mark::kResentLater);
  (earlier ? earlier_sent_ : later_sent_) = offset_of(unsent);
}

void Scoreboard::note_overtaken(Psn end) { overtaken_ = std::max(overtaken_, offset_of(end)); }

void Scoreboard::give_up_on_resends() {
  replace(Mark::kResentEarlier, Mark::kLost);
  replace(Mark::kResentLater, Mark::kLost);
}

void Scoreboard::review_resends() {
  if (overdue_ > earlier_sent_) replace(Mark::kResentEarlier, Mark::kLost);
  if (count(Mark::kResentEarlier) != 0) return;
  earlier_sent_ = later_sent_;
  replace(Mark::kResentLater, overdue_ > later_sent_ ? Mark::kLost : Mark::kResentEarlier);
}

bool Scoreboard::review(uint64_t now, uint64_t patience) {
  if (patience == 0) {
    overdue_ = overtaken_;
  } else if (awaited_ == 0 || now >= due_) {
    overdue_ = std::max(overdue_, awaited_);
    awaited_ = overtaken_ > overdue_ ? overtaken_ : 0;
    due_ = now + patience;
  }
  const uint32_t before = lost();
  for (; judged_ < std::min<size_t>(overdue_, marks_.size()); ++judged_) {
    if (is(base_ + judged_, Mark::kUnknown)) note_lost(base_ + judged_);
  }
  review_resends();
  return lost() != before;
}

std::optional<Psn> Scoreboard::first_lost() {
  if (lost() == 0) return std::nullopt;
  while (!is_lost(base_ + no_loss_before_)) ++no_loss_before_;
  return base_ + no_loss_before_;
}

}  // namespace rnicsim::protocol
