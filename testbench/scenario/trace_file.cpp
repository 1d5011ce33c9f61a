#include "testbench/scenario/trace_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <unordered_map>

#include "testbench/scenario/table_reader.h"
#include "traces/text/csv.h"
#include "traces/text/units.h"

namespace rnicsim::testbench {
namespace {

using sim::InputError;

constexpr std::size_t kMostRequests = 50'000'000;
constexpr std::uint32_t kMostQps = 1'000'000;
constexpr std::uint64_t kMostBytes = 1U << 30U;
constexpr std::uint64_t kLongestNs = 3600'000'000'000;

enum class Column : std::uint8_t { kTime, kQp, kOperation, kBytes, kFormat };
struct Heading {
  Column column;
  long double nanoseconds = 0;  ///< in one unit of a time; 0 if each cell names its own
};

const std::map<std::string, Heading>& headings() {
  using enum Column;
  static const std::map<std::string, Heading> all{{"time", {kTime}},
                                                  {"time_ns", {kTime, 1}},
                                                  {"time_us", {kTime, 1e3}},
                                                  {"time_ms", {kTime, 1e6}},
                                                  {"time_s", {kTime, 1e9}},
                                                  {"qp", {kQp}},
                                                  {"qpn", {kQp}},
                                                  {"op", {kOperation}},
                                                  {"operation", {kOperation}},
                                                  {"opcode", {kOperation}},
                                                  {"bytes", {kBytes}},
                                                  {"size", {kBytes}},
                                                  {"length", {kBytes}},
                                                  {"format", {kFormat}}};
  return all;
}

Operation to_operation(const std::string& text) {
  std::string word = as_word(text);
  for (const std::string_view prefix : {"ibv_wr_", "rdma_", "atomic_"}) {
    if (word.starts_with(prefix)) word.erase(0, prefix.size());
  }
  if (word == "fetch_and_add" || word == "atomic") word = "fetch_add";
  return static_cast<Operation>(choose(word, {"write", "read", "send", "fetch_add"}, "operation"));
}

std::uint64_t to_nanoseconds(const std::string& text, long double unit) {
  if (unit == 0) return parse_duration(text) / sim::kNanosecond;
  char* end = nullptr;
  const long double value = std::strtold(text.c_str(), &end) * unit;
  if (*end != '\0' || !(value >= 0 && value < 9e18L)) {
    throw InputError(fmt::format("'{}' is not a number from 0 up", text));
  }
  return static_cast<std::uint64_t>(std::llround(value));
}

class TraceReader {
 public:
  explicit TraceReader(const std::string& path)
      : csv_(
            path, [](const std::string& name) { return headings().contains(name); },
            "time_ns,qp,op,bytes"),
        trace_{path} {
    for (const Entry& entry : csv_.heading().entries) note_column(entry);
    if (!columns_.contains(Column::kBytes)) {
      throw InputError(csv_.heading().place + ": the column 'bytes' is missing");
    }
    trace_.timed = columns_.contains(Column::kTime);
  }

  Trace read() {
    for (Table row; csv_.next(row);) add(row);
    if (trace_.requests.empty()) throw InputError(trace_.path + ": the trace has no requests");
    std::ranges::stable_sort(trace_.requests, {}, &WorkRequest::due_ns);
    const std::uint64_t first = trace_.requests.front().due_ns;
    for (WorkRequest& request : trace_.requests) request.due_ns -= first;
    if (trace_.requests.back().due_ns > kLongestNs) {
      throw InputError(trace_.path +
                       ": the trace is longer than an hour; is its unit of time right?");
    }
    trace_.qps = std::max(static_cast<std::uint32_t>(qps_.size()), 1U);
    return std::move(trace_);
  }

 private:
  void note_column(const Entry& entry) {
    const auto found = headings().find(entry.key);
    if (found == headings().end()) {
      std::vector<std::string> known;
      for (const auto& [name, heading] : headings()) known.push_back(name);
      entry.refuse_key(known);
    }
    const auto [other, added] = columns_.emplace(found->second.column, entry.key);
    if (!added) entry.refuse(fmt::format("means the same as '{}'", other->second));
  }

  void add(const Table& row) {
    for (const auto& [column, name] : columns_) {
      if (column != Column::kFormat && row.find(name) == nullptr) {
        throw InputError(fmt::format("{}: {}: the cell is empty", row.place, name));
      }
    }
    WorkRequest request;
    for (const Entry& cell : row.entries) {
      cell.read([&](const std::string& text) { fill(request, headings().at(cell.key), text); },
                cell.text);
    }
    if (request.operation == Operation::kFetchAdd && request.bytes != kAtomicSize) {
      throw InputError(row.place + ": the size of an atomic is 8 bytes");
    }
    if (trace_.requests.size() == kMostRequests) {
      throw InputError(fmt::format("{}: more than {} requests", row.place, kMostRequests));
    }
    trace_.requests.push_back(request);
    trace_.largest = std::max(trace_.largest, request.bytes);
    trace_.operations |= 1U << static_cast<unsigned>(request.operation);
  }

  void fill(WorkRequest& request, const Heading& heading, const std::string& text) {
    switch (heading.column) {
      case Column::kTime:
        request.due_ns = to_nanoseconds(text, heading.nanoseconds);
        break;
      case Column::kQp:
        request.qp =
            qps_.try_emplace(parse_count(text, {0, UINT32_MAX}), qps_.size()).first->second;
        if (request.qp == kMostQps) throw InputError("more than a million QPs");
        break;
      case Column::kOperation:
        request.operation = to_operation(text);
        break;
      case Column::kBytes:
        if (parse_size(text) > kMostBytes) throw InputError(fmt::format("{} is above 1 GiB", text));
        request.bytes = static_cast<std::uint32_t>(parse_size(text));
        break;
      case Column::kFormat:
        if (text != "1")
          throw InputError(fmt::format("{} needs a newer rnicsim; this one reads format 1", text));
        break;
    }
  }

  CsvReader csv_;
  Trace trace_;
  std::map<Column, std::string> columns_;
  std::unordered_map<std::uint64_t, std::uint32_t> qps_;  // numbered as they first appear
};

}  // namespace

Trace read_trace(const std::string& path) { return TraceReader(path).read(); }

}  // namespace rnicsim::testbench
