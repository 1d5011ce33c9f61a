// Incast and permutation: an ordinary flow for each pair of hosts, and one result for them all.
#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "testbench/collectives/kinds.h"
#include "testbench/workloads/connection.h"
#include "testbench/workloads/request_source.h"

namespace rnicsim::testbench {
namespace {

constexpr std::uint64_t kMostPairs = 16384;

/// The way that the data goes.
struct Way {
  std::uint32_t from = 0;
  std::uint32_t to = 0;
};

std::vector<Way> ways_of(const GroupSpec& group, sim::Random random) {
  std::vector<Way> ways;
  if (group.test == GroupTest::kIncast) {
    for (const std::uint32_t host : group.hosts) {
      for (const std::uint32_t target : group.targets) {
        if (host != target) ways.push_back({host, target});
      }
    }
    return ways;
  }
  std::vector<std::uint32_t> partners = group.hosts;
  if (group.stride) {
    std::rotate(partners.begin(), partners.begin() + *group.stride, partners.end());
  } else {
    // Sattolo's shuffle, which leaves no host in its place.
    for (auto last = static_cast<std::uint32_t>(partners.size() - 1); last != 0; --last) {
      std::swap(partners[last], partners[random.below(last)]);
    }
  }
  for (std::size_t at = 0; at < partners.size(); ++at) {
    ways.push_back({group.hosts[at], partners[at]});
  }
  return ways;
}

double jain_index(const std::vector<double>& shares) {
  double sum = 0;
  double squares = 0;
  for (const double share : shares) {
    sum += share;
    squares += share * share;
  }
  return squares == 0 ? 1 : sum * sum / (squares * static_cast<double>(shares.size()));
}

class Pairs final : public FlowRunner {
 public:
  Pairs(const FlowSpec& flow, const GroupSpec& group, const FlowContext& context)
      : spec_(flow),
        clock_(*context.hosts[flow.client]),
        steady_(measures_steady_state(without_group(flow))) {
    for (const Way way : ways_of(group, clock_.random("pairs " + flow.name))) add(way, context);
    done_.add_members(static_cast<std::uint32_t>(pairs_.size()));
  }

  [[nodiscard]] const FlowSpec& spec() const override { return spec_; }
  [[nodiscard]] const std::vector<SizeResult>& results() const override { return results_; }
  [[nodiscard]] bool finished() const override { return finished_ == pairs_.size(); }
  [[nodiscard]] bool waiting_to_start() const override { return pairs_[0]->waiting_to_start(); }
  Barrier& done() override { return done_; }

  [[nodiscard]] std::vector<PartResult> parts() const override {
    std::vector<PartResult> all;
    if (results_.empty()) return all;
    all.reserve(pairs_.size());
    for (const auto& pair : pairs_) all.push_back({pair->spec().name, pair->results()[0]});
    return all;
  }

  [[nodiscard]] Progress progress() const override {
    Progress sum;
    for (const auto& pair : pairs_) sum += pair->progress();
    return sum;
  }

  [[nodiscard]] std::vector<ByteGauge> delivered() const override {
    std::vector<ByteGauge> all;
    all.reserve(pairs_.size());
    for (const auto& pair : pairs_) all.push_back(pair->delivered()[0]);
    return all;
  }

  [[nodiscard]] std::optional<std::uint32_t> find_qp(std::uint32_t host,
                                                     std::uint32_t number) const override {
    const auto [first, end] = on_host_.equal_range(host);
    for (auto one = first; one != end; ++one) {
      if (const auto place = one->second->find_qp(host, number)) return place;
    }
    return std::nullopt;
  }

 private:
  /// How far each pair has come.
  struct Moment {
    sim::Cycle at = 0;
    std::vector<std::uint64_t> bytes;
  };

  void add(Way way, const FlowContext& context) {
    FlowSpec one = without_group(spec_);
    one.name = fmt::format("{}.{}-{}", spec_.name, way.from, way.to);
    one.client = fetches(one.test) ? way.to : way.from;
    one.server = fetches(one.test) ? way.from : way.to;
    Connection& pair = *pairs_.emplace_back(std::make_unique<Connection>(std::move(one), context));
    for (const std::uint32_t host : {way.from, way.to}) on_host_.emplace(host, &pair);
    pair.on_all_connected = [this] { on_all_connected(); };
    pair.on_warm.listen([this] { warmed(); });
    pair.on_cooling.listen([this] { cooled(); });
    pair.on_result = [this](const SizeResult&) {
      if (++measured_ == pairs_.size()) on_result(results_.emplace_back(total()));
    };
    pair.on_finished = [this] {
      done_.arrive(clock_.now());
      if (++finished_ == pairs_.size()) on_finished();
    };
  }

  [[nodiscard]] Moment present() const {
    Moment moment{clock_.now()};
    for (const auto& pair : pairs_) moment.bytes.push_back(pair->progress().bytes_verified);
    return moment;
  }

  void warmed() {
    if (++warm_ != (steady_ ? pairs_.size() : 1)) return;
    all_warm_ = present();
    on_warm();
  }

  void cooled() {
    if (!first_cool_.bytes.empty()) return;
    first_cool_ = present();
    if (warm_ == pairs_.size()) on_cooling();
  }

  /// Over the time in which every pair was in its steady state, if there was such a time.
  [[nodiscard]] SizeResult total() const {
    const bool steady = first_cool_.at > all_warm_.at;
    SizeResult all{.start = sim::kNever};
    LatencyHistogram latency;
    std::vector<double> shares;
    std::uint64_t bytes = 0;
    std::uint64_t steady_bytes = 0;
    for (std::size_t at = 0; at < pairs_.size(); ++at) {
      const SizeResult& one = pairs_[at]->results()[0];
      latency.merge(pairs_[at]->latency());
      all.messages += one.messages;
      all.start = std::min(all.start, one.start);
      all.end = std::max(all.end, one.end);
      bytes += one.messages * one.bytes;
      const std::uint64_t gain = steady ? first_cool_.bytes[at] - all_warm_.bytes[at] : 0;
      steady_bytes += gain;
      shares.push_back(steady ? static_cast<double>(gain) : one.gbps);
    }
    all.bytes = static_cast<std::uint32_t>(bytes / std::max<std::uint64_t>(all.messages, 1));
    if (steady && all.bytes != 0) {
      bytes = steady_bytes;
      all.messages = bytes / all.bytes;
      all.start = all_warm_.at * sim::kNanosecond;
      all.end = first_cool_.at * sim::kNanosecond;
    }
    set_rates(all, bytes);
    all.latency_us = latency.summary(1);
    all.figures = {bandwidth_figure(all.gbps), {"fairness", "Jain's index", jain_index(shares)}};
    return all;
  }

  FlowSpec spec_;
  const Host& clock_;
  bool steady_;
  Barrier done_{1};  // each pair has already waited for its own
  std::vector<std::unique_ptr<Connection>> pairs_;
  std::unordered_multimap<std::uint32_t, const Connection*> on_host_;
  std::size_t warm_ = 0;
  std::size_t measured_ = 0;
  std::size_t finished_ = 0;
  Moment all_warm_;
  Moment first_cool_;
  std::vector<SizeResult> results_;
};

// With a window, the pairs run on from their warm-up without a break.
void set_defaults(FlowSpec& flow) {
  TrafficSpec& traffic = flow.traffic;
  if (!traffic.outstanding) {
    traffic.outstanding = traffic.open_loop() ? flow.window() : std::max(8U, flow.qps);
  }
  if (!flow.iterations && !traffic.messages) flow.iterations = 100;
}

void validate(const FlowSpec& flow, const GroupSpec& group) {
  require(group.hosts.size() * group.targets.size() <= kMostPairs,
          fmt::format("there are more than {} pairs of a sender and a target", kMostPairs));
  without_group(flow).validate();
}

std::unique_ptr<FlowRunner> start(const FlowSpec& flow, const GroupSpec& group,
                                  const FlowContext& context) {
  return std::make_unique<Pairs>(flow, group, context);
}

}  // namespace

const Kind kPairs{set_defaults, validate, start};

}  // namespace rnicsim::testbench
