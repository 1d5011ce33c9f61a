#include "testbench/analysis/timeline.h"

#include <fmt/core.h>

#include <cstddef>

namespace rnicsim::analysis {
namespace {

/// Above every process, since viewers take a thread of its process's number for the main one.
constexpr std::uint32_t kFirstThread = 1'000'000;

/// Viewers count whole nanoseconds, and slices must still nest when they have rounded.
sim::Time rounded(sim::Time time) { return time - time % sim::kNanosecond; }

std::string microseconds(sim::Time time) {
  return fmt::format("{}.{:03}", time / sim::kMicrosecond,
                     time % sim::kMicrosecond / sim::kNanosecond);
}

}  // namespace

Timeline::Timeline(const std::string& path) : file_(path) {
  file_.write(R"({"displayTimeUnit":"ns","otherData":{"format":1},"traceEvents":[)");
}

void Timeline::close() {
  file_.write("\n]}\n");
  file_.close();
}

void Timeline::event(Row row, std::string_view name, std::string_view fields) {
  file_.write(fmt::format(R"({}{{"name":"{}","pid":{},"tid":{},{}}})",
                          std::exchange(separator_, ",\n"), name, row.process, row.thread, fields));
}

Timeline::Row Timeline::take_row(std::uint32_t host, bool responder, sim::Time from,
                                 sim::Time until) {
  Row row{2 * host + (responder ? 2 : 1), 0};
  Rows& rows = rows_[row.process];
  if (rows.empty()) {
    event(row, "process_name",
          fmt::format(R"("ph":"M","args":{{"name":"host{} {}"}})", host,
                      responder ? "responder" : "requester"));
  }
  if (rows.empty() || rows.top().first > from) {
    row.thread = kFirstThread + threads_++;
    event(row, "thread_name", R"("ph":"M","args":{"name":"requests"})");
  } else {
    row.thread = rows.top().second;
    rows.pop();
  }
  rows.emplace(until, row.thread);
  return row;
}

void Timeline::slice(Row row, std::string_view name, sim::Time from, sim::Time until,
                     std::string_view arguments) {
  event(row, name,
        fmt::format(R"("ph":"X","ts":{},"dur":{}{})", microseconds(from),
                    microseconds(until - from), arguments));
}

// Each end binds to the slice that encloses its time.
void Timeline::arrow(Row from, sim::Time left, Row to, sim::Time arrived) {
  const std::string common = fmt::format(R"("cat":"packet","id":{},"ts":)", ++arrows_);
  event(from, "packet", R"("ph":"s",)" + common + microseconds(left));
  event(to, "packet", R"("ph":"f","bp":"e",)" + common + microseconds(arrived));
}

void Timeline::add(const Journey& journey) {
  Stage last = kPoll;
  while (!journey.has(last)) last = static_cast<Stage>(last - 1);
  Journey::Times ends = journey.settled(last);
  for (sim::Time& end : ends) end = rounded(end);
  const std::string title = fmt::format("{} {} B", journey.verb(), journey.bytes);
  const std::string arguments =
      fmt::format(R"(,"args":{{"host":{},"qpn":{},"wqe":{},"psn":{}}})", journey.host, journey.qpn,
                  journey.wqe, journey.first_psn.value());

  const Row here = take_row(journey.host, false, journey.began, ends[last]);
  slice(here, title, journey.began, ends[last], arguments);
  const bool answered = last >= kReturn && ends[kResponse] > ends[kNetwork];
  const Row there = answered ? take_row(journey.peer, true, ends[kNetwork], ends[kResponse]) : here;
  if (answered) slice(there, title, ends[kNetwork], ends[kResponse], arguments);
  for (std::size_t stage = 0; stage <= last; ++stage) {
    const sim::Time from = stage == 0 ? journey.began : ends[stage - 1];
    const Row row = stage == kResponder || stage == kResponse ? there : here;
    if (ends[stage] != from) slice(row, kStages[stage].name, from, ends[stage]);
  }
  if (!answered) return;
  arrow(here, ends[kWire] - sim::kNanosecond, there, ends[kNetwork]);
  arrow(there, ends[kResponse] - sim::kNanosecond, here, ends[kReturn] - sim::kNanosecond);
}

}  // namespace rnicsim::analysis
