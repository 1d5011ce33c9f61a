#include "testbench/analysis/historian.h"

#include <cstddef>
#include <utility>

#include "testbench/fabric/fabric.h"

namespace rnicsim::analysis {
namespace {

void keep_every_other(std::vector<std::uint64_t>& values) {
  for (std::size_t at = 0; at < values.size(); at += 2) values[at / 2] = values[at];
  values.resize((values.size() + 1) / 2);
}

}  // namespace

Historian::Historian(const testbench::System& system, const std::vector<NicParts>& nics,
                     sim::Time interval)
    : workload_(system.workload()), interval_(interval) {
  using Kind = Track::Kind;
  for (const auto& flow : system.workload().flows()) {
    for (const auto& [name, read] : flow->delivered()) add(name, Kind::kDeliveredBytes, read);
  }
  for (const NicParts& parts : nics) {
    add(parts.nic->name(), Kind::kPausedTime, [&parts] { return parts.paused_time(); });
    if (system.fabric() != nullptr) continue;
    add(parts.nic->name(), Kind::kMarks,
        [&parts] { return count_of(*parts.dcqcn, "np_ecn_marked_roce_packets"); });
  }
  if (system.fabric() == nullptr) return;
  for (const testbench::Switch& one : system.fabric()->switches()) {
    for (const testbench::SwitchPort& port : one.ports()) {
      add(port.name(), Kind::kQueuedBytes, [&port] { return port.queued_bytes(); });
      add(port.name(), Kind::kPausedTime, [&port] { return port.paused_time(); });
      add(port.name(), Kind::kMarks, [&port] { return port.counters().ecn_marked.value(); });
    }
  }
}

void Historian::add(std::string name, Track::Kind kind, std::function<std::uint64_t()> read) {
  history_.tracks.push_back({std::move(name), kind});
  readers_.push_back(std::move(read));
}

void Historian::record(sim::Time now) {
  history_.times.push_back(now);
  for (std::size_t track = 0; track < readers_.size(); ++track) {
    history_.tracks[track].values.push_back(readers_[track]());
  }
}

sim::Time Historian::sample(sim::Time now) {
  if (over_) return sim::kNever;
  if (history_.times.empty() || now >= history_.times.back() + interval_) {
    record(now);
    over_ = !workload_.flows().empty() && workload_.finished();
  }
  if (history_.times.size() > kMostSamples) {
    keep_every_other(history_.times);
    for (Track& track : history_.tracks) keep_every_other(track.values);
    interval_ *= 2;
  }
  return history_.times.back() + interval_;
}

History Historian::finish(sim::Time now) {
  if (!over_ && !history_.times.empty() && now > history_.times.back()) record(now);
  return std::move(history_);
}

}  // namespace rnicsim::analysis
