#include "testbench/preload/spin.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

#include "model/sim/random.h"
#include "testbench/preload/clock.h"
#include "testbench/preload/link.h"
#include "testbench/preload/operand.h"
#include "testbench/preload/signals.h"

namespace rnicsim::preload {
namespace {

constexpr greg_t kTrapFlag = 0x100;
constexpr greg_t kArithmeticFlags = 0x8D5;
constexpr std::uint64_t kPageBytes = 4096;

// All in real time.
constexpr std::uint64_t kShortestTickNs = 20'000;
constexpr std::uint64_t kLongestTickNs = 10'000'000;
constexpr std::uint64_t kFirstOverrunNs = 2'000'000'000;
constexpr std::uint64_t kLaterOverrunNs = 20'000'000;
/// A thread that has spun is likely to spin again soon.
constexpr unsigned kEagerTicks = 16;

constexpr unsigned kShortLap = 48;
/// Enough for an interpreter's loop, and so slow that it is seldom tried.
constexpr unsigned kLongLap = 4000;
constexpr unsigned kTicksPerLongLap = 16;

/// An instruction, and the registers before it.
using Point = std::pair<greg_t, std::uint64_t>;

struct Probe {
  enum class Stage : std::uint8_t { kOff, kFirstLap, kSecondLap, kParking };

  Stage stage = Stage::kOff;
  unsigned steps_left = 0;
  Point start;
  /// The thread always sleeps here, so that it wakes up the same wherever the tick caught it.
  Point lowest;
  Operand operand;  ///< of the instruction that is being stepped
  std::uint64_t first_values = 0;
  std::uint64_t values = 0;
};

struct Watch {
  int timer = -1;
  std::uint64_t tick_ns = kLongestTickNs;
  unsigned eager_ticks = 0;
  std::uint64_t turns = 0;  ///< at the last tick
  unsigned quiet_ticks = 0;
  std::uint64_t quiet_since_ns = 0;  ///< of CPU time
  std::uint64_t overrun_ns = kFirstOverrunNs;
  Probe probe;
};
constinit thread_local Watch watch;

// No call is being put together while a probe runs, since one would end it.
exec::Spin& findings() { return *reinterpret_cast<exec::Spin*>(slot().request.data()); }

void arm_tick() {
  watch.turns = this_thread.turns;
  if (watch.eager_ticks != 0) {
    --watch.eager_ticks;
    watch.tick_ns = kShortestTickNs;
  } else {
    watch.tick_ns = std::min(watch.tick_ns * 2, kLongestTickNs);
  }
  const itimerspec once{{}, to_timespec(watch.tick_ns)};
  kernel(SYS_timer_settime, watch.timer, 0, &once, nullptr);
}

std::uint64_t fold(std::uint64_t hash, const void* data, std::size_t bytes) {
  for (std::size_t at = 0; at < bytes; at += sizeof hash) {
    std::uint64_t piece = 0;
    std::memcpy(&piece, static_cast<const char*>(data) + at, std::min(sizeof piece, bytes - at));
    hash = sim::mix(hash ^ piece) + 1;
  }
  return hash;
}

Point point_of(const mcontext_t& state) {
  std::uint64_t hash = state.gregs[REG_EFL] & kArithmeticFlags;
  hash = fold(hash, state.gregs, REG_RIP * sizeof(greg_t));
  return {state.gregs[REG_RIP], fold(hash, state.fpregs->_xmm, sizeof state.fpregs->_xmm)};
}

/// After the instruction has run, which shows that its first byte is mapped.
void note_memory(const Operand& operand) {
  exec::Spin& spin = findings();
  if (operand.kind == Operand::Kind::kUnknown) spin.anywhere = true;
  if (operand.kind != Operand::Kind::kMemory) return;
  const std::uint64_t bytes = std::min(operand.bytes, kPageBytes - operand.address % kPageBytes);
  watch.probe.values = fold(watch.probe.values, pointer<void>(word(operand.address)), bytes);
  for (const exec::Spin::Range& range : std::span(spin.ranges.data(), spin.count)) {
    if (range.address == operand.address && range.bytes == bytes) return;
  }
  if (spin.count == spin.ranges.size()) {
    spin.anywhere = true;
  } else {
    spin.ranges[spin.count++] = {operand.address, bytes};
  }
}

void end_probe(ucontext_t& context) {
  context.uc_mcontext.gregs[REG_EFL] &= ~kTrapFlag;
  watch.probe.stage = Probe::Stage::kOff;
  arm_tick();
}

void step(ucontext_t& context) {
  watch.probe.operand = next_operand(context.uc_mcontext);
  if (watch.probe.operand.kind == Operand::Kind::kTrap) return end_probe(context);
  context.uc_mcontext.gregs[REG_EFL] |= kTrapFlag;
}

/// Whether the thread has used too much CPU time since its last call.
bool has_overrun() {
  if (watch.tick_ns != kLongestTickNs) return false;
  timespec used{};
  kernel(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &used);
  if (watch.quiet_since_ns == 0) watch.quiet_since_ns = to_nanoseconds(used);
  return to_nanoseconds(used) - watch.quiet_since_ns > watch.overrun_ns;
}

}  // namespace

void start_watching_for_spins() {
  watch = {};
  sigevent event{};
  event.sigev_signo = kTickSignal;
  event.sigev_notify = SIGEV_THREAD_ID;
  event._sigev_un._tid = static_cast<pid_t>(kernel(SYS_gettid));
  kernel(SYS_timer_create, CLOCK_MONOTONIC, &event, &watch.timer);
  arm_tick();
}

void stop_watching_for_spins() { kernel(SYS_timer_delete, std::exchange(watch.timer, -1)); }

void on_tick(ucontext_t& context) {
  if (watch.timer < 0) return;
  if (watch.turns != this_thread.turns) {
    watch.quiet_ticks = 0;
    watch.quiet_since_ns = 0;
    return arm_tick();
  }
  if (has_overrun()) {
    if (ask(Request::kOverrun) != 0) watch.overrun_ns = kLaterOverrunNs;
    watch.quiet_since_ns = 0;
    return arm_tick();
  }
  const bool thorough =
      watch.tick_ns == kLongestTickNs && ++watch.quiet_ticks % kTicksPerLongLap == 0;
  const Point here = point_of(context.uc_mcontext);
  watch.probe = {Probe::Stage::kFirstLap, thorough ? kLongLap : kShortLap, here, here};
  findings().count = 0;
  findings().anywhere = false;
  step(context);
}

void on_single_step(ucontext_t& context) {
  using Stage = Probe::Stage;
  Probe& probe = watch.probe;
  if (probe.stage == Stage::kOff || watch.turns != this_thread.turns) return end_probe(context);
  note_memory(probe.operand);
  const Point here = point_of(context.uc_mcontext);
  if (probe.stage == Stage::kFirstLap) probe.lowest = std::min(probe.lowest, here);
  if (here == probe.start && probe.stage == Stage::kFirstLap) {
    probe.first_values = std::exchange(probe.values, 0);
    probe.stage = Stage::kSecondLap;
    probe.steps_left = 2 * kLongLap;
  } else if (here == probe.start && probe.stage == Stage::kSecondLap) {
    if (probe.values != probe.first_values) return end_probe(context);
    probe.stage = Stage::kParking;
  }
  if (probe.stage == Stage::kParking && here == probe.lowest) {
    ++this_thread.other_work;
    ask(Request::kSpin);
    watch.eager_ticks = kEagerTicks;
    watch.quiet_since_ns = 0;
    return end_probe(context);
  }
  if (--probe.steps_left == 0) return end_probe(context);
  step(context);
}

}  // namespace rnicsim::preload
