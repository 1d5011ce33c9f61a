#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "testbench/analysis/text_file.h"
#include "testbench/system/system.h"

namespace rnicsim::analysis {

/// Writes, at every multiple of an interval, the counters and queue depths that have changed.
class SeriesFile {
 public:
  SeriesFile(const std::string& path, const testbench::System& system, sim::Time interval);
  SeriesFile(const SeriesFile&) = delete;
  SeriesFile& operator=(const SeriesFile&) = delete;

  /// Takes a sample if one is due, and returns when the next is.
  sim::Time sample(sim::Time now);
  void close();

 private:
  struct Column {
    std::string cell;  // its name, as CSV
    std::function<std::uint64_t()> read;
    std::uint64_t written = 0;
  };

  void add(const std::string& name, std::function<std::uint64_t()> read);
  void write(sim::Time now);
  void notice_traffic();

  TextFile file_;
  sim::Wheel& wheel_;
  sim::Time interval_;
  std::vector<Column> columns_;
  std::uint64_t wake_ups_ = 0;
  std::uint32_t idle_samples_ = 0;
};

}  // namespace rnicsim::analysis
