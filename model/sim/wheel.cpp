#include "model/sim/wheel.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "model/sim/calendar.h"
#include "model/sim/kernel_link.h"
#include "model/sim/process.h"

namespace rnicsim::sim {
namespace {

/// From this many blocks on, a Calendar is faster than sorted lists.
constexpr std::uint32_t kCrowd = 1024;
/// Marks a Process::far_position_ that is a ticket of the calendar.
constexpr std::uint32_t kTicket = 1U << 31U;

/// Gives a variable a value until the end of the scope, however that ends.
template <class T>
class Scoped {
 public:
  Scoped(T& variable, T value, T afterwards) : variable_(variable), afterwards_(afterwards) {
    variable = value;
  }
  ~Scoped() { variable_ = afterwards_; }
  Scoped(const Scoped&) = delete;
  Scoped& operator=(const Scoped&) = delete;

 private:
  T& variable_;
  T afterwards_;
};

}  // namespace

Wheel::Wheel(const WheelOptions& options)
    : options_(options),
      link_(std::make_unique<KernelLink>(sc_core::sc_gen_unique_name("wheel"), *this)) {}

Wheel::~Wheel() = default;

Time Wheel::kernel_time() const { return link_->kernel_time(); }

bool Wheel::idle() const { return earliest() == nullptr; }

void Wheel::catch_up_with_kernel() {
  if (dispatching_) return;
  const Time kernel = link_->kernel_time();
  // What is due at this very instant goes first, whichever process the kernel picked.
  dispatch(kernel);
  if (kernel > now_) advance_to(kernel);
  if (const Process* next = earliest()) link_->call_at(next->wake_time_);
}

void Wheel::run_until(Time end) { link_->run_until(end); }

void Wheel::stop() { stopped_ = true; }

inline void Wheel::insert_in_list(Process& process) {
  const std::uint64_t slot = slot_of(process.wake_time_);
  occupied_[slot / 64] |= 1ULL << (slot % 64);
  Process** link = &slots_[slot];
  while (*link != nullptr && (*link)->runs_before(process)) link = &(*link)->next_;
  process.next_ = *link;
  *link = &process;
}

inline void Wheel::insert_near(Process& process) {
  static_assert(Calendar::kSlotShift == kSlotShift && Calendar::kSlots == kSlots);
  if (!calendar_) return insert_in_list(process);
  process.far_position_ = kTicket | calendar_->add({process.order_, process.wake_time_, &process});
}

void Wheel::insert(Process& process) {
  if (!dispatching_ && !calendar_ && blocks_made_ >= kCrowd) [[unlikely]] {
    calendar_ = std::make_unique<Calendar>();
    occupied_ = {};
    for (Process*& slot : slots_) {
      for (; slot != nullptr; slot = slot->next_) insert_near(*slot);
    }
  }
  if (is_near(process.wake_time_)) {
    insert_near(process);
  } else {
    insert_far(process);
  }
  if (!dispatching_) link_->call_at(process.wake_time_);
}

inline void Wheel::unlink(Process*& link, std::uint64_t slot) {
  link = link->next_;
  // Without a branch, which would be mispredicted half the time.
  occupied_[slot / 64] ^= static_cast<std::uint64_t>(slots_[slot] == nullptr) << (slot % 64);
}

void Wheel::remove(Process& process) {
  if (process.far_position_ < kTicket) return remove_far(process);
  if (calendar_) {
    return calendar_->remove({process.order_, process.wake_time_, &process},
                             process.far_position_ - kTicket);
  }
  const std::uint64_t slot = slot_of(process.wake_time_);
  Process** link = &slots_[slot];
  while (*link != &process) link = &(*link)->next_;
  unlink(*link, slot);
}

void Wheel::insert_far(Process& process) {
  far_.push_back(&process);
  place_in_heap(process, far_.size() - 1);
}

void Wheel::remove_far(Process& process) {
  Process& last = *far_.back();
  far_.pop_back();
  far_time_ = far_.empty() ? kNever : far_.front()->wake_time_;
  if (&last != &process) place_in_heap(last, process.far_position_);
  process.far_position_ = Process::kNotFar;
}

void Wheel::place_in_heap(Process& process, std::size_t position) {
  const auto fill_from = [&](std::size_t other) {
    far_[position] = far_[other];
    far_[position]->far_position_ = static_cast<std::uint32_t>(position);
    position = other;
  };
  while (position > 0 && process.runs_before(*far_[(position - 1) / 2])) {
    fill_from((position - 1) / 2);
  }
  for (std::size_t child = 2 * position + 1; child < far_.size(); child = 2 * position + 1) {
    if (child + 1 < far_.size() && far_[child + 1]->runs_before(*far_[child])) ++child;
    if (!far_[child]->runs_before(process)) break;
    fill_from(child);
  }
  far_[position] = &process;
  process.far_position_ = static_cast<std::uint32_t>(position);
  far_time_ = far_.front()->wake_time_;
}

inline std::uint64_t Wheel::first_slot() const {
  const std::uint64_t slot = slot_of(now_);
  const std::uint64_t rest_of_word = occupied_[slot / 64] >> (slot % 64);
  if (rest_of_word != 0) [[likely]] {
    return slot + static_cast<unsigned>(std::countr_zero(rest_of_word));
  }
  for (std::size_t ahead = 1; ahead <= occupied_.size(); ++ahead) {
    const std::size_t word = (slot / 64 + ahead) % occupied_.size();
    if (occupied_[word] != 0) {
      return word * 64 + static_cast<unsigned>(std::countr_zero(occupied_[word]));
    }
  }
  return kSlots;
}

const Process* Wheel::earliest() const {
  if (calendar_) {
    if (const Calendar::Entry* entry = calendar_->first(now_)) return entry->process;
  }
  const std::uint64_t slot = first_slot();
  if (slot != kSlots) return slots_[slot];
  return far_.empty() ? nullptr : far_.front();
}

void Wheel::advance_to(Time time) {
  now_ = time;
  if (is_near(far_time_)) bring_near();
}

[[gnu::noinline]] void Wheel::bring_near() {
  while (!far_.empty() && is_near(far_time_)) {
    Process& process = *far_.front();
    remove_far(process);
    insert_near(process);
  }
}

[[gnu::always_inline]] inline void Wheel::run(Process& process) {
  const Scoped edge(process.clock_.running_, std::exchange(process.wake_cycle_, kNever), kNever);
  advance_to(process.wake_time_);
  ++wake_ups_;
  process.step();
  while (Process* follower = followers_) {
    followers_ = std::exchange(follower->next_follower_, follower);
    follower->look_ahead();
  }
}

void Wheel::run_lists(Time limit) {
  const Scoped span(list_span_, kNearSpan - 1, Time{0});
  while (!stopped_) {
    if (const std::uint64_t slot = first_slot(); slot != kSlots) [[likely]] {
      Process& process = *slots_[slot];
      if (process.wake_time_ > limit) return;
      unlink(slots_[slot], slot);
      run(process);
    } else {
      if (far_.empty() || far_time_ > limit) return;
      advance_to(far_time_);
    }
  }
}

void Wheel::run_calendar(Time limit) {
  while (!stopped_) {
    if (const Calendar::Entry* entry = calendar_->first(now_)) {
      if (entry->time > limit) return;
      Process& process = *entry->process;
      calendar_->pop(entry);
      run(process);
    } else {
      if (far_.empty() || far_time_ > limit) return;
      advance_to(far_time_);
    }
  }
}

Time Wheel::dispatch(Time limit) {
  dispatched_at_ = kernel_time();
  const Scoped dispatching(dispatching_, true, false);
  calendar_ ? run_calendar(limit) : run_lists(limit);
  const Process* next = earliest();
  return next == nullptr ? kNever : next->wake_time_;
}

// Process's scheduling lives here so that the list operations above are inlined into it. This is
// the usual case alone, which calls nothing and so saves no registers.
[[gnu::noinline]] void Process::reschedule(Cycle cycle) {
  Wheel& wheel = clock_.wheel();
  const Time time = clock_.time_of_small(cycle);
  if (wake_cycle_ != kNever || !clock_.is_small(cycle) || time - wheel.now_ - 1 >= wheel.list_span_)
      [[unlikely]] {
    return move_wake_up(cycle);
  }
  wake_cycle_ = cycle;
  wake_time_ = time;
  wheel.insert_in_list(*this);
}

[[gnu::noinline]] void Process::move_wake_up(Cycle cycle) {
  cycle = std::max(cycle, now() + 1);
  if (cycle >= wake_cycle_) return;
  cancel_wake();
  wake_cycle_ = cycle;
  wake_time_ = clock_.time_of(cycle);
  clock_.wheel().insert(*this);
}

void Process::cancel_wake() {
  if (wake_cycle_ == kNever) return;
  clock_.wheel().remove(*this);
  wake_cycle_ = kNever;
}

}  // namespace rnicsim::sim
