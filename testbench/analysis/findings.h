// What an analysis finds. docs/analysis.md explains each figure.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/cache/cache_params.h"
#include "model/sim/time.h"

namespace rnicsim::analysis {

struct StageTime {
  const char* name = "";
  const char* meaning = "";
  sim::Time total = 0;  ///< over all messages
};

/// The latency of one size of one flow.
struct Breakdown {
  std::string flow;
  std::uint32_t bytes = 0;  ///< 0 if the size did not finish
  bool one_way = false;     ///< to the peer's answer in a ping-pong, not to the completion
  std::uint64_t messages = 0;
  sim::Time total = 0;
  std::vector<StageTime> stages;
};

struct Stall {
  std::string cause;  ///< completes "waits for"
  double share = 0;   ///< of the time
};

struct Load {
  enum class Kind : std::uint8_t { kLink, kCore, kDma, kReceive, kLimiter, kSend, kCache };

  std::string name;
  Kind kind = Kind::kLink;
  double utilisation = 0;
  std::vector<Stall> stalls;  ///< the largest first
  /// Engines: how busy those are that the QPs can use. Caches: the share of lookups that missed.
  double pressure = 0;
};

struct Bottleneck {
  std::string name;
  std::string reason;
};

/// A stretch of time in which some flow was being measured.
struct Period {
  sim::Time start = 0;
  sim::Time end = 0;
  std::vector<Breakdown> latency;
  std::vector<Load> loads;  ///< the busiest first
  Bottleneck bottleneck;
};

struct MissCount {
  std::uint64_t entries = 0;
  std::uint64_t misses = 0;

  bool operator==(const MissCount&) const = default;
};

struct MissCurves {
  std::uint64_t cold = 0;
  std::uint64_t capacity = 0;
  std::uint64_t conflict = 0;
  /// From one line, then at each size where the count falls.
  std::vector<MissCount> lru;
  /// At the powers of two and at the simulated size.
  std::vector<MissCount> optimum;

  [[nodiscard]] std::uint64_t misses() const { return cold + capacity + conflict; }
  [[nodiscard]] std::uint64_t lru_at(std::uint64_t entries) const;
  /// At one of its sizes.
  [[nodiscard]] std::uint64_t optimum_at(std::uint64_t entries) const;
};

struct CacheStudy {
  std::string name;
  CacheParams params;
  std::uint32_t entry_bytes = 0;
  std::uint64_t lookups = 0;
  std::uint64_t rescued = 0;  ///< misses that the victim buffer served
  bool truncated = false;     ///< the log was full before the run ended
  MissCurves curves;
};

/// One quantity at the times of History::times.
struct Track {
  enum class Kind : std::uint8_t { kQueuedBytes, kDeliveredBytes, kPausedTime, kMarks };

  std::string name;
  Kind kind = Kind::kQueuedBytes;
  std::vector<std::uint64_t> values;  ///< running totals, but for a queue
};

struct History {
  std::vector<sim::Time> times;
  std::vector<Track> tracks;
};

struct Findings {
  std::vector<Period> periods;
  std::vector<CacheStudy> caches;  ///< those with lookups, the one with most misses first
  History history;
};

}  // namespace rnicsim::analysis
