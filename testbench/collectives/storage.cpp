#include "testbench/collectives/storage.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <deque>
#include <utility>

#include "testbench/collectives/kinds.h"
#include "testbench/workloads/statistics.h"

namespace rnicsim::testbench {
namespace {

constexpr std::uint32_t kFewestBlocks = 256;
constexpr std::uint64_t kMostCommands = 1U << 18U;

/// Of the reads, or of the writes.
struct IoTimes {
  std::uint64_t count = 0;
  LatencyHistogram latency;
};

/// The initiators are the first members.
class Storage final : public Team {
 public:
  Storage(const FlowSpec& flow, const GroupSpec& group, const FlowContext& context)
      : Team(flow, context, CommandCapsule::kBytes),
        group_(group),
        layout_(flow),
        ledger_(context.hosts[0]->random("contents " + flow.name).next()),
        clock_(*context.hosts[0]) {
    const std::uint64_t warm_up =
        std::uint64_t{flow.messages_per_qp()} * flow.warmup_percent / 100 * group.hosts.size();
    tally.messages_expected = warm_up + flow.messages_per_qp() * group.hosts.size();
    window_ = MeasuredWindow(warm_up, false, {&on_warm});
    for (std::uint32_t number = 0; number < group.hosts.size(); ++number) add_initiator(number);
    for (std::uint32_t number = 0; number < group.targets.size(); ++number) add_target(number);
  }
  ~Storage() override { end_threads(); }

  [[nodiscard]] std::vector<PartResult> parts() const override {
    std::vector<PartResult> all;
    for (const bool write : {false, true}) {
      const IoTimes& times = times_[write ? 1 : 0];
      if (results().empty() || times.count == 0) continue;
      SizeResult result = window_.result();
      result.messages = times.count;
      result.latency_us = times.latency.summary(1);
      set_rates(result, times.count * layout_.block_bytes);
      all.push_back({spec().name + (write ? ".writes" : ".reads"), std::move(result)});
    }
    return all;
  }

 private:
  /// From `host` to each of `peers` but itself, which are the members from `first` on.
  [[nodiscard]] std::vector<PeerLink> links(std::uint32_t host, std::uint32_t number,
                                            const std::vector<std::uint32_t>& peers,
                                            std::uint32_t first, std::uint32_t send_depth) const {
    std::vector<PeerLink> all(peers.size());
    for (std::uint32_t peer = 0; peer < peers.size(); ++peer) {
      if (peers[peer] != host) all[peer] = {first + peer, number, send_depth, layout_.depth};
    }
    return all;
  }

  void add_initiator(std::uint32_t number) {
    const std::uint32_t host = group_.hosts[number];
    const auto first = static_cast<std::uint32_t>(group_.hosts.size());
    add_member(host, "initiator", layout_.data(group_.targets.size(), layout_.depth),
               links(host, number, group_.targets, first, layout_.depth));
    Initiator& initiator = initiators_.emplace_back(*this, number, group_.read_percent, ledger_);
    initiator.on_post = [this] { window_.posted(clock_.now()); };
    initiator.on_finish = [this](const FinishedIo& io) { measure(io); };
  }

  void add_target(std::uint32_t number) {
    const std::uint32_t host = group_.targets[number];
    const auto initiators = static_cast<std::uint32_t>(group_.hosts.size());
    add_member(host, "target", layout_.data(initiators, initiators * layout_.depth),
               links(host, number, group_.hosts, 0, 2 * layout_.depth));
    targets_.emplace_back(*this, initiators + number, number, group_.drive, ledger_);
  }

  void prepare(std::uint32_t index) override { layout_.post_receives(*this, member(index)); }

  void run(std::uint32_t index) override {
    if (index < initiators_.size()) return initiators_[index].run();
    targets_[index - initiators_.size()].run();
  }

  void measure(const FinishedIo& io) {
    ++tally.messages_done;
    bytes_delivered += layout_.block_bytes;
    const sim::Cycle now = clock_.now();
    if (!window_.completed(io.posted, now, layout_.block_bytes)) return;
    IoTimes& times = times_[io.write ? 1 : 0];
    ++times.count;
    times.latency.add(now - io.start);
    if ((now - io.start) * sim::kNanosecond <= group_.budget) ++within_budget_;
  }

  void conclude() override {
    SizeResult result = window_.result();
    LatencyHistogram latency = times_[0].latency;
    latency.merge(times_[1].latency);
    result.latency_us = latency.summary(1);
    const double share = static_cast<double>(within_budget_) / static_cast<double>(result.messages);
    result.figures = {
        bandwidth_figure(result.gbps),
        {"kiops", "Rate[kIOPS]", 1000 * result.mpps},
        {"budget_us", "Budget[usec]", static_cast<double>(group_.budget) / sim::kMicrosecond},
        {"within_budget_pct", "Within budget[%]", 100 * share}};
    publish(std::move(result));
  }

  const GroupSpec& group_;
  StorageLayout layout_;
  Ledger ledger_;
  const Host& clock_;
  std::deque<Initiator> initiators_;
  std::deque<Target> targets_;
  MeasuredWindow window_;
  std::array<IoTimes, 2> times_;
  std::uint64_t within_budget_ = 0;
};

void set_defaults(FlowSpec& flow) {
  if (flow.sizes.empty()) flow.sizes = {4096};
  if (!flow.iterations) flow.iterations = 1000;
  if (!flow.traffic.outstanding) flow.traffic.outstanding = 32;
  if (!flow.traffic.service_time) flow.traffic.service_time = 500 * sim::kNanosecond;
}

void validate_drive(const DriveSpec& drive) {
  require_range("the number of channels", drive.channels, 1, 4096);
  require_range("the drive's queue depth", drive.queue_depth, 1, 65536);
  require_range("the drive's rate", drive.gbps, 1, 100'000);
  require(std::max(drive.read_time, drive.write_time) <= 10 * sim::kMillisecond,
          "the drive takes more than 10 ms for a page");
}

void validate(const FlowSpec& flow, const GroupSpec& group) {
  require(flow.sizes.size() == 1, "nvme_of runs one size");
  require_range("the size", flow.sizes[0], kSectorBytes, 1U << 23U);
  require(flow.sizes[0] % kSectorBytes == 0,
          fmt::format("the size, {}, is not a multiple of {}", flow.sizes[0], kSectorBytes));
  require_range("the number of outstanding commands", flow.window(), 1, 4096);
  require_range("the share of reads in percent", group.read_percent, 0, 100);
  require(flow.traffic.service_time.value_or(0) <= 10 * sim::kMillisecond,
          "the service time is above 10 ms");
  validate_drive(group.drive);
  FlowSpec common = without_group(flow);
  common.traffic.service_time.reset();
  common.validate();

  const StorageLayout layout(flow);
  const std::uint64_t peers = std::max(group.hosts.size(), group.targets.size());
  require(peers * layout.qps * layout.depth <= kMostCommands,
          fmt::format("a host would have room for more than {} commands", kMostCommands));
  const std::uint64_t blocks =
      std::min<std::uint64_t>(group.targets.size() * layout.blocks, flow.messages_per_qp()) +
      (group.targets.size() + 1) * layout.depth;
  require(group.hosts.size() * blocks * layout.block_bytes <= kMostGroupBytes / 4,
          "the buffers and the volumes need more than 8 GiB");
}

std::unique_ptr<FlowRunner> start(const FlowSpec& flow, const GroupSpec& group,
                                  const FlowContext& context) {
  return std::make_unique<Storage>(flow, group, context);
}

}  // namespace

const Kind kStorage{set_defaults, validate, start};

StorageLayout::StorageLayout(const FlowSpec& flow)
    : qps(flow.qps),
      depth(flow.window()),
      block_bytes(flow.sizes[0]),
      blocks(std::max(kFewestBlocks, 4 * depth)) {}

std::uint64_t StorageLayout::data(std::size_t links, std::uint64_t slot) const {
  const std::uint64_t capsules = capsule(static_cast<std::uint32_t>(links * qps), 0);
  return sim::ceil_div<std::uint64_t>(capsules, Drive::kPageBytes) * Drive::kPageBytes +
         slot * block_bytes;
}

void StorageLayout::post_receive(Team& team, Member& self, std::uint32_t lane,
                                 std::uint32_t place) const {
  const Sge entry = self.entry(capsule(lane, place), CommandCapsule::kBytes);
  const ReceiveRequest request{work_id(lane, place), {&entry, 1}};
  team.post(self, lane, std::span<const ReceiveRequest>(&request, 1));
}

void StorageLayout::post_receives(Team& team, Member& self) const {
  for (std::uint32_t lane = 0; lane < self.links.size() * qps; ++lane) {
    for (std::uint32_t place = 0; place < self.links[lane / qps].receive_depth; ++place) {
      post_receive(team, self, lane, place);
    }
    ++team.tally.activity;
  }
}

}  // namespace rnicsim::testbench
