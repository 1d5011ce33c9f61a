#include "testbench/analysis/historian.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>

#include "testbench/fabric/fabric.h"

namespace rnicsim::analysis {
namespace {

constexpr sim::Time kIdleLooks = 1024;  // for each time that the idleness has lasted so far

void keep_every_other(std::vector<std::uint64_t>& values) {
  for (std::size_t at = 0; at < values.size(); at += 2) values[at / 2] = values[at];
  values.resize((values.size() + 1) / 2);
}

/// What a NIC has sent, resends included.
std::function<std::uint64_t()> payload_of(const NicParts& parts) {
  const auto bytes = std::make_shared<std::uint64_t>();
  parts.streams->builder_headers.on_write.listen(
      [bytes](sim::Cycle, const protocol::PacketHeaders& headers) {
        *bytes += headers.payload_length;
      });
  return [bytes] { return *bytes; };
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
    if (workload_.flows().empty()) {
      add(parts.host->name(), Kind::kDeliveredBytes, payload_of(parts));
    }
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

bool Historian::is_idle() const {
  if (!workload_.flows().empty() || history_.times.empty()) return false;
  for (std::size_t track = 0; track < readers_.size(); ++track) {
    if (readers_[track]() != history_.tracks[track].values.back()) return false;
  }
  return true;
}

void Historian::record_end_of_idleness() {
  if (history_.times.empty() || idle_at_ <= history_.times.back()) return;
  history_.times.push_back(idle_at_);
  for (Track& track : history_.tracks) track.values.push_back(track.values.back());
}

sim::Time Historian::sample(sim::Time now) {
  if (over_) return sim::kNever;
  if (history_.times.empty() || now >= history_.times.back() + interval_) {
    // Programs idle for far longer than they send, which must not use up the samples.
    if (is_idle()) {
      idle_at_ = now;
      return now + std::max(interval_, (now - history_.times.back()) / kIdleLooks);
    }
    record_end_of_idleness();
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
  if (!over_ && !history_.times.empty() && now > history_.times.back() && !is_idle()) record(now);
  return std::move(history_);
}

}  // namespace rnicsim::analysis
