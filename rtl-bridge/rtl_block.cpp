// The work of each cycle.
#include "rtl-bridge/rtl_block.h"

#include <fmt/core.h>

#include <algorithm>

namespace rnicsim::rtl {

void RtlBlock::step() {
  if (state_ == nullptr) return;
  const sim::Cycle cycle = now();
  try {
    // Reset takes no simulated time: it comes just before the first edge that matters.
    if (!was_reset_) instance_.reset(cycle);
    was_reset_ = true;
    if (exchange_) exchange_->begin_cycle(cycle);
    std::uint32_t transfers = tick(0, cycle);
    if (domains_.size() > 1) transfers += tick_other_clocks(cycle);
    if (exchange_) exchange_->end_cycle();
    for (const std::uint32_t index : unread_shadows_) drain_shadow(index);
    ++state_->totals.cycles;
    state_->totals.beats += transfers;
    if (transfers == 0) {
      rest(cycle);
    } else {
      still_cycles_ = 0;
      wake_at(cycle + 1);
    }
  } catch (const RtlFailure& failure) {
    state_->rethrow(failure);
  }
}

std::uint32_t RtlBlock::tick(std::size_t domain, sim::Cycle cycle) {
  const Transactors& transactors = domains_[domain].transactors;
  for (const auto& transactor : transactors) transactor->drive(cycle);
  instance_.settle(domain, cycle);
  if (state_->waveform != nullptr && domain == 0) {
    const sim::Cycle dated = state_->origin + cycle;
    if (dated >= state_->options.wave_first && dated <= state_->options.wave_last) {
      state_->waveform->record(state_->track, clock(), dated);
    }
  }
  std::uint32_t transfers = 0;
  for (const auto& transactor : transactors) transfers += transactor->sample(cycle);
  if (transfers == 0) {
    idle_ = instance_.idle();
    wake_ = instance_.wake();
  }
  instance_.rise(domain, cycle);
  return transfers;
}

std::uint32_t RtlBlock::tick_other_clocks(sim::Cycle cycle) {
  std::uint32_t transfers = 0;
  for (std::size_t index = 1; index < domains_.size(); ++index) {
    Domain& domain = domains_[index];
    for (domain.phase += domain.hertz; domain.phase >= clock().hertz();
         domain.phase -= clock().hertz()) {
      transfers += tick(index, cycle);
    }
  }
  return transfers;
}

void RtlBlock::rest(sim::Cycle cycle) {
  ++still_cycles_;
  bool busy =
      instance_.tells_idle() ? !idle_ || wake_ <= cycle : still_cycles_ < binding_.quiet_cycles;
  // Only RTL that says when to wake it is trusted to be as idle as it says.
  if (!binding_.is_reference()) {
    const bool held_up = std::ranges::any_of(all_, &Transactor::holds_up);
    if (held_up) busy = busy && still_cycles_ < binding_.quiet_cycles;
    busy = busy || (!held_up && !instance_.tells_wake() && has_work_left());
  }
  if (busy) {
    if (still_cycles_ >= binding_.hang_cycles) fail_as_hung(cycle);
    wake_at(cycle + 1);
    return;
  }
  still_cycles_ = 0;
  sim::Cycle next = exchange_ ? std::min(wake_, exchange_->next_event()) : wake_;
  for (const Transactor* transactor : all_) next = std::min(next, transactor->next_event());
  wake_at(next);
}

bool RtlBlock::has_work_left() const {
  return exchange_ &&
         (exchange_->scoreboard().owes() || std::ranges::any_of(all_, &Transactor::pending));
}

void RtlBlock::fail_as_hung(sim::Cycle cycle) const {
  const std::string silence =
      fmt::format("no transfer for {} cycles: the RTL hangs", still_cycles_);
  const auto stuck = std::ranges::find_if(all_, &Transactor::waiting);
  const Place place = stuck != all_.end() ? (*stuck)->place() : Place{state_->subject};
  if (!binding_.is_reference() && exchange_) {
    if (const auto owed = exchange_->scoreboard().owed()) {
      // A block that has taken all its inputs may just have nothing to say about one.
      const Edge& edge = streams_.edge();
      const bool may_drop = !edge.interfaces[edge.index_of(owed->place.interface)].judged ||
                            state_->design.built().open_loop;
      fail(owed->place, cycle, owed->field, owed->expected,
           stuck != all_.end() || !may_drop
               ? silence
               : fmt::format(
                     "no transfer for {} cycles: either the RTL dropped that transaction, "
                     "or it hangs. If it is meant to drop it, say when with absent_if in [{}]",
                     still_cycles_, owed->place.interface));
    }
    if (stuck != all_.end()) fail(place, cycle, "ready", "1", "0, and " + silence);
    for (const Transactor* transactor : all_) transactor->finish(cycle);
  }
  fail(place, cycle, "idle", "1, or a transfer", "0, and " + silence);
}

void RtlBlock::check_nothing_owed() const {
  for (const Transactor* transactor : all_) transactor->finish(now());
  if (exchange_) exchange_->scoreboard().finish(now());
}

void RtlBlock::report(sim::Report& report) const {
  for (const Transactor* transactor : all_) {
    if (!transactor->waiting()) continue;
    report.waits_for(fmt::format("ready on interface {}, where valid has been high since cycle {}",
                                 transactor->place().interface, transactor->waiting_since()));
  }
  if (state_ == nullptr || !exchange_ || !exchange_->scoreboard().owes()) return;
  if (const auto owed = exchange_->scoreboard().owed()) {
    report.waits_for(
        fmt::format("the RTL's output on {}: {}", owed->place.interface, owed->expected));
  }
}

}  // namespace rnicsim::rtl
