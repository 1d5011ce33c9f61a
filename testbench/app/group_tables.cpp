#include "testbench/app/group_tables.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "testbench/app/tables.h"
#include "testbench/workloads/group.h"

namespace rnicsim::app {
namespace {

using testbench::Figure;
using testbench::PartResult;
using testbench::SizeResult;

constexpr std::size_t kMostParts = 16;

std::string heading(const testbench::FlowSpec& flow, const SizeResult& result) {
  const std::string& test = flow.test_name();
  std::string text =
      fmt::format(" {}: {}, {} QP{} a pair, MTU {}\n #bytes     #iterations",
                  flow.name == test ? test : fmt::format("{} ({})", flow.name, test),
                  flow.group->describe(), flow.qps, flow.qps == 1 ? "" : "s", flow.mtu);
  for (const Figure& figure : result.figures) text += fmt::format("    {}", figure.heading);
  return text + "\n";
}

std::string figures(const SizeResult& result) {
  std::string text = fmt::format(" {:<10} {:<11}", result.bytes, result.messages);
  for (const Figure& figure : result.figures) {
    text += fmt::format("    {:<{}.3f}", figure.value, std::strlen(figure.heading));
  }
  return text.substr(0, text.find_last_not_of(' ') + 1) + "\n";
}

std::vector<std::string> cells(const std::string& name, const SizeResult& result) {
  std::vector<std::string> row{name, std::to_string(result.messages)};
  const testbench::LatencySummary& us = result.latency_us;
  const double took = sim::microseconds(result.end - result.start);
  for (const double value : {result.gbps, took, us.p50, us.p99, us.p999, us.max}) {
    row.push_back(fmt::format("{:.2f}", value));
  }
  return row;
}

std::string shares(std::vector<PartResult> parts, const SizeResult& whole) {
  if (parts.empty()) return {};
  std::vector<std::vector<std::string>> rows{
      {"", "messages", "Gb/sec", "took[usec]", "median[usec]", "99%", "99.9%", "max"},
      cells("all", whole)};
  if (parts.size() > kMostParts) {
    const auto [slowest, fastest] = std::ranges::minmax_element(
        parts, {}, [](const PartResult& part) { return part.result.gbps; });
    parts = {{"slowest: " + slowest->name, slowest->result},
             {"fastest: " + fastest->name, fastest->result}};
  }
  for (const PartResult& part : parts) rows.push_back(cells(part.name, part.result));
  return columns(rows, "   ");
}

}  // namespace

std::string group_row(const testbench::Flow& flow, std::size_t index) {
  const SizeResult& result = flow.results()[index];
  return (index == 0 ? heading(flow.spec(), result) : "") + figures(result) +
         shares(flow.parts(), result);
}

}  // namespace rnicsim::app
