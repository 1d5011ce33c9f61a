#include "rtl-bridge/pins/stream_driver.h"

#include <fmt/core.h>

namespace rnicsim::rtl {

StreamDriver::StreamDriver(Place place, const Wiring& wiring, Exchange& exchange,
                           std::uint32_t index)
    : Transactor(std::move(place)),
      wiring_(wiring),
      exchange_(exchange),
      index_(index),
      offered_(wiring.channels.size()) {}

void StreamDriver::drive(sim::Cycle cycle) {
  expect_event(sim::kNever);
  if (gap_left_ != 0) {
    --gap_left_;
    expect_event(cycle + 1);
  } else if ((open_ != 0 || start(cycle)) && wiring_.beats && offered_[0] == 0 &&
             sent_ < seen_.bytes.size()) {
    if (sent_ != 0 && exchange_.stalls(index_)) {
      expect_event(cycle + 1);
    } else {
      show_beat(*wiring_.beats);
    }
  }
  for (std::size_t i = 0; i < offered_.size(); ++i) {
    const Channel& channel = wiring_.channels[i];
    if (channel.valid) channel.valid.drive(offered_[i] != 0);
    // A flag such as "reth.present" is the valid of a header that not every packet has.
    for (const Pin& flag : channel.presence) {
      if (offered_[i] == 0 && (i != 0 || !wiring_.beats)) flag.drive(false);
    }
  }
}

bool StreamDriver::start(sim::Cycle cycle) {
  const Transaction* input = exchange_.offer(index_);
  if (input == nullptr) return false;
  wiring_.view.project(*input, seen_);
  sent_ = 0;
  for (std::size_t i = 0; i < offered_.size(); ++i) {
    const Channel& channel = wiring_.channels[i];
    if (channel.when && !channel.when->holds(*input).value_or(false)) {
      if (i == 0) sent_ = seen_.bytes.size();
      continue;
    }
    channel.show(seen_);
    offered_[i] = i == 0 && wiring_.beats ? 0 : 1;
    ++open_;
  }
  if (open_ == 0) {
    fail(place(), cycle, "when", "a channel for each input that the limits allow", "none");
  }
  first_ = sim::kNever;
  return true;
}

void StreamDriver::show_beat(const BeatPins& pins) {
  const std::size_t left = seen_.bytes.size() - sent_;
  pins.show({&seen_.bytes[sent_], std::min<std::size_t>(left, pins.lanes())}, sent_ == 0,
            left <= pins.lanes(), seen_.bad);
  offered_[0] = 1;
}

std::uint32_t StreamDriver::sample(sim::Cycle cycle) {
  std::uint32_t transfers = 0;
  bool waits = false;
  for (std::size_t i = 0; i < offered_.size(); ++i) {
    if (offered_[i] == 0) continue;
    if (!wiring_.channels[i].accepts()) {
      waits = true;
      continue;
    }
    ++transfers;
    first_ = std::min(first_, cycle);
    complete(i);
  }
  note_waiting(waits, cycle);
  return transfers;
}

void StreamDriver::complete(std::size_t channel) {
  offered_[channel] = 0;
  if (channel == 0 && wiring_.beats && (sent_ += wiring_.beats->lanes()) < seen_.bytes.size())
    return;
  if (--open_ != 0) return;
  exchange_.taken(index_, first_);
  end_transaction();
  gap_left_ = wiring_.binding.gap;
}

void StreamDriver::finish(sim::Cycle cycle) const {
  if (!waiting()) return;
  fail(place(), cycle, "ready", "1",
       fmt::format("0 for the last {} cycles", cycle - waiting_since()));
}

}  // namespace rnicsim::rtl
