#include "testbench/analysis/flow_latency.h"

#include <cstddef>
#include <utility>

#include "testbench/workloads/request_source.h"

namespace rnicsim::analysis {

void add_journey(Breakdown& sums, const Journey& journey, Stage last) {
  if (sums.stages.empty()) sums.stages.assign(kStages.begin(), kStages.begin() + last + 1);
  ++sums.messages;
  sums.total += journey.ends[last] - journey.began;
  const Journey::Times ends = journey.settled(last);
  for (std::size_t stage = 0; stage <= last; ++stage) {
    sums.stages[stage].total += ends[stage] - (stage == 0 ? journey.began : ends[stage - 1]);
  }
}

FlowLatency::FlowLatency(const testbench::Flow& flow, Tracker& tracker)
    : flow_(flow),
      tracker_(tracker),
      ping_pong_(is_latency(flow.spec().test) && flow.spec().two_way() &&
                 !flow.spec().scheduled() && flow.spec().client != flow.spec().server),
      steady_(flow.spec().group ||
              (flow.spec().scheduled() && measures_steady_state(flow.spec()))) {}

void FlowLatency::posted(std::uint32_t host, std::uint32_t qpn, sim::Time began) {
  if (!ping_pong_ || !measuring()) return;
  if (ping_ && ping_->host != host) answer_ping(began);
  ping_ = Ping{host, qpn};
}

void FlowLatency::answer_ping(sim::Time time) {
  const Journey* under_way = tracker_.newest(ping_->host, ping_->qpn);
  Journey journey = under_way != nullptr ? *under_way : ping_->completed;
  if (!journey.has(kPost) || time < journey.began) return;
  journey.ends[kResponder] = time;
  add_journey(one_way_, journey, kResponder);
}

void FlowLatency::ended(const Journey& journey) {
  if (ping_ && ping_->host == journey.host) ping_->completed = journey;
  if (!journey.has(kPoll)) return;
  const sim::Time polled = journey.ends[kPoll];
  if (steady_) last_poll_ = polled;
  const bool timed =
      steady_ ? polled > warm_at_ && polled <= cooling_at_ : journey.began >= warm_at_;
  if (timed) add_journey(to_completion_, journey, kPoll);
}

void FlowLatency::end(const testbench::SizeResult* result, std::vector<Breakdown>& into) {
  if (ping_ && result != nullptr && ping_->host == flow_.spec().server) answer_ping(result->end);
  ping_.reset();
  warm_at_ = sim::kNever;
  one_way_.one_way = true;
  if (one_way_.messages != 0) {
    one_way_.stages.back() = {kDelivery.name, kDelivery.meaning, one_way_.stages.back().total};
  }
  for (Breakdown* sums : {&one_way_, &to_completion_}) {
    sums->flow = flow_.spec().name;
    sums->bytes = result != nullptr ? result->bytes : 0;
    if (sums->messages != 0) into.push_back(std::exchange(*sums, Breakdown()));
  }
}

}  // namespace rnicsim::analysis
