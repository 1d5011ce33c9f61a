#include "testbench/workloads/workload.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "model/sim/error.h"
#include "testbench/workloads/connection.h"

namespace rnicsim::testbench {
namespace {

void check_host(const FlowSpec& spec, std::uint32_t index, const std::vector<Host*>& hosts,
                const std::vector<std::unique_ptr<Flow>>& others) {
  if (index >= hosts.size()) {
    throw sim::InputError(fmt::format("flow '{}' uses host {}, but there are only {} hosts",
                                      spec.name, index, hosts.size()));
  }
  const auto qps_here = [index](const FlowSpec& flow) {
    return (flow.client == index ? flow.qps : 0) + (flow.server == index ? flow.qps : 0);
  };
  std::uint64_t qps = qps_here(spec);
  for (const auto& other : others) qps += qps_here(other->spec());
  const std::uint32_t most = hosts[index]->params().driver.max_qps;
  if (qps > most) {
    throw sim::InputError(fmt::format("flow '{}' brings host {} to {} QPs, but host.max_qps is {}",
                                      spec.name, index, qps, most));
  }
}

}  // namespace

Flow::Flow(std::unique_ptr<Connection> connection) : connection_(std::move(connection)) {
  connection_->on_result = [this](const SizeResult& result) { on_result(result); };
  connection_->on_warm.listen([this] { on_warm(); });
  connection_->on_cooling.listen([this] { on_cooling(); });
}
Flow::~Flow() = default;

const FlowSpec& Flow::spec() const { return connection_->spec(); }
const std::vector<SizeResult>& Flow::results() const { return connection_->results(); }
Progress Flow::progress() const { return connection_->progress(); }
bool Flow::finished() const { return connection_->finished(); }

std::optional<std::uint32_t> Flow::find_qp(std::uint32_t host, std::uint32_t number) const {
  return connection_->find_qp(host, number);
}

Workload::Workload(std::vector<Host*> hosts)
    : hosts_(std::move(hosts)),
      connected_(std::make_unique<Barrier>(hosts_.at(0)->params().out_of_band_ns)) {}

Workload::~Workload() = default;

Flow& Workload::add(const FlowSpec& spec) {
  if (connected_->openings() != 0) throw std::logic_error("a flow was added after the start");
  spec.validate();
  check_host(spec, spec.client, hosts_, flows_);
  check_host(spec, spec.server, hosts_, flows_);
  Connection* earlier = nullptr;
  for (const auto& flow : flows_) {
    if (flow->spec().name == spec.after) earlier = flow->connection_.get();
  }
  if (!spec.after.empty() && earlier == nullptr) {
    throw sim::InputError(fmt::format(
        "flow '{}' comes after '{}', but no earlier flow has that name", spec.name, spec.after));
  }
  auto connection =
      std::make_unique<Connection>(spec, *hosts_[spec.client], *hosts_[spec.server], *connected_,
                                   spec.after.empty() ? nullptr : earlier, hazards_);
  connection->on_all_connected = [this] {
    const Host& host = *hosts_.front();
    on_connected(host.wheel().now() + host.params().out_of_band_ns * sim::kNanosecond);
  };
  connection->on_finished = [this] {
    if (finished()) on_finished();
  };
  return *flows_.emplace_back(std::make_unique<Flow>(std::move(connection)));
}

bool Workload::finished() const {
  return std::ranges::all_of(flows_, [](const auto& flow) { return flow->finished(); });
}

bool Workload::connecting() const { return !flows_.empty() && connected_->openings() == 0; }

Progress Workload::progress() const {
  Progress sum;
  for (const auto& flow : flows_) {
    const Progress one = flow->progress();
    sum.messages_done += one.messages_done;
    sum.messages_expected += one.messages_expected;
    sum.bytes_verified += one.bytes_verified;
    sum.activity += one.activity;
  }
  return sum;
}

bool Workload::waiting_to_start() const {
  return std::ranges::any_of(
      flows_, [](const auto& flow) { return flow->connection_->waiting_to_start(); });
}

}  // namespace rnicsim::testbench
