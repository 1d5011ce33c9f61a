#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "model/sim/time.h"

namespace rnicsim::sim {

class Process;

/// The near wake-ups of a wheel with thousands of blocks, where hundreds share a slot and a sorted
/// list would be too slow. A slot is filled in any order, and sorted once when its turn comes.
class Calendar {
 public:
  static constexpr unsigned kSlotShift = 11;
  static constexpr std::uint64_t kSlots = 1024;

  struct Entry {
    std::uint64_t order = 0;
    Time time = 0;
    Process* process = nullptr;  ///< null once it is removed

    bool operator<(const Entry& other) const { return rank() < other.rank(); }
    [[nodiscard]] __uint128_t rank() const { return __uint128_t{time} << 64U | order; }
  };

  /// `entry` is less than a lap after the present. Returns the ticket that remove() needs.
  std::uint32_t add(Entry entry) {
    ++waiting_;
    const std::uint64_t number = entry.time >> kSlotShift;
    if (number < next_slot_) return add_late(entry.order, entry.time, entry.process);
    Entries& slot = slots_[number % kSlots];
    if (slot.capacity() == 0) reuse_storage(slot);
    slot.emplace_back() = entry;  // field by field, as it is still in registers
    return static_cast<std::uint32_t>(slot.size() - 1);
  }
  void remove(const Entry& entry, std::uint32_t ticket);

  /// The earliest, or null. No entry is before `now`.
  const Entry* first(Time now);
  /// Removes what first() has just returned.
  void pop(const Entry* entry);

 private:
  using Entries = std::vector<Entry>;

  std::uint32_t add_late(std::uint64_t order, Time time, Process* process);
  void reuse_storage(Entries& slot);
  void open_next_slot(Time now);

  std::uint64_t waiting_ = 0;
  std::uint64_t next_slot_ = 0;  // counted from time 0; those before it have been opened
  Entries open_;                 // sorted
  std::size_t done_ = 0;         // of open_
  Entries late_;                 // a heap of those that came after their slot was opened
  std::vector<Entries> spare_;
  std::array<Entries, kSlots> slots_;
};

}  // namespace rnicsim::sim
