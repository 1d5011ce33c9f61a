#include "rtl-bridge/pins/stream_monitor.h"

#include <fmt/core.h>

namespace rnicsim::rtl {
namespace {

constexpr std::size_t kMostAhead = 1024;  // transactions by which one channel may lead another
constexpr std::size_t kUsualBytes = 1536;

}  // namespace

StreamMonitor::StreamMonitor(Place place, const Wiring& wiring, Exchange& exchange,
                             std::uint32_t index)
    : Transactor(std::move(place)),
      wiring_(wiring),
      exchange_(exchange),
      index_(index),
      level_(wiring.zero()),
      present_(level_) {
  for (std::size_t i = 0; i < wiring.channels.size(); ++i)
    progress_.push_back({wiring.hold_check(i)});
}

void StreamMonitor::drive(sim::Cycle cycle) {
  expect_event(sim::kNever);
  for (std::uint32_t i = 0; i < progress_.size(); ++i) {
    const Pin& ready = wiring_.channels[i].ready;
    if (!ready) continue;
    room_ = exchange_.has_room(index_);
    progress_[i].ready = room_ && !exchange_.stalls(index_, i);
    ready.drive(progress_[i].ready);
    if (progress_[i].ready) continue;
    exchange_.scoreboard().note_held(cycle);
    if (room_) expect_event(cycle + 1);
  }
}

std::uint32_t StreamMonitor::sample(sim::Cycle cycle) {
  std::uint32_t transfers = 0;
  bool waits = false;
  for (std::size_t i = 0; i < progress_.size(); ++i) {
    const Channel& channel = wiring_.channels[i];
    const bool valid = channel.valid ? channel.offers() : level_changed();
    progress_[i].hold.sample(place(), cycle, valid, progress_[i].ready);
    waits |= valid && !progress_[i].ready;
    if (!valid || !progress_[i].ready) continue;
    ++transfers;
    gather(i, cycle);
  }
  note_waiting(waits, cycle);

  const auto has_one = [](const Progress& progress) { return progress.whole != 0; };
  if (transfers != 0 && std::ranges::all_of(progress_, has_one)) {
    for (Progress& progress : progress_) --progress.whole;
    exchange_.put(index_, std::move(gathered_.front()));
    gathered_.pop_front();
    end_transaction();
  }
  return transfers;
}

bool StreamMonitor::level_changed() {
  wiring_.channels[0].read(present_);
  if (present_.bytes == level_.bytes && present_.values == level_.values) return false;
  level_ = present_;
  return true;
}

void StreamMonitor::gather(std::size_t channel, sim::Cycle cycle) {
  std::size_t& whole = progress_[channel].whole;
  if (whole == kMostAhead) finish(cycle);
  if (whole == gathered_.size()) {
    gathered_.push_back(
        {.values = std::vector<std::uint64_t>(level_.values.size()), .first = cycle});
  }
  Seen& seen = gathered_[whole];
  seen.last = cycle;
  const bool stream = channel == 0 && wiring_.beats;
  const bool ends = !stream || gather_beat(*wiring_.beats, seen, cycle);
  if (!stream || (wiring_.binding.fields_at_last ? ends : seen.beats.size() == 1)) {
    wiring_.channels[channel].read(seen);
    if (!wiring_.channels[channel].fields.empty()) seen.values_at = cycle;
  }
  if (ends) ++whole;
}

bool StreamMonitor::gather_beat(const BeatPins& pins, Seen& seen, sim::Cycle cycle) const {
  const std::size_t begin = seen.bytes.size();
  if (begin == 0) {
    seen.bytes.reserve(kUsualBytes);
    seen.beats.reserve(kUsualBytes / pins.lanes());
  }
  const std::uint32_t bytes = pins.checked_bytes(place(), cycle, begin == 0);
  if (begin + bytes > kMostPacketBytes - sim::kTailroom) {
    fail(place(), cycle, "last", "the end of the packet",
         fmt::format("a packet of {} bytes or more", begin + bytes));
  }
  seen.bytes.resize(begin + bytes);
  pins.read(&seen.bytes[begin], bytes);
  seen.beats.push_back(cycle);
  seen.bad = pins.bad();
  return pins.last();
}

void StreamMonitor::finish(sim::Cycle cycle) const {
  if (gathered_.empty()) return;
  const bool stream = wiring_.beats && progress_[0].whole == 0;
  fail(place(), cycle, stream ? "last" : "valid",
       stream ? "the end of the packet" : "the rest of the transaction, on its other channel",
       "nothing more");
}

}  // namespace rnicsim::rtl
