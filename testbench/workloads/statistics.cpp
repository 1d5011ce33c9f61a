#include "testbench/workloads/statistics.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace rnicsim::testbench {
namespace {

constexpr unsigned kExactBits = 13;
constexpr std::uint64_t kBucketsPerOctave = 1U << (kExactBits - 1);
constexpr std::uint64_t kRateSamples = 256;

std::size_t bucket_of(std::uint64_t value) {
  const auto shift = static_cast<unsigned>(std::bit_width(value >> kExactBits));
  return shift * kBucketsPerOctave + (value >> shift);
}

std::uint64_t least_in(std::size_t bucket) {
  const std::uint64_t shift = std::max<std::uint64_t>(bucket / kBucketsPerOctave, 1) - 1;
  return (bucket - shift * kBucketsPerOctave) << shift;
}

double rate(std::uint64_t messages, std::uint64_t from, std::uint64_t to) {
  return to > from ? static_cast<double>(messages) / static_cast<double>(to - from) : 0;
}

}  // namespace

void LatencyHistogram::add(std::uint64_t nanoseconds) {
  const std::size_t bucket = bucket_of(nanoseconds);
  if (bucket >= buckets_.size()) buckets_.resize(bucket + 1);
  ++buckets_[bucket];
  min_ = count_++ == 0 ? nanoseconds : std::min(min_, nanoseconds);
  max_ = std::max(max_, nanoseconds);
  sum_ += nanoseconds;
  sum_of_squares_ += __uint128_t{nanoseconds} * nanoseconds;
}

void LatencyHistogram::merge(const LatencyHistogram& other) {
  if (other.count_ == 0) return;
  buckets_.resize(std::max(buckets_.size(), other.buckets_.size()));
  for (std::size_t at = 0; at < other.buckets_.size(); ++at) buckets_[at] += other.buckets_[at];
  min_ = count_ == 0 ? other.min_ : std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
  count_ += other.count_;
  sum_ += other.sum_;
  sum_of_squares_ += other.sum_of_squares_;
}

std::uint64_t LatencyHistogram::percentile(std::uint64_t per_mille) const {
  const std::uint64_t rank = sim::ceil_div<std::uint64_t>(count_ * per_mille, 1000);
  if (rank == count_) return max_;
  std::size_t bucket = 0;
  for (std::uint64_t seen = buckets_[0]; seen < rank; seen += buckets_[bucket]) ++bucket;
  return std::max(least_in(bucket), min_);
}

LatencySummary LatencyHistogram::summary(unsigned divisor) const {
  if (count_ == 0) return {};
  const auto count = static_cast<double>(count_);
  const double unit = 1000.0 * divisor;
  const auto in_us = [unit](auto nanoseconds) { return static_cast<double>(nanoseconds) / unit; };
  const __uint128_t spread = sum_of_squares_ * count_ - sum_ * sum_;
  return {.min = in_us(min_),
          .p50 = in_us(percentile(500)),
          .p99 = in_us(percentile(990)),
          .p999 = in_us(percentile(999)),
          .max = in_us(max_),
          .average = in_us(static_cast<double>(sum_) / count),
          .stdev = in_us(std::sqrt(static_cast<double>(spread)) / count)};
}

RateMeter::RateMeter(std::uint64_t messages)
    : messages_(messages),
      stride_(std::max<std::uint64_t>(sim::ceil_div(messages, kRateSamples), 1)),
      samples_(sim::ceil_div(messages, stride_)) {}

double RateMeter::average_per_ns() const { return rate(messages_, start(), end()); }

double RateMeter::peak_per_ns() const {
  double peak = 0;
  for (std::size_t first = 0; first < samples_; ++first) {
    for (std::size_t last = first; last < samples_; ++last) {
      const std::uint64_t count = mark(last) - first * stride_;
      peak = std::max(peak, rate(count, post_times_[first], completion_times_[last]));
    }
  }
  return peak;
}

void MeasuredWindow::open(std::uint64_t now) {
  start_ = end_ = now;
  if (probes_.opens != nullptr) (*probes_.opens)();
}

bool MeasuredWindow::completed(std::uint64_t posted_at, std::uint64_t now, std::uint32_t bytes) {
  if (steady_ && start_ == sim::kNever && --left_ == 0) open(now);
  if (steady_ ? now <= start_ || now > closed_at_ : posted_at < start_) return false;
  ++messages_;
  bytes_ += bytes;
  end_ = now;
  return true;
}

void MeasuredWindow::thread_ran_dry(std::uint64_t now) {
  if (!steady_ || now <= start_ || closed_at_ != sim::kNever) return;
  closed_at_ = end_ = now;
  if (probes_.closes != nullptr) (*probes_.closes)();
}

SizeResult MeasuredWindow::result() const {
  const double gbps = 8 * rate(bytes_, start_, end_);
  return {.bytes = static_cast<std::uint32_t>((bytes_ + messages_ / 2) /
                                              std::max<std::uint64_t>(messages_, 1)),
          .messages = messages_,
          .gbps = gbps,
          .peak_gbps = gbps,
          .mpps = 1000 * rate(messages_, start_, end_),
          .start = start_ * sim::kNanosecond,
          .end = end_ * sim::kNanosecond};
}

}  // namespace rnicsim::testbench
