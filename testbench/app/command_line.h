#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "testbench/scenario/scenario.h"
#include "traces/text/document.h"

namespace rnicsim::app {

/// What the command line asks for. A path that is empty was not given.
struct Request {
  enum class Command : std::uint8_t { kPrint, kPerftest, kRun, kList, kParams, kCheck };

  Command command = Command::kPrint;
  /// The text to print, the scenario, the filter of `params`, or the capture.
  std::string argument;
  /// perftest's flags, under the keys of a scenario's flow.
  Table flow;
  bool counters = false;
  bool strict = false;

  testbench::Overrides overrides{.check = false};
  std::optional<std::string> rtl;
  std::string rtl_dir;
  std::string pcap;
  std::string wave;
  std::string json;
};

/// Throws sim::InputError for bad usage.
Request parse_command_line(int argc, const char* const* argv);

std::string version();

}  // namespace rnicsim::app
