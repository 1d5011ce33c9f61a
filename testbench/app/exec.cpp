#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "model/sim/error.h"
#include "testbench/app/console.h"
#include "testbench/app/exec_guests.h"
#include "testbench/app/simulate.h"
#include "traces/text/units.h"
#include "traces/text/words.h"

namespace rnicsim::app {
namespace {

using sim::InputError;
using testbench::Scenario;

constexpr const char* kFooter =
    R"(The programs follow the flags: -- PROGRAM ARGS [-- PROGRAM ARGS]...
Each has a host of its own, and starts once the one before it waits: put servers first.

Examples:
  rnicsim exec -- ibv_devinfo -v
  rnicsim exec --profile cx5-100g -- ib_write_bw -a -- ib_write_bw -a 127.0.0.1
  rnicsim exec --pcap rc.pcap -- ibv_rc_pingpong -g 0 -- ibv_rc_pingpong -g 0 host0

The exit status is that of the first program to fail. See docs/exec.md.)";

struct Options {
  std::vector<std::string> words;
  std::string scenario;
  std::vector<unsigned> hosts;
  std::uint64_t alarm_scale = 1;
  Request request;
};

std::vector<unsigned> read_hosts(const std::string& text) {
  std::vector<unsigned> hosts;
  for (const std::string_view item : split(text, ",")) {
    try {
      const auto host = static_cast<unsigned>(parse_count(item, {0, testbench::kMaxHosts}));
      if (std::ranges::count(hosts, host) != 0)
        throw InputError(fmt::format("{} is there twice", item));
      hosts.push_back(host);
    } catch (const InputError& error) {
      throw InputError(fmt::format("--hosts: {}", error.what()));
    }
  }
  return hosts;
}

std::vector<exec::ProgramSpec> read_programs(const Options& options) {
  std::vector<exec::ProgramSpec> programs(1);
  for (const std::string& word : options.words) {
    if (word == "--") {
      programs.emplace_back();
    } else {
      programs.back().arguments.push_back(word);
    }
  }
  if (!options.hosts.empty() && options.hosts.size() != programs.size()) {
    throw InputError(fmt::format("--hosts needs one host for each program, of which there are {}",
                                 programs.size()));
  }
  for (unsigned index = 0; exec::ProgramSpec & program : programs) {
    if (program.arguments.empty()) {
      throw InputError("a program is needed after `--` (see `rnicsim exec --help`)");
    }
    program.path = exec::find_program(program.arguments.front());
    program.host = options.hosts.empty() ? index : options.hosts[index];
    ++index;
  }
  return programs;
}

/// The programs take the place of its flows.
void drop_flows(Scenario& scenario) {
  scenario.flows.clear();
  std::erase_if(scenario.faults, [](const testbench::FaultSpec& fault) {
    if (fault.flow.empty() && !fault.in_device()) return false;
    complain(fmt::format("warning: fault '{}' is left out{}", fault.name,
                         fault.in_device() ? ": a fault in a NIC needs a flow" : " with its flow"));
    return true;
  });
}

Scenario load(const Options& options, unsigned hosts_needed) {
  testbench::Overrides overrides = options.request.overrides;
  overrides.needs_flows = false;
  if (options.scenario.empty() && hosts_needed > testbench::System::kHosts) {
    overrides.assignments.insert(overrides.assignments.begin(),
                                 fmt::format("fabric.hosts={}", hosts_needed));
  }
  Scenario scenario = options.scenario.empty() ? load_profile(overrides)
                                               : load_scenario(options.scenario, overrides);
  if (options.scenario.empty()) scenario.name = "exec";
  scenario.description.clear();
  drop_flows(scenario);
  const std::optional<testbench::Topology> topology = scenario.settings.topology();
  const unsigned hosts = topology ? topology->hosts() : testbench::System::kHosts;
  if (hosts < hosts_needed) {
    throw InputError(
        fmt::format("a program needs host{}, but the fabric has {} hosts (fabric.hosts)",
                    hosts_needed - 1, hosts));
  }
  return scenario;
}

int run(const Options& options) {
  exec::SessionOptions session{.programs = read_programs(options),
                               .alarm_scale = options.alarm_scale};
  const unsigned last_host = std::ranges::max(session.programs, {}, &exec::ProgramSpec::host).host;
  const Scenario scenario = load(options, last_host + 1);
  Programs programs(std::move(session));
  Request request = options.request;
  request.guests = &programs;
  // It would run the scenario's flows again.
  request.diagnosis = false;
  return simulate(scenario, request, ResultTables::Style::kScenario);
}

}  // namespace

Command exec_command() {
  const auto options = std::make_shared<Options>();
  Command command{
      "exec", "Run unmodified verbs programs on simulated hosts", kFooter, {}, [options] {
        return run(*options);
      }};
  command.rest = &options->words;
  command.add(path_flag("--scenario", "NAME|FILE", "take its fabric, settings and faults",
                        options->scenario));
  command.add({"--hosts", "N,...", "the host of each program (0,1,...)",
               [options](const std::string& text) { options->hosts = read_hosts(text); }});
  command.add(count_flag("--alarm-scale",
                         "make alarms come N times sooner, for tests of fixed duration",
                         {1, 1'000'000}, [options](std::uint64_t n) { options->alarm_scale = n; }));
  add_simulation_flags(command, options->request);
  return command;
}

}  // namespace rnicsim::app
