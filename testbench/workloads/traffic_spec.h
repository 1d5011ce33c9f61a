// What a flow can do beyond perftest's loops. See docs/workloads.md.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/sim/time.h"

namespace rnicsim::testbench {

enum class Operation : std::uint8_t { kWrite, kRead, kSend, kFetchAdd, kRpc };

struct WorkRequest {
  std::uint64_t due_ns = 0;  ///< from the start of the flow; 0 in a closed loop
  std::uint32_t qp = 0;
  std::uint32_t bytes = 0;
  Operation operation = Operation::kWrite;
};

struct Trace {
  std::string path;
  std::vector<WorkRequest> requests;  ///< in order of time
  bool timed = false;
  std::uint32_t qps = 0;
  std::uint32_t largest = 0;
  std::uint32_t operations = 0;  ///< a bit for each that occurs
};

/// Sizes from `least` to `most` are equally likely.
struct SizeShare {
  std::uint32_t least = 0;
  std::uint32_t most = 0;
  std::uint32_t weight = 1;
};

struct QpPattern {
  enum class Kind : std::uint8_t { kRoundRobin, kUniform, kZipf, kBursty };

  Kind kind = Kind::kRoundRobin;
  double zipf_exponent = 0.99;
  std::uint32_t burst = 16;
};

/// Any of these makes the flow choose its requests one by one.
struct TrafficSpec {
  std::optional<QpPattern> pattern;
  std::vector<SizeShare> size_mix;
  std::optional<std::uint32_t> messages;     ///< over all QPs, in place of the iterations
  std::optional<std::uint32_t> outstanding;  ///< over all QPs of one end
  std::optional<std::uint64_t> rate;         ///< requests a second: an open loop
  std::optional<bool> even_arrivals;         ///< otherwise they are a Poisson process
  std::optional<std::uint32_t> mrs;
  std::optional<std::uint32_t> cqs;             ///< of each thread
  std::optional<std::uint64_t> footprint;       ///< bytes of each buffer that requests spread over
  std::optional<std::uint32_t> response_bytes;  ///< of an RPC, as is the next
  std::optional<sim::Time> service_time;
  std::shared_ptr<const Trace> trace;

  [[nodiscard]] bool any() const {
    return pattern || !size_mix.empty() || messages || outstanding || rate || even_arrivals ||
           mrs || cqs || footprint || response_bytes || service_time || trace;
  }
  [[nodiscard]] bool open_loop() const { return rate || (trace && trace->timed); }
};

}  // namespace rnicsim::testbench
