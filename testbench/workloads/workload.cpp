#include "testbench/workloads/workload.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "model/sim/error.h"
#include "testbench/workloads/connection.h"
#include "testbench/workloads/group.h"

namespace rnicsim::testbench {
namespace {

/// The QPs on each host once the flow has been added.
std::vector<std::uint64_t> with_qps_of(const FlowSpec& spec, std::vector<std::uint64_t> qps,
                                       const std::vector<Host*>& hosts) {
  for (const FlowEnd& end : spec.ends()) {
    if (end.host >= hosts.size()) {
      throw sim::InputError(fmt::format("flow '{}' uses host {}, but there are only {} hosts",
                                        spec.name, end.host, hosts.size()));
    }
    qps[end.host] += end.qps;
  }
  for (const FlowEnd& end : spec.ends()) {
    const std::uint32_t most = hosts[end.host]->params().driver.max_qps;
    if (qps[end.host] <= most) continue;
    throw sim::InputError(fmt::format("flow '{}' brings host {} to {} QPs, but host.max_qps is {}",
                                      spec.name, end.host, qps[end.host], most));
  }
  return qps;
}

}  // namespace

Flow::Flow(std::unique_ptr<FlowRunner> runner) : runner_(std::move(runner)) {
  runner_->on_result = [this](const SizeResult& result) { on_result(result); };
  runner_->on_warm.listen([this] { on_warm(); });
  runner_->on_cooling.listen([this] { on_cooling(); });
}
Flow::~Flow() = default;

const FlowSpec& Flow::spec() const { return runner_->spec(); }
const std::vector<SizeResult>& Flow::results() const { return runner_->results(); }
std::vector<PartResult> Flow::parts() const { return runner_->parts(); }
Progress Flow::progress() const { return runner_->progress(); }
std::vector<ByteGauge> Flow::delivered() const { return runner_->delivered(); }
bool Flow::finished() const { return runner_->finished(); }

std::optional<std::uint32_t> Flow::find_qp(std::uint32_t host, std::uint32_t number) const {
  return runner_->find_qp(host, number);
}

Workload::Workload(std::vector<Host*> hosts)
    : hosts_(std::move(hosts)),
      qps_(hosts_.size()),
      connected_(std::make_unique<Barrier>(hosts_.at(0)->params().out_of_band_ns)) {}

Workload::~Workload() = default;

Flow& Workload::add(const FlowSpec& spec) {
  if (connected_->openings() != 0) throw std::logic_error("a flow was added after the start");
  spec.validate();
  std::vector<std::uint64_t> qps = with_qps_of(spec, qps_, hosts_);
  FlowRunner* earlier = nullptr;
  for (const auto& flow : flows_) {
    if (flow->spec().name == spec.after) earlier = flow->runner_.get();
  }
  if (!spec.after.empty() && earlier == nullptr) {
    throw sim::InputError(fmt::format(
        "flow '{}' comes after '{}', but no earlier flow has that name", spec.name, spec.after));
  }
  const FlowContext context{hosts_, *connected_, spec.after.empty() ? *connected_ : earlier->done(),
                            hazards_};
  std::unique_ptr<FlowRunner> runner =
      spec.group ? spec.group->start(spec, context) : std::make_unique<Connection>(spec, context);
  qps_ = std::move(qps);
  runner->on_all_connected = [this] {
    const Host& host = *hosts_.front();
    on_connected(host.wheel().now() + host.params().out_of_band_ns * sim::kNanosecond);
  };
  runner->on_finished = [this] {
    if (finished()) on_finished();
  };
  return *flows_.emplace_back(std::make_unique<Flow>(std::move(runner)));
}

bool Workload::finished() const {
  return std::ranges::all_of(flows_, [](const auto& flow) { return flow->finished(); });
}

bool Workload::connecting() const { return !flows_.empty() && connected_->openings() == 0; }

Progress Workload::progress() const {
  Progress sum;
  for (const auto& flow : flows_) sum += flow->progress();
  return sum;
}

bool Workload::waiting_to_start() const {
  return std::ranges::any_of(flows_,
                             [](const auto& flow) { return flow->runner_->waiting_to_start(); });
}

}  // namespace rnicsim::testbench
