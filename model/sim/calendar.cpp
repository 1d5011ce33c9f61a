#include "model/sim/calendar.h"

#include <algorithm>

namespace rnicsim::sim {
namespace {

constexpr std::uint32_t kLateTicket = 1U << 30U;
// With this many blocks, a process is seldom in the CPU's cache when its turn comes.
constexpr std::size_t kPrefetchAhead = 2;

constexpr auto kLater = [](const Calendar::Entry& a, const Calendar::Entry& b) { return b < a; };

}  // namespace

std::uint32_t Calendar::add_late(std::uint64_t order, Time time, Process* process) {
  late_.push_back({order, time, process});
  std::push_heap(late_.begin(), late_.end(), kLater);
  return kLateTicket;
}

void Calendar::reuse_storage(Entries& slot) {
  if (spare_.empty()) return;
  slot = std::move(spare_.back());
  spare_.pop_back();
}

void Calendar::remove(const Entry& entry, std::uint32_t ticket) {
  --waiting_;
  const std::uint64_t number = entry.time >> kSlotShift;
  if (ticket == kLateTicket) {
    std::ranges::find(late_, entry.process, &Entry::process)->process = nullptr;
  } else if (number >= next_slot_) {
    slots_[number % kSlots][ticket].process = nullptr;
  } else {
    std::lower_bound(open_.begin(), open_.end(), entry)->process = nullptr;
  }
}

void Calendar::open_next_slot(Time now) {
  next_slot_ = std::max(next_slot_, now >> kSlotShift);
  while (slots_[next_slot_ % kSlots].empty()) ++next_slot_;
  open_.clear();
  if (open_.capacity() != 0) spare_.push_back(std::move(open_));
  open_ = std::move(slots_[next_slot_++ % kSlots]);
  done_ = 0;
  std::erase_if(open_, [](const Entry& entry) { return entry.process == nullptr; });
  std::sort(open_.begin(), open_.end());
}

const Calendar::Entry* Calendar::first(Time now) {
  if (waiting_ == 0) return nullptr;
  while (!late_.empty() && late_.front().process == nullptr) {
    std::pop_heap(late_.begin(), late_.end(), kLater);
    late_.pop_back();
  }
  while (true) {
    while (done_ < open_.size() && open_[done_].process == nullptr) ++done_;
    if (done_ < open_.size()) break;
    if (!late_.empty()) return late_.data();
    open_next_slot(now);
  }
  return !late_.empty() && late_.front() < open_[done_] ? late_.data() : &open_[done_];
}

void Calendar::pop(const Entry* entry) {
  --waiting_;
  if (entry == late_.data()) {
    std::pop_heap(late_.begin(), late_.end(), kLater);
    late_.pop_back();
  } else if (++done_ + kPrefetchAhead < open_.size()) {
    __builtin_prefetch(open_[done_ + kPrefetchAhead].process);
  }
}

}  // namespace rnicsim::sim
