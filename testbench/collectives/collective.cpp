// The all-reduces and all-to-all: their inputs, the check of their results, and their timing.
#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "testbench/collectives/kinds.h"
#include "testbench/collectives/rank_worker.h"
#include "testbench/workloads/statistics.h"

namespace rnicsim::testbench {
namespace {

constexpr std::uint32_t kWordBytes = sizeof(std::uint32_t);
constexpr std::uint32_t kBufferInputs = 3;
constexpr std::uint32_t kMostChunks = 65536;

/// Every `stride`-th host, then those one further on, and so on.
std::vector<std::uint32_t> rank_order(const GroupSpec& group) {
  const std::size_t stride = group.stride.value_or(1);
  std::vector<std::uint32_t> order;
  for (std::size_t first = 0; first < stride; ++first) {
    for (std::size_t at = first; at < group.hosts.size(); at += stride) {
      order.push_back(group.hosts[at]);
    }
  }
  return order;
}

class Collective final : public Team {
 public:
  Collective(const FlowSpec& flow, const GroupSpec& group, const FlowContext& context)
      : Team(flow, context, 0),
        group_(group),
        order_(rank_order(group)),
        ranks_(static_cast<std::uint32_t>(order_.size())),
        warm_up_(sim::ceil_div<std::uint64_t>(
            std::uint64_t{flow.messages_per_qp()} * flow.warmup_percent, 100)),
        rounds_per_size_(warm_up_ + flow.messages_per_qp()),
        seed_(context.hosts[0]->random("inputs " + flow.name).next()) {
    const std::uint32_t most = words_in(std::ranges::max(flow.sizes));
    const std::unique_ptr<Algorithm> largest = algorithm_for(most);
    for (std::uint32_t rank = 0; rank < ranks_; ++rank) {
      add_member(order_[rank], "rank", std::uint64_t{kBufferInputs} * most * kWordBytes,
                 links_for(largest->ports(rank)));
      workers_.emplace_back(*this, rank, group.reduce_gbps);
    }
    between_rounds_.add_members(ranks_);
    for (const std::uint32_t size : flow.sizes) {
      tally.messages_expected += rounds_per_size_ * messages_of(*algorithm_for(words_in(size)));
    }
  }
  ~Collective() override { end_threads(); }

 private:
  [[nodiscard]] bool reduces() const { return group_.test != GroupTest::kAllToAll; }
  [[nodiscard]] std::uint32_t words_in(std::uint32_t bytes) const {
    const std::uint32_t words = bytes / kWordBytes;
    return reduces() ? words : words - words % ranks_;
  }
  [[nodiscard]] std::uint32_t words_of(std::uint64_t round) const {
    return words_in(spec().sizes[round / rounds_per_size_]);
  }
  [[nodiscard]] std::unique_ptr<Algorithm> algorithm_for(std::uint32_t words) const {
    return make_algorithm(group_.test, ranks_, words, group_.chunk_bytes / kWordBytes);
  }

  [[nodiscard]] std::uint64_t messages_of(const Algorithm& algorithm) const {
    std::uint64_t messages = 0;
    for (std::uint32_t rank = 0; rank < ranks_; ++rank) {
      for (const RankPort& port : algorithm.ports(rank)) messages += port.arrivals;
    }
    return messages;
  }

  [[nodiscard]] std::vector<PeerLink> links_for(const std::vector<RankPort>& ports) const {
    const FlowSpec& flow = spec();
    std::vector<PeerLink> links;
    links.reserve(ports.size());
    for (const RankPort& port : ports) {
      links.push_back({port.sends + port.arrivals != 0 ? port.peer : PeerLink::kNobody,
                       port.peer_port,
                       std::min(flow.tx_depth.value_or(128), sim::ceil_div(port.sends, flow.qps)),
                       std::min(flow.rx_depth, sim::ceil_div(port.arrivals, flow.qps))});
    }
    return links;
  }

  void prepare(std::uint32_t rank) override { workers_[rank].post_receives(); }

  void run(std::uint32_t rank) override {
    Thread& thread = member(rank).host.thread();
    const std::uint64_t rounds = rounds_per_size_ * spec().sizes.size();
    for (std::uint64_t round = 0; round < rounds; ++round) {
      fill(rank, round);
      between_rounds_.meet(thread, "the other hosts to finish an iteration", [&] {
        if (round != 0) end_round(round - 1);
        begin_round(round);
      });
      workers_[rank].run(*algorithm_);
      last_finish_ = thread.now();
      verify(rank, round);
      workers_[rank].post_receives();
    }
    between_rounds_.meet(thread, "the other hosts to finish", [&] { end_round(rounds - 1); });
  }

  /// A rank's input is input(key, 0), input(key, 1) and so on.
  [[nodiscard]] std::uint64_t key_of(std::uint32_t rank, std::uint64_t round) const {
    return sim::mix(sim::mix(seed_ + round) + rank);
  }
  static std::uint32_t input(std::uint64_t key, std::uint32_t at) {
    return static_cast<std::uint32_t>(sim::mix(key + at));
  }

  void fill(std::uint32_t rank, std::uint64_t round) {
    const std::uint64_t key = key_of(rank, round);
    const std::uint32_t words = words_of(round);
    std::uint32_t* data = workers_[rank].buffer();
    next_sums_.resize(words);
    for (std::uint32_t at = 0; at < words; ++at) next_sums_[at] += data[at] = input(key, at);
  }

  void verify(std::uint32_t rank, std::uint64_t round) {
    const std::uint32_t words = words_of(round);
    const std::uint32_t* result = workers_[rank].buffer() + (reduces() ? 0 : words);
    if (!reduces()) gather_segments(rank, round);
    const auto [wanted, found] = std::mismatch(expected_.begin(), expected_.end(), result);
    if (wanted != expected_.end()) {
      throw sim::CheckFailure(
          fmt::format("{}, iteration {}: word {} of the {} is {:#010x}, but should be {:#010x}",
                      member(rank).subject, round % rounds_per_size_, found - result,
                      reduces() ? "sum" : "result", *found, *wanted));
    }
    tally.bytes_verified += std::uint64_t{words} * kWordBytes;
  }

  void gather_segments(std::uint32_t rank, std::uint64_t round) {
    const std::uint32_t segment = words_of(round) / ranks_;
    for (std::uint32_t peer = 0; peer < ranks_; ++peer) {
      const std::uint64_t key = key_of(peer, round);
      for (std::uint32_t at = 0; at < segment; ++at) {
        expected_[peer * segment + at] = input(key, rank * segment + at);
      }
    }
  }

  void begin_round(std::uint64_t round) {
    expected_.swap(next_sums_);
    next_sums_.clear();
    if (round % rounds_per_size_ == 0) algorithm_ = algorithm_for(words_of(round));
    if (round % rounds_per_size_ == warm_up_) on_warm();
  }

  void end_round(std::uint64_t round) {
    const std::uint64_t iteration = round % rounds_per_size_;
    if (iteration < warm_up_) return;
    const sim::Cycle start = between_rounds_.opened_at();
    if (iteration == warm_up_) {
      times_ = {};
      first_start_ = start;
    }
    times_.add(last_finish_ - start);
    if (iteration + 1 == rounds_per_size_) publish(result_for(words_of(round) * kWordBytes));
  }

  /// Bus bandwidth is what each host's link must carry at the least, as nccl-tests defines it.
  [[nodiscard]] SizeResult result_for(std::uint32_t bytes) const {
    const LatencySummary us = times_.summary(1);
    const double gbps = 8e-3 * bytes / us.average;
    const double on_link = (reduces() ? 2.0 : 1.0) * (ranks_ - 1) / ranks_;
    return {.bytes = bytes,
            .messages = spec().messages_per_qp(),
            .gbps = gbps,
            .peak_gbps = 8e-3 * bytes / us.min,
            .mpps = 1 / us.average,
            .latency_us = us,
            .start = first_start_ * sim::kNanosecond,
            .end = last_finish_ * sim::kNanosecond,
            .figures = {{"time_us", "time[usec]", us.average},
                        {"algbw_gbps", "algbw[Gb/sec]", gbps},
                        {"busbw_gbps", "busbw[Gb/sec]", gbps * on_link}}};
  }

  const GroupSpec& group_;
  std::vector<std::uint32_t> order_;
  std::uint32_t ranks_;
  std::uint64_t warm_up_;
  std::uint64_t rounds_per_size_;
  std::uint64_t seed_;
  std::deque<RankWorker> workers_;
  Barrier between_rounds_{1};  // a common start, from which an iteration is timed
  std::unique_ptr<Algorithm> algorithm_;
  // The inputs are summed here as they are made, so the check owes nothing to the algorithm.
  std::vector<std::uint32_t> next_sums_;
  std::vector<std::uint32_t> expected_;
  sim::Cycle first_start_ = 0;
  sim::Cycle last_finish_ = 0;
  LatencyHistogram times_;
};

void set_defaults(FlowSpec& flow) {
  if (flow.sizes.empty()) flow.sizes = {1U << 20U};
  if (!flow.iterations) flow.iterations = 1;
}

void validate_size(std::uint32_t size, const GroupSpec& group) {
  const std::uint64_t hosts = group.hosts.size();
  require_range("the size", size, kWordBytes * (group.test == GroupTest::kAllToAll ? hosts : 1),
                1U << 30U);
  require(size % kWordBytes == 0, fmt::format("the size, {}, is not a multiple of 4", size));
  require(size / group.chunk_bytes <= kMostChunks,
          fmt::format("{} bytes are more than {} chunks", size, kMostChunks));
  require(hosts * size * kBufferInputs <= kMostGroupBytes,
          fmt::format("{} hosts with {} bytes each need more than 32 GiB", hosts, size));
}

void validate(const FlowSpec& flow, const GroupSpec& group) {
  require_range("the number of QPs", flow.qps, 1, 256);
  require_range("the chunk size", group.chunk_bytes, kWordBytes, 1U << 30U);
  require(group.chunk_bytes % kWordBytes == 0, "the chunk size is not a multiple of 4");
  require_range("the rate of reduction", group.reduce_gbps, 1, 1'000'000);
  for (const std::uint32_t size : flow.sizes) validate_size(size, group);
  FlowSpec common = without_group(flow);
  common.sizes.clear();
  common.validate();
}

std::unique_ptr<FlowRunner> start(const FlowSpec& flow, const GroupSpec& group,
                                  const FlowContext& context) {
  return std::make_unique<Collective>(flow, group, context);
}

}  // namespace

const Kind kCollective{set_defaults, validate, start};

}  // namespace rnicsim::testbench
