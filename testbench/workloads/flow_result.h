#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "model/sim/time.h"

namespace rnicsim::testbench {

/// In microseconds.
struct LatencySummary {
  double min = 0;
  double p50 = 0;
  double p99 = 0;
  double p999 = 0;
  double max = 0;
  double average = 0;
  double stdev = 0;

  /// False if every message was lost.
  [[nodiscard]] bool measured() const { return max != 0; }
};

/// A result that only some tests have.
struct Figure {
  const char* key = "";      ///< in JSON and in sweeps
  const char* heading = "";  ///< on the console
  double value = 0;
};

/// What a flow measured for one message size.
struct SizeResult {
  std::uint32_t bytes = 0;  ///< of one message
  /// Over all QPs, and both directions of a bidirectional test. A ping and its pong are one.
  std::uint64_t messages = 0;
  double gbps = 0;  ///< payload, from the first post to the last completion
  double peak_gbps = 0;
  double mpps = 0;
  /// Half a round trip for write_lat and send_lat, a whole one for read_lat. For bandwidth tests,
  /// from posting a signalled request to polling its completion.
  LatencySummary latency_us;
  sim::Time start = 0;
  sim::Time end = 0;
  /// Messages of an unreliable transport that were sent and did not arrive, in both directions.
  std::uint64_t lost = 0;
  std::vector<Figure> figures;
};

/// The share of one sender, or of one kind of request, in a flow of many hosts.
struct PartResult {
  std::string name;
  SizeResult result;
};

/// A running total of payload that has arrived.
struct ByteGauge {
  std::string name;
  std::function<std::uint64_t()> read;
};

/// What the network may do to messages.
struct Hazards {
  bool lossy = false;          ///< lose, repeat or reorder them
  sim::Time longest_trip = 0;  ///< of a frame, one way
  bool out_of_order = false;   ///< NICs place the packets of an RC QP as they come
};

struct Progress {
  Progress& operator+=(const Progress& other) {
    messages_done += other.messages_done;
    messages_expected += other.messages_expected;
    bytes_verified += other.bytes_verified;
    activity += other.activity;
    return *this;
  }

  std::uint64_t messages_done = 0;
  std::uint64_t messages_expected = 0;
  std::uint64_t bytes_verified = 0;
  /// Moves whenever bytes are verified, a request completes or a QP is set up: for a watchdog.
  std::uint64_t activity = 0;
};

}  // namespace rnicsim::testbench
