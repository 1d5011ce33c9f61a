#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "model/sim/buffer.h"
#include "model/sim/time.h"

namespace rnicsim::sim {

class Block;
class Calendar;
class Process;

struct WheelOptions {
  /// Every random choice in the simulation derives from this.
  std::uint64_t seed = 1;
  /// How far the wheel may run ahead of the SystemC kernel: no more than the time that anything
  /// outside the wheel needs to reach a block, or to be affected by one. Zero keeps them in step.
  Time lookahead = 0;
  /// Not zero: order the blocks within each phase at random, which must change no result.
  std::uint64_t shuffle = 0;
};

/// The cycle wheel: runs processes at the clock edges that they asked for, ordered by time and
/// then by phase, and is the one place that talks to the SystemC kernel. Idle time costs nothing.
/// It must outlive its clocks and blocks.
class Wheel {
 public:
  explicit Wheel(const WheelOptions& options = {});
  ~Wheel();
  Wheel(const Wheel&) = delete;
  Wheel& operator=(const Wheel&) = delete;

  [[nodiscard]] Time now() const { return now_; }
  /// How far now() is ahead of the kernel: the delay to annotate on a TLM call.
  [[nodiscard]] Time ahead_of_kernel() const {
    return now_ - std::min(now_, dispatching_ ? dispatched_at_ : kernel_time());
  }
  /// Code that runs in a SystemC process of its own calls this before it touches a block.
  void catch_up_with_kernel();

  [[nodiscard]] std::uint64_t seed() const { return options_.seed; }
  BufferPool& buffers() { return buffers_; }
  [[nodiscard]] const BufferPool& buffers() const { return buffers_; }
  [[nodiscard]] const std::vector<Block*>& blocks() const { return blocks_; }
  /// True when no process has asked to be woken.
  [[nodiscard]] bool idle() const;
  [[nodiscard]] std::uint64_t wake_ups() const { return wake_ups_; }

  /// For the owner of the simulation: runs the kernel until `end`, until stop(), or until the
  /// wheel is idle. An exception that a process threw comes out here.
  void run_until(Time end);
  /// Ends run_until() after the current process. A later call carries on from there.
  void stop();
  /// From now on Process::follow() is a wake-up, so that no block's counters run ahead of time.
  void forbid_following() { may_follow_ = false; }

 private:
  friend class Block;
  friend class Process;
  class KernelLink;

  static constexpr unsigned kSlotShift = 11;  // a slot spans 2,048 ps
  static constexpr std::uint64_t kSlots = 1024;
  /// A slot short of a lap, so that no slot holds wake-ups of two laps.
  static constexpr Time kNearSpan = (kSlots - 1) << kSlotShift;

  static std::uint64_t slot_of(Time time) { return (time >> kSlotShift) % kSlots; }
  [[nodiscard]] bool is_near(Time time) const { return time - now_ < kNearSpan; }
  [[nodiscard]] Time kernel_time() const;
  void insert(Process& process);
  void remove(Process& process);
  void insert_near(Process& process);
  void insert_in_list(Process& process);
  void run(Process& process);
  void run_lists(Time limit);
  void run_calendar(Time limit);
  void unlink(Process*& link, std::uint64_t slot);
  void insert_far(Process& process);
  void remove_far(Process& process);
  void place_in_heap(Process& process, std::size_t position);
  /// The first occupied slot from that of now on, or kSlots.
  [[nodiscard]] std::uint64_t first_slot() const;
  [[nodiscard]] const Process* earliest() const;
  void advance_to(Time time);
  void bring_near();
  /// Runs every process due by `limit`; returns when the next one is due, or kNever.
  Time dispatch(Time limit);

  WheelOptions options_;
  BufferPool buffers_;
  Time now_ = 0;
  Time dispatched_at_ = 0;  // the kernel's time, which stands still while dispatching_
  Time list_span_ = 0;  // how far ahead a wake-up goes straight into a list; 0 unless dispatching_
  Process* followers_ = nullptr;
  bool may_follow_ = true;
  bool dispatching_ = false;
  bool stopped_ = false;
  std::uint64_t wake_ups_ = 0;
  std::uint32_t blocks_made_ = 0;

  // Wake-ups within kNearSpan of now sit in sorted lists, found through a bitmap. Later ones wait
  // in a heap.
  std::array<std::uint64_t, kSlots / 64> occupied_{};
  Time far_time_ = kNever;
  std::vector<Process*> far_;
  std::array<Process*, kSlots> slots_{};

  std::unique_ptr<Calendar> calendar_;  // takes the place of the lists once the blocks are many

  std::vector<Block*> blocks_;
  std::unique_ptr<KernelLink> link_;
};

/// A fresh SystemC kernel for as long as it lives, so that one program can elaborate and run many
/// simulations in turn. Make it before the wheel. A platform that owns sc_main needs none.
class Kernel {
 public:
  Kernel();
  ~Kernel();
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
};

}  // namespace rnicsim::sim
