#include "testbench/collectives/group_spec.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "testbench/collectives/kinds.h"
#include "testbench/workloads/group.h"

namespace rnicsim::testbench {
namespace {

constexpr std::uint64_t kMostQps = 1U << 21U;

const Kind& kind_of(GroupTest test) {
  if (test == GroupTest::kIncast || test == GroupTest::kPermutation) return kPairs;
  return test == GroupTest::kNvmeOf ? kStorage : kCollective;
}

bool has_targets(GroupTest test) {
  return test == GroupTest::kIncast || test == GroupTest::kNvmeOf;
}

std::string count_of(const std::vector<std::uint32_t>& hosts) {
  return hosts.size() == 1 ? fmt::format("host{}", hosts[0])
                           : fmt::format("{} hosts", hosts.size());
}

class ManyHosts final : public Group {
 public:
  explicit ManyHosts(GroupSpec group) : group_(std::move(group)), kind_(kind_of(group_.test)) {}

  [[nodiscard]] const std::string& test() const override {
    return group_test_names().at(static_cast<std::size_t>(group_.test));
  }

  [[nodiscard]] std::string describe() const override {
    if (!has_targets(group_.test)) return count_of(group_.hosts);
    return fmt::format("{} -> {}", count_of(group_.hosts), count_of(group_.targets));
  }

  [[nodiscard]] std::vector<FlowEnd> ends(const FlowSpec& flow) const override {
    std::vector<FlowEnd> all;
    all.reserve(group_.hosts.size() + group_.targets.size());
    for (const std::uint32_t host : group_.hosts) all.push_back({host, peers() * flow.qps});
    for (const std::uint32_t host : group_.targets) {
      all.push_back({host, static_cast<std::uint32_t>(group_.hosts.size()) * flow.qps});
    }
    return all;
  }

  void validate(const FlowSpec& flow) const override {
    check_hosts();
    require(std::uint64_t{peers()} * flow.qps * group_.hosts.size() <= kMostQps,
            fmt::format("the hosts would have more than {} QPs in all", kMostQps));
    kind_.validate(flow, group_);
  }

  [[nodiscard]] std::unique_ptr<FlowRunner> start(const FlowSpec& flow,
                                                  const FlowContext& context) const override {
    return kind_.start(flow, group_, context);
  }

 private:
  /// The most that one of `hosts` has.
  [[nodiscard]] std::uint32_t peers() const {
    if (has_targets(group_.test)) return static_cast<std::uint32_t>(group_.targets.size());
    if (group_.test == GroupTest::kTreeAllReduce) return 4;
    if (group_.test != GroupTest::kAllToAll) return 2;
    return static_cast<std::uint32_t>(group_.hosts.size() - 1);
  }

  void check_hosts() const {
    if (has_targets(group_.test)) {
      require(!group_.hosts.empty() && !group_.targets.empty(),
              test() + " needs a target, and another host");
      require(group_.targets.size() > 1 || std::ranges::count(group_.hosts, group_.targets[0]) == 0,
              fmt::format("host{} has no target but itself", group_.targets[0]));
      return;
    }
    require(group_.targets.empty(), test() + " has no targets");
    require(group_.hosts.size() >= 2, test() + " needs at least two hosts");
    require_range("the stride", group_.stride.value_or(1), 1, group_.hosts.size() - 1);
  }

  GroupSpec group_;
  const Kind& kind_;
};

}  // namespace

const std::vector<std::string>& group_test_names() {
  static const std::vector<std::string> names{"incast",         "permutation", "ring_allreduce",
                                              "tree_allreduce", "all_to_all",  "nvme_of"};
  return names;
}

FlowSpec with_group(FlowSpec flow, GroupSpec group) {
  kind_of(group.test).set_defaults(flow);
  const std::vector<std::uint32_t>& others = group.targets.empty() ? group.hosts : group.targets;
  if (!group.hosts.empty()) flow.client = group.hosts.front();
  const auto other =
      std::ranges::find_if(others, [&flow](std::uint32_t host) { return host != flow.client; });
  if (other != others.end()) flow.server = *other;
  flow.group = std::make_shared<ManyHosts>(std::move(group));
  return flow;
}

}  // namespace rnicsim::testbench
