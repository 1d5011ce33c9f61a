// The results of `rnicsim cosim`, for people and for programs.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "rtl-bridge/bench/regression.h"

namespace rnicsim::app {

struct CosimResult {
  rtl::Regression regression;
  std::string reproduce;  ///< a command for the first failure
  bool holes_fail = false;

  /// Empty if it passed.
  [[nodiscard]] std::string error() const;
};

std::string to_text(const CosimResult& result);
std::string to_junit(const std::vector<CosimResult>& results);
std::string to_json(const std::vector<CosimResult>& results, const std::string& profile);

/// All that is known about a seed that failed.
std::string failure_text(const CosimResult& result, const rtl::SeedResult& seed);

/// The end of that: the shrunk case, the waveform and the command.
std::string diagnosis_text(const CosimResult& result);

/// This program with `words`, quoted for a POSIX shell.
std::string own_command(const std::vector<std::string>& words);

}  // namespace rnicsim::app
