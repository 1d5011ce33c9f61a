#include "testbench/analysis/bursts.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <string>

#include "testbench/analysis/bottleneck.h"
#include "testbench/analysis/flow_latency.h"
#include "testbench/driver/verbs.h"

namespace rnicsim::analysis {
namespace {

using testbench::kGsiQpn;

/// A request that follows so much silence begins a period.
constexpr sim::Time kSilence = sim::kMillisecond;
/// After so much the loads are read, before whatever the software does next is counted.
constexpr sim::Time kLull = 2 * sim::kMicrosecond;
constexpr std::size_t kMostPeriods = 64;

}  // namespace

Bursts::Bursts(const testbench::System& system, const std::vector<NicParts>& nics, Tracker& tracker)
    : wheel_(system.wheel()), loads_(system, nics), peers_(nics.size()) {
  for (std::uint32_t host = 0; host < nics.size(); ++host) {
    for (ContextCache* cache : nics[host].caches) caches_.watch(*cache);
    nics[host].host->platform().on_post.listen(
        [this](std::uint32_t qpn, std::uint16_t, std::uint64_t ns) {
          if (qpn != kGsiQpn) posted(ns * sim::kNanosecond);
        });
    nics[host].streams->builder_headers.on_write.listen(
        [this, host](sim::Cycle, const protocol::PacketHeaders& headers) { sent(host, headers); });
  }
  tracker.on_end.listen([this](const Journey& journey) {
    if (journey.qpn != kGsiQpn && journey.has(kPoll)) polled(journey);
  });
}

void Bursts::posted(sim::Time began) {
  if (periods_.empty() ||
      (began > periods_.back().end + kSilence && periods_.size() < kMostPeriods)) {
    close();
    periods_.push_back({began, began});
    loads_.begin(began);
    caches_.set_measuring(true);
  }
  extend();
}

void Bursts::sent(std::uint32_t host, const protocol::PacketHeaders& headers) {
  if (periods_.empty() || headers.destination_qp == kGsiQpn) return;
  peers_[host].insert({headers.destination_qp, headers.destination_gid});
  extend();
}

void Bursts::polled(const Journey& journey) {
  if (periods_.empty()) return;
  if (wheel_.now() <= periods_.back().end + kSilence) extend();
  std::vector<Breakdown>& all = periods_.back().latency;
  const std::string name = fmt::format("host{} {}", journey.host, journey.verb());
  auto sums = std::ranges::find(all, name, &Breakdown::flow);
  if (sums == all.end()) sums = all.insert(sums, {name, journey.bytes});
  if (sums->bytes != journey.bytes) sums->bytes = 0;
  add_journey(*sums, journey, kPoll);
}

void Bursts::extend() {
  periods_.back().end = wheel_.now();
  if (std::exchange(loads_are_read_, false)) wheel_.stop();  // so that sample() is asked
}

sim::Time Bursts::sample(sim::Time now) {
  if (periods_.empty()) return sim::kNever;
  const sim::Time lull = periods_.back().end + kLull;
  if (now >= lull) read_loads();
  return std::min(loads_.sample(now), loads_are_read_ ? sim::kNever : lull);
}

void Bursts::read_loads() {
  if (std::exchange(loads_are_read_, true)) return;
  std::vector<std::uint64_t> qps;
  qps.reserve(peers_.size());
  for (const auto& peers : peers_) qps.push_back(std::max<std::size_t>(peers.size(), 1));
  periods_.back().loads = loads_.loads(periods_.back().end, qps);
}

void Bursts::close() {
  if (periods_.empty()) return;
  read_loads();
  periods_.back().bottleneck = find_bottleneck(periods_.back());
  for (auto& peers : peers_) peers.clear();
}

void Bursts::finish(Findings& into) {
  close();
  into.periods = std::exchange(periods_, {});
  into.caches = caches_.studies();
}

}  // namespace rnicsim::analysis
