// Measurements in bounded memory. Times are in nanoseconds, and no result depends on the order of
// the calls that are made at one instant.
#pragma once

#include <cstdint>
#include <vector>

#include "model/sim/probe.h"
#include "testbench/workloads/flow_result.h"

namespace rnicsim::testbench {

/// Percentiles are by nearest rank: exact below 8,192 ns, and at most 0.025% low above.
/// The other figures are exact.
class LatencyHistogram {
 public:
  void add(std::uint64_t nanoseconds);
  void merge(const LatencyHistogram& other);
  /// Every figure is divided by `divisor`: 2 turns round trips into one-way times.
  [[nodiscard]] LatencySummary summary(unsigned divisor) const;

 private:
  [[nodiscard]] std::uint64_t percentile(std::uint64_t per_mille) const;

  std::vector<std::uint64_t> buckets_;
  std::uint64_t count_ = 0;
  std::uint64_t min_ = 0;
  std::uint64_t max_ = 0;
  __uint128_t sum_ = 0;
  __uint128_t sum_of_squares_ = 0;
};

/// Message rates, from the times at which a known number of messages are posted and complete.
class RateMeter {
 public:
  explicit RateMeter(std::uint64_t messages = 0);

  void posted(std::uint64_t now, std::uint32_t count) {
    posted_ += count;
    while (post_times_.size() * stride_ < posted_) post_times_.push_back(now);
  }
  void completed(std::uint64_t now, std::uint32_t count) {
    completed_ += count;
    while (completion_times_.size() < samples_ && mark(completion_times_.size()) <= completed_) {
      completion_times_.push_back(now);
    }
  }

  /// After a fault: `count` messages have completed, which may be fewer than it was told.
  void recount(std::uint64_t now, std::uint64_t count) {
    completed_ = count;
    while (!completion_times_.empty() && mark(completion_times_.size() - 1) > count) {
      completion_times_.pop_back();
    }
    completed(now, 0);
  }

  // Once every message has completed:
  [[nodiscard]] std::uint64_t messages() const { return messages_; }
  [[nodiscard]] std::uint64_t start() const { return post_times_.front(); }
  [[nodiscard]] std::uint64_t end() const { return completion_times_.back(); }
  [[nodiscard]] double average_per_ns() const;
  /// perftest's peak: the best rate from the post of message i to the completion of a later j,
  /// here for at most 256 evenly spaced values of each. That many messages did cross the wire in
  /// that time, so the peak cannot pass the wire's rate.
  [[nodiscard]] double peak_per_ns() const;

 private:
  /// The number of completions at which sample `index` is taken.
  [[nodiscard]] std::uint64_t mark(std::uint64_t index) const {
    return index + 1 == samples_ ? messages_ : (index + 1) * stride_;
  }

  std::uint64_t messages_;
  std::uint64_t stride_;
  std::uint64_t samples_;
  std::uint64_t posted_ = 0;
  std::uint64_t completed_ = 0;
  std::vector<std::uint64_t> post_times_;
  std::vector<std::uint64_t> completion_times_;
};

/// Which of a flow's requests are measured, and over what time.
///
/// In a `steady` window, they are those that complete after completion number `warm_up`, and before
/// a thread runs out of requests. That suits a run much longer than a request takes. Otherwise they
/// are those from post number `warm_up` on, from start to end, which never overstates a rate.
class MeasuredWindow {
 public:
  struct Probes {
    const sim::Probe<>* opens = nullptr;
    const sim::Probe<>* closes = nullptr;  ///< only if that is before the last completion
  };

  MeasuredWindow() = default;
  MeasuredWindow(std::uint64_t warm_up, bool steady, Probes probes)
      : left_(warm_up), steady_(steady), probes_(probes) {}

  void posted(std::uint64_t now) {
    if (!steady_ && start_ == sim::kNever && left_-- == 0) open(now);
  }
  /// True if it counts.
  bool completed(std::uint64_t posted_at, std::uint64_t now, std::uint32_t bytes);
  void thread_ran_dry(std::uint64_t now);

  /// All but the latency.
  [[nodiscard]] SizeResult result() const;

 private:
  void open(std::uint64_t now);

  std::uint64_t left_ = 0;
  bool steady_ = false;
  Probes probes_;
  std::uint64_t start_ = sim::kNever;
  std::uint64_t end_ = 0;
  std::uint64_t closed_at_ = sim::kNever;
  std::uint64_t messages_ = 0;
  std::uint64_t bytes_ = 0;
};

}  // namespace rnicsim::testbench
