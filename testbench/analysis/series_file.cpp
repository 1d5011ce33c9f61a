#include "testbench/analysis/series_file.h"

#include <fmt/core.h>

#include <utility>

#include "model/nic/nic.h"
#include "testbench/fabric/fabric.h"
#include "testbench/host/host.h"
#include "traces/text/csv.h"

namespace rnicsim::analysis {
namespace {

/// After this many in which nothing ran, it waits for traffic, so that idle time stays free.
constexpr std::uint32_t kMostIdleSamples = 100;

}  // namespace

SeriesFile::SeriesFile(const std::string& path, const testbench::System& system, sim::Time interval)
    : file_(path), wheel_(system.wheel()), interval_(interval) {
  file_.write("time_us,name,value\n0,format,1\n");
  for (const sim::Block* block : wheel_.blocks()) {
    for (const sim::Counter* counter : block->counters()) {
      add(block->name() + ("." + counter->name()), [counter] { return counter->value(); });
    }
  }
  for (const auto& flow : system.workload().flows()) {
    for (const auto& [name, read] : flow->delivered())
      add(fmt::format("flow.{}.bytes", name), read);
  }
  for (unsigned host = 0; host < system.hosts(); ++host) {
    system.host(host).platform().on_post.listen([this](auto, auto, auto) { notice_traffic(); });
    system.nic(host).mac().on_transmit.listen([this](const Frame&) { notice_traffic(); });
  }
  if (system.fabric() == nullptr) return;
  for (const testbench::Switch& one : system.fabric()->switches()) {
    for (const testbench::SwitchPort& port : one.ports()) {
      add("fabric." + port.name() + ".queued_bytes", [&port] { return port.queued_bytes(); });
    }
  }
}

void SeriesFile::add(const std::string& name, std::function<std::uint64_t()> read) {
  std::string cell = csv_line({name});
  cell.erase(cell.find_last_not_of("\r\n") + 1);
  columns_.push_back({std::move(cell), std::move(read)});
}

void SeriesFile::notice_traffic() {
  if (std::exchange(idle_samples_, 0) >= kMostIdleSamples) wheel_.stop();
}

void SeriesFile::write(sim::Time now) {
  const std::string time = fmt::format("{}", static_cast<double>(now) / sim::kMicrosecond);
  for (Column& column : columns_) {
    const std::uint64_t value = column.read();
    if (value == std::exchange(column.written, value)) continue;
    file_.write(fmt::format("{},{},{}\n", time, column.cell, value));
  }
}

sim::Time SeriesFile::sample(sim::Time now) {
  const bool ran = wheel_.wake_ups() != wake_ups_;
  if (ran) idle_samples_ = 0;
  if (idle_samples_ >= kMostIdleSamples) return sim::kNever;
  if (now % interval_ == 0) {
    if (ran) write(now);
    if (!ran) ++idle_samples_;
    wake_ups_ = wheel_.wake_ups();
  }
  return now - now % interval_ + interval_;
}

void SeriesFile::close() {
  write(wheel_.now());
  file_.close();
}

}  // namespace rnicsim::analysis
