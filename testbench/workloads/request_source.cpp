#include "testbench/workloads/request_source.h"

#include <algorithm>
#include <cmath>

namespace rnicsim::testbench {
namespace {

/// In (0, 1].
double fraction(sim::Random& random) {
  return static_cast<double>((random.next() >> 11U) + 1) * 0x1p-53;
}

}  // namespace

bool measures_steady_state(const FlowSpec& spec) {
  constexpr std::uint64_t kSteadyWindows = 8;
  const std::uint64_t warm_up = spec.scheduled_warm_up();
  return !spec.traffic.trace && warm_up != 0 &&
         spec.scheduled_messages() - warm_up >= kSteadyWindows * spec.window();
}

std::uint64_t share_of_thread(std::uint64_t total, std::uint32_t qps, std::uint32_t thread,
                              std::uint32_t threads) {
  const auto of_first = [&](std::uint32_t count) {
    const std::uint64_t their_qps = qps / threads * count + std::min(qps % threads, count);
    return total * their_qps / qps;
  };
  return of_first(thread + 1) - of_first(thread);
}

RequestSource::RequestSource(const FlowSpec& spec, std::uint32_t thread, std::uint32_t threads,
                             sim::Random random)
    : traffic_(spec.traffic),
      pattern_(traffic_.pattern.value_or(QpPattern())),
      operation_(operation_of(spec.test)),
      thread_(thread),
      threads_(threads),
      qps_(static_cast<std::uint32_t>(share_of_thread(spec.qps, spec.qps, thread, threads))),
      random_(random),
      sizes_(traffic_.size_mix) {
  if (traffic_.trace) return;
  count_ = share_of_thread(spec.scheduled_messages(), spec.qps, thread, threads);
  for (const SizeShare& share : sizes_) size_weights_ += share.weight;
  if (sizes_.empty()) sizes_ = {{spec.message_sizes().front(), spec.message_sizes().front()}};
  if (pattern_.kind == QpPattern::Kind::kZipf) {
    double sum = 0;
    for (std::uint32_t rank = 1; rank <= qps_; ++rank) {
      zipf_sums_.push_back(sum += std::pow(rank, -pattern_.zipf_exponent));
    }
  }
  if (traffic_.rate) {
    const double gap_of_flow = 1e9 / static_cast<double>(*traffic_.rate);
    mean_gap_ns_ = gap_of_flow * spec.qps / qps_;
    due_ns_ = gap_of_flow * thread;
  }
}

bool RequestSource::next(WorkRequest& request) {
  if (traffic_.trace) return next_of_trace(request);
  if (issued_ == count_) return false;
  request = {next_arrival(), choose_qp() * threads_ + thread_, choose_size(), operation_};
  ++issued_;
  return true;
}

bool RequestSource::next_of_trace(WorkRequest& request) {
  const std::vector<WorkRequest>& all = traffic_.trace->requests;
  while (issued_ < all.size()) {
    request = all[issued_++];
    if (request.qp % threads_ == thread_) return true;
  }
  return false;
}

std::uint32_t RequestSource::choose_qp() {
  switch (pattern_.kind) {
    case QpPattern::Kind::kRoundRobin:
      break;
    case QpPattern::Kind::kUniform:
      return random_.below(qps_);
    case QpPattern::Kind::kZipf:
      return static_cast<std::uint32_t>(
          std::ranges::lower_bound(zipf_sums_, fraction(random_) * zipf_sums_.back()) -
          zipf_sums_.begin());
    case QpPattern::Kind::kBursty:
      if (issued_ % pattern_.burst == 0) burst_qp_ = random_.below(qps_);
      return burst_qp_;
  }
  return static_cast<std::uint32_t>(issued_ % qps_);
}

std::uint32_t RequestSource::choose_size() {
  if (size_weights_ == 0) return sizes_.front().least;
  const SizeShare* share = sizes_.data();
  for (std::uint32_t draw = random_.below(size_weights_); draw >= share->weight; ++share) {
    draw -= share->weight;
  }
  return share->least + random_.below(share->most - share->least + 1);
}

std::uint64_t RequestSource::next_arrival() {
  if (!traffic_.rate) return 0;
  const auto due = static_cast<std::uint64_t>(due_ns_);
  due_ns_ +=
      mean_gap_ns_ * (traffic_.even_arrivals.value_or(false) ? 1 : -std::log(fraction(random_)));
  return due;
}

}  // namespace rnicsim::testbench
