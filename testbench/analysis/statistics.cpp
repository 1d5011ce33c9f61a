#include "testbench/analysis/statistics.h"

#include <algorithm>
#include <utility>

#include "testbench/analysis/bottleneck.h"

namespace rnicsim::analysis {

Statistics::Statistics(const testbench::System& system, const std::vector<NicParts>& nics,
                       Tracker& tracker)
    : wheel_(system.wheel()),
      loads_(system, nics),
      flows_of_host_(nics.size()),
      qps_(nics.size()),
      most_qps_(nics.size()) {
  for (const auto& flow : system.workload().flows()) watch(*flow, tracker);
  for (std::uint32_t host = 0; host < nics.size(); ++host) {
    for (ContextCache* cache : nics[host].caches) caches_.watch(*cache);
    nics[host].host->platform().on_post.listen(
        [this, host](std::uint32_t qpn, std::uint16_t, std::uint64_t ns) {
          FlowLatency* flow = flow_of(host, qpn);
          if (flow == nullptr || !flow->measuring()) return;
          open(ns * sim::kNanosecond);
          flow->posted(host, qpn, ns * sim::kNanosecond);
        });
  }
  tracker.on_end.listen([this](const Journey& journey) {
    if (FlowLatency* flow = flow_of(journey.host, journey.qpn)) flow->ended(journey);
  });
}

void Statistics::watch(testbench::Flow& flow, Tracker& tracker) {
  FlowLatency& latency = flows_.emplace_back(flow, tracker);
  const testbench::FlowSpec& spec = flow.spec();
  for (const testbench::FlowEnd& end : spec.ends()) flows_of_host_[end.host].push_back(&latency);
  flow.on_warm.listen([this, &latency, &spec] {
    latency.begin(wheel_.now());
    ++measuring_;
    for (const auto [host, qps] : spec.ends()) {
      most_qps_[host] = std::max(most_qps_[host], qps_[host] += qps);
    }
    // perftest's loops post their receives first, and measure from the first request.
    if (spec.scheduled()) open(wheel_.now());
  });
  flow.on_cooling.listen([this, &latency] { latency.cool(wheel_.now()); });
  flow.on_result.listen(
      [this, &latency](const testbench::SizeResult& result) { end(latency, &result); });
}

FlowLatency* Statistics::flow_of(std::uint32_t host, std::uint32_t qpn) {
  const auto [entry, added] = flow_of_qp_.try_emplace(std::uint64_t{host} << 32U | qpn, nullptr);
  if (!added) return entry->second;
  for (FlowLatency* flow : flows_of_host_[host]) {
    if (flow->flow().find_qp(host, qpn)) entry->second = flow;
  }
  return entry->second;
}

void Statistics::open(sim::Time start) {
  if (period_) return;
  period_ = Period{start, start};
  loads_.begin(start);
  caches_.set_measuring(true);
  wheel_.stop();  // so that sample() is asked
}

void Statistics::end(FlowLatency& flow, const testbench::SizeResult* result) {
  if (!flow.measuring()) return;
  open(wheel_.now());
  flow.end(result, period_->latency);
  // The loads go on counting while a flow drains, which a steady window leaves out.
  period_->end =
      std::max({period_->end, flow.last_poll(), result != nullptr ? result->end : wheel_.now()});
  for (const auto [host, qps] : flow.flow().spec().ends()) qps_[host] -= qps;
  if (--measuring_ != 0) return;

  period_->loads = loads_.loads(period_->end, most_qps_);
  period_->bottleneck = find_bottleneck(*period_);
  periods_.push_back(std::move(*period_));
  period_.reset();
  most_qps_ = qps_;
  caches_.set_measuring(false);
}

void Statistics::finish(Findings& into) {
  for (FlowLatency& flow : flows_) end(flow, nullptr);
  into.periods = std::move(periods_);
  into.caches = caches_.studies();
}

}  // namespace rnicsim::analysis
