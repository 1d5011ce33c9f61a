#include "testbench/exec/sleeper.h"

#include <algorithm>
#include <span>
#include <utility>

#include "testbench/exec/task.h"
#include "testbench/host/host.h"

namespace rnicsim::exec {
namespace {

constexpr std::uint64_t kEndlessPollingNs = 100'000'000'000;
constexpr const char* kPolled = "something that it polls";

}  // namespace

void Sleeper::expect(const Reason& reason) {
  reason_ = reason;
  due_ns_ = reason.deadline_ns;
  futex_woken_ = false;
}

void Sleeper::expect_change(const Spin& spin) {
  expect({.what = "a change to the memory that it spins on", .any_write = spin.anywhere});
  const std::span ranges(spin.ranges.data(), std::min<std::size_t>(spin.count, spin.ranges.size()));
  watched_.assign(ranges.begin(), ranges.end());
  watched_values_ = read_watched();
}

std::vector<std::uint8_t> Sleeper::read_watched() const {
  std::vector<std::uint8_t> values;
  for (const Spin::Range& range : watched_) {
    values.resize(values.size() + range.bytes);
    task_.memory().read(range.address, std::span(values).last(range.bytes));
  }
  return values;
}

bool Sleeper::sleep() {
  while (thread_.now() < due_ns_ && !task_.has_ended()) {
    if (due_ns_ != kNoDeadline) thread_.wake_at(due_ns_);
    thread_.suspend(reason_.what);
  }
  reason_ = {};
  watched_.clear();
  return futex_woken_;
}

bool Sleeper::poll(const std::uint8_t* byte, const std::function<bool()>& look) {
  bool found = look();
  if (!found && !task_.has_ended()) {
    const bool read_clock = std::exchange(read_clock_, false);
    if (const std::uint64_t longest = polling_.missed(byte, thread_.now(), read_clock)) {
      dozing_ = true;
      task_.host().platform().wait_for_any_write(polling_.bytes(), thread_.now() + longest,
                                                 kPolled);
      dozing_ = false;
      polling_.slept();
      found = look();
    }
  }
  outcome_ = found ? Outcome::kFound : Outcome::kMissed;
  return found;
}

void Sleeper::begin_call(bool read_clock) {
  read_clock_ |= read_clock;
  outcome_ = Outcome::kNoPoll;
}

bool Sleeper::end_call() {
  if (outcome_ == Outcome::kFound) polling_.found();
  if (outcome_ == Outcome::kNoPoll) polling_.interrupted();
  return outcome_ == Outcome::kMissed;
}

void Sleeper::wake_at(std::uint64_t when_ns) {
  if (reason_.what == nullptr && !dozing_) return;
  when_ns = std::max(when_ns, thread_.now() + 1);
  due_ns_ = std::min(due_ns_, when_ns);
  thread_.wake_at(when_ns);
}

void Sleeper::disturb_polling(std::uint64_t when_ns) {
  polling_.disturb();
  if (dozing_) wake_at(when_ns);
}

void Sleeper::hear(std::uint32_t news, std::uint64_t when_ns) {
  disturb_polling(when_ns);
  if ((news & (reason_.news | kSignal)) != 0) wake_at(when_ns);
}

void Sleeper::see_write(std::uint64_t address, std::uint64_t bytes) {
  if (polling_.is_restless()) disturb_polling(0);
  const auto overlaps = [&](const Spin::Range& range) {
    return address < range.address + range.bytes && range.address < address + bytes;
  };
  if (reason_.any_write || std::ranges::any_of(watched_, overlaps)) wake();
}

void Sleeper::see_neighbour(bool at_work) {
  if (at_work) disturb_polling(0);
  if ((at_work && reason_.any_write) || (!watched_.empty() && read_watched() != watched_values_)) {
    wake();
  }
}

bool Sleeper::wake_futex(const Task& waker, std::uint64_t address, bool shared) {
  const bool reaches = &waker == &task_ || (shared && reason_.shared);
  if (reason_.futex == 0 || futex_woken_ || !reaches) return false;
  // Another process may have the same futex at another address, and then sees its value change.
  futex_woken_ = reason_.futex == address;
  if (futex_woken_ || &waker != &task_) wake();
  return futex_woken_;
}

void Sleeper::recheck_futex() {
  if (reason_.futex != 0) wake();
}

const char* Sleeper::waits_for() const {
  return reason_.what == nullptr && polling_.is_looping() ? kPolled : reason_.what;
}

bool Sleeper::waits_for_ever() const {
  if (reason_.what != nullptr) return due_ns_ == kNoDeadline;
  return polling_.is_looping() && thread_.now() - polling_.since_ns() > kEndlessPollingNs;
}

}  // namespace rnicsim::exec
