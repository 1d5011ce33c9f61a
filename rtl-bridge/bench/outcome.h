// What one run of a case found, and its form on the way out of a child process.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rtl-bridge/dut.h"

namespace rnicsim::rtl {

using Counts = std::map<std::string, std::uint64_t>;

struct Failure {
  enum class Kind : std::uint8_t { kMismatch, kCrash, kTimeout };

  Kind kind = Kind::kMismatch;
  std::string message;
  RtlFailure::Details details;      ///< of a mismatch
  std::vector<std::string> before;  ///< the last transactions, in words
  std::string printed;              ///< the end of what the RTL wrote to the console
  std::uint64_t episode = 0;        ///< where a mismatch came
  std::uint64_t actions_begun = 0;  ///< in that episode
};

struct Outcome {
  std::optional<Failure> failure;
  std::string bad_input;  ///< the message of a sim::InputError
  BlockTotals totals;
  Counts bins;
  Counts points;  ///< Verilator's coverage, by its keys
  std::vector<WaveSignal> signals;
  std::uint64_t cpu_ns = 0;     ///< of the run, without making its stimulus
  std::uint64_t replay_ns = 0;  ///< of a bare replay of its pins
};

std::string serialise(Outcome outcome);
Outcome deserialise(std::string_view bytes);

}  // namespace rnicsim::rtl
