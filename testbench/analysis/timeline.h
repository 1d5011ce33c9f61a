#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <queue>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "testbench/analysis/journey.h"
#include "testbench/analysis/text_file.h"

namespace rnicsim::analysis {

/// Writes requests in Chrome's trace format, which Perfetto reads, and keeps none of them.
class Timeline {
 public:
  explicit Timeline(const std::string& path);

  void add(const Journey& journey);
  void close();

 private:
  struct Row {
    std::uint32_t process = 0;
    std::uint32_t thread = 0;
  };
  /// When a row is free, and its number.
  using Free = std::pair<sim::Time, std::uint32_t>;
  using Rows = std::priority_queue<Free, std::vector<Free>, std::greater<>>;

  /// One on which nothing else is drawn from `from` on, since slices must not overlap.
  Row take_row(std::uint32_t host, bool responder, sim::Time from, sim::Time until);
  void event(Row row, std::string_view name, std::string_view fields);
  void slice(Row row, std::string_view name, sim::Time from, sim::Time until,
             std::string_view arguments = {});
  void arrow(Row from, sim::Time left, Row to, sim::Time arrived);

  TextFile file_;
  std::map<std::uint32_t, Rows> rows_;  // by process
  std::uint32_t threads_ = 0;
  std::uint64_t arrows_ = 0;
  const char* separator_ = "\n";
};

}  // namespace rnicsim::analysis
