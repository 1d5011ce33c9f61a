#include "testbench/app/tables.h"

#include <fmt/core.h>

#include <algorithm>

#include "testbench/app/group_tables.h"
#include "traces/text/units.h"

#include "testbench/app/fault_report.h"

namespace rnicsim::app {
namespace {

using testbench::FlowSpec;
using testbench::SizeResult;

// The headings are perftest's to the letter, since scripts look for them.
constexpr std::string_view kBandwidthHeading =
    " #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]\n";
constexpr std::string_view kLatencyHeading =
    " #bytes #iterations    t_min[usec]    t_max[usec]  t_typical[usec]    t_avg[usec]    "
    "t_stdev[usec]   99% percentile[usec]   99.9% percentile[usec]\n";

std::string rule() { return std::string(87, '-') + "\n"; }

std::string percentiles(const testbench::LatencySummary& us) {
  return fmt::format(
      " Latency[usec]: min {:.2f}, median {:.2f}, 99% {:.2f}, 99.9% {:.2f}, max {:.2f}\n", us.min,
      us.p50, us.p99, us.p999, us.max);
}

std::string row(const FlowSpec& flow, const SizeResult& result) {
  const std::uint64_t iterations =
      flow.scheduled() ? result.messages : std::uint64_t{flow.messages_per_qp()} * flow.qps;
  if (!is_latency(flow.test)) {
    return fmt::format(" {:<10} {:<14} {:<18.2f} {:<20.2f} {:.6f}\n", result.bytes, iterations,
                       result.peak_gbps, result.gbps, result.mpps) +
           (flow.scheduled() ? percentiles(result.latency_us) : "");
  }
  const testbench::LatencySummary& us = result.latency_us;
  if (!us.measured())
    return fmt::format(" {:<7} {:<13} nothing came back to be timed\n", result.bytes, iterations);
  return fmt::format(
      " {:<7} {:<13} {:<14.2f} {:<12.2f} {:<18.2f} {:<14.2f} {:<15.2f} {:<22.2f} {:.2f}\n",
      result.bytes, iterations, us.min, us.max, us.p50, us.average, us.stdev, us.p99, us.p999);
}

std::string hardware(const testbench::Scenario& scenario) {
  const NicParams& nic = scenario.settings.nic;
  return fmt::format("{} ({} Gb/s, PCIe Gen{} x{}, {} bits at {:g} MHz)", scenario.profile,
                     nic.mac.gbps, nic.pcie.gen, nic.pcie.lanes, nic.width_bits,
                     static_cast<double>(nic.core_mhz));
}

std::string perftest_title(const FlowSpec& flow) {
  std::string verb = is_write(flow.test) ? "RDMA_Write" : is_read(flow.test) ? "RDMA_Read" : "Send";
  if (is_atomic(flow.test))
    verb = "Atomic " + name(flow.atomic.value_or(testbench::Atomic::kFetchAdd));
  if (flow.test == testbench::Test::kRpc) verb = "RPC";
  if (flow.traffic.trace) verb = "Trace";
  return fmt::format("{:20}{} {}{} Test\n", "", verb, flow.bidirectional ? "Bidirectional " : "",
                     is_latency(flow.test) ? "Latency" : "BW");
}

std::string perftest_details(const testbench::Scenario& scenario, const FlowSpec& flow) {
  std::string text;
  const auto line = [&text](std::string_view label, const auto& value, std::string_view unit = "") {
    text += fmt::format(" {:<16}: {}{}\n", label, value, unit);
  };
  line("Profile", hardware(scenario));
  line("Number of qps", flow.qps);
  line("Connection type", name(flow.transport));
  if (flow.use_srq) line("Using SRQ", "ON");
  line("TX depth", flow.send_depth());
  if (flow.scheduled()) line("Outstanding", flow.window());
  if (flow.post_list > 1) line("Post List", flow.post_list);
  if (flow.uses_receives()) line("RX depth", flow.receive_depth() * (flow.use_srq ? flow.qps : 1));
  if (!is_latency(flow.test)) line("CQ Moderation", flow.signal_interval());
  line("Mtu", flow.mtu, "[B]");
  line("Link type", "Ethernet");
  if (fetches(flow.test)) {
    line("Outstand reads", flow.outstanding_reads);
  } else {
    line("Max inline data", flow.inline_bytes(), "[B]");
  }
  return text;
}

std::string losses(const testbench::Workload& workload) {
  std::string text;
  for (const auto& flow : workload.flows()) {
    if (flow->spec().reliable()) continue;
    for (const SizeResult& result : flow->results()) {
      if (result.lost == 0) continue;
      text += fmt::format("Lost: {} message{} of {} bytes in {}\n", result.lost,
                          result.lost == 1 ? "" : "s", result.bytes, flow->spec().name);
    }
  }
  return text;
}

std::string faults(const testbench::System& system) {
  std::vector<std::vector<std::string>> rows{{"name", "action", "matched", "fired"}};
  for (const testbench::ScriptedFault& fault : system.faults()) {
    rows.push_back({fault.spec.name, name(fault.spec.action), std::to_string(fault.matched),
                    std::to_string(fault.fired)});
  }
  return rows.size() == 1 ? "" : "Faults:\n" + columns(rows, "  ") + fault_outcomes(system);
}

std::string comparison(const testbench::System& system) {
  std::vector<std::vector<std::string>> rows{
      {"block", "compared", "mismatches", "beats", "cycles"}};
  std::string unchecked;
  for (const auto& [block, totals] : system.cosim_totals()) {
    for (const auto& [name, count] : totals.waived)
      unchecked += fmt::format("  {}: {} differences waived in {}\n", block, count, name);
    for (const auto& [name, count] : totals.unmapped)
      unchecked +=
          fmt::format("  {}: {} transactions on {} went round the RTL\n", block, count, name);
    rows.push_back({block, std::to_string(totals.compared), std::to_string(totals.mismatches),
                    std::to_string(totals.beats), std::to_string(totals.cycles)});
  }
  if (rows.size() == 1) return {};
  const char* title =
      system.settings().cosim.scoreboard
          ? "RTL against the model, on both NICs (packets and headers compared):\n"
          : "RTL drove the system with the scoreboard off, so nothing was compared:\n";
  return title + columns(rows, "  ") + unchecked;
}

}  // namespace

std::string ResultTables::opening() const {
  if (style_ == Style::kPerftest) {
    const FlowSpec& flow = scenario_.flows.front();
    return rule() + perftest_title(flow) + perftest_details(scenario_, flow) + rule();
  }
  return fmt::format("{}{}{}\nProfile {}, seed {}\n{}", scenario_.name,
                     scenario_.description.empty() ? "" : ": ", scenario_.description,
                     hardware(scenario_), scenario_.settings.seed, rule());
}

std::string ResultTables::heading(const FlowSpec& flow) const {
  const std::string_view names = is_latency(flow.test) ? kLatencyHeading : kBandwidthHeading;
  if (style_ == Style::kPerftest) return std::string(names);
  const std::string& test = name(flow.test);
  return fmt::format(" {}: host{} {} host{}, {} {} QP{}, MTU {}\n{}",
                     flow.name == test ? test : fmt::format("{} ({})", flow.name, test),
                     flow.client, flow.bidirectional ? "<->" : "->", flow.server, flow.qps,
                     name(flow.transport), flow.qps == 1 ? "" : "s", flow.mtu, names);
}

std::string ResultTables::news(bool over) {
  std::string text;
  for (; flow_ < workload_.flows().size(); ++flow_, rows_ = 0) {
    const testbench::Flow& flow = *workload_.flows()[flow_];
    for (; rows_ < flow.results().size(); ++rows_) {
      if (flow.spec().group) {
        text += group_row(flow, rows_);
        continue;
      }
      if (rows_ == 0) text += heading(flow.spec());
      text += row(flow.spec(), flow.results()[rows_]);
    }
    if (!over && !flow.finished()) break;
    if (rows_ != 0) text += rule();
  }
  return text;
}

std::string summary(const testbench::Scenario& scenario, const testbench::System& system) {
  std::vector<std::vector<std::string>> counters;
  for (const std::string& given : scenario.counters.values()) {
    const std::string name = plain(given);
    counters.push_back({name, std::to_string(system.counter(name))});
  }
  return losses(system.workload()) + faults(system) +
         (counters.empty() ? "" : "Counters:\n" + columns(counters, "  ")) + comparison(system) +
         fmt::format("{} core cycles, {} data packets, {} bytes verified, digest {}\n",
                     system.cycles(), system.data_packets(),
                     system.workload().progress().bytes_verified, system.digest());
}

std::string columns(const std::vector<std::vector<std::string>>& rows, std::string_view indent) {
  std::vector<std::size_t> widths;
  for (const auto& cells : rows) {
    widths.resize(std::max(widths.size(), cells.size()));
    for (std::size_t i = 0; i < cells.size(); ++i) widths[i] = std::max(widths[i], cells[i].size());
  }
  std::string text;
  for (const auto& cells : rows) {
    text += indent;
    for (std::size_t i = 0; i + 1 < cells.size(); ++i) {
      text += fmt::format("{:<{}}  ", cells[i], widths[i]);
    }
    text += cells.back() + "\n";
  }
  return text;
}

}  // namespace rnicsim::app
