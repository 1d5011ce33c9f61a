#pragma once

#include <cstdint>
#include <set>
#include <utility>
#include <vector>

#include "testbench/analysis/cache_watch.h"
#include "testbench/analysis/load_meter.h"
#include "testbench/analysis/tracker.h"

namespace rnicsim::analysis {

/// What Statistics is to flows, for software that does not say when it measures: each burst of
/// requests is a period.
class Bursts {
 public:
  Bursts(const testbench::System& system, const std::vector<NicParts>& nics, Tracker& tracker);
  Bursts(const Bursts&) = delete;
  Bursts& operator=(const Bursts&) = delete;

  /// Returns when it wants its next sample.
  sim::Time sample(sim::Time now);
  void finish(Findings& into);

 private:
  void posted(sim::Time began);
  void sent(std::uint32_t host, const protocol::PacketHeaders& headers);
  void polled(const Journey& journey);
  void extend();
  void read_loads();
  void close();

  sim::Wheel& wheel_;
  LoadMeter loads_;
  CacheWatch caches_{CacheWatch::Limits()};
  std::vector<Period> periods_;  // the last is open
  bool loads_are_read_ = true;   // since its last work
  /// By host: the QPs that it has sent to in that period, which stand for its own.
  std::vector<std::set<std::pair<std::uint32_t, protocol::Gid>>> peers_;
};

}  // namespace rnicsim::analysis
