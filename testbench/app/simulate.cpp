#include "testbench/app/simulate.h"

#include <fmt/format.h>

#include "model/sim/error.h"
#include "model/sim/output_file.h"

#include "testbench/app/console.h"
#include "testbench/app/cosim_system.h"
#include "testbench/app/fault_report.h"
#include "testbench/app/json_result.h"
#include "testbench/app/outputs.h"

#include "testbench/scenario/populate.h"

namespace rnicsim::app {
namespace {

using sim::InputError;
using testbench::Scenario;
using testbench::System;

/// Prints the warnings from number `first` on, and returns how many there are.
std::size_t warn(const System& system, std::size_t first) {
  const std::vector<std::string>& warnings = system.warnings();
  for (std::size_t i = first; i < warnings.size(); ++i) complain("warning: " + warnings[i]);
  return warnings.size();
}

void warn_of_idle_faults(const System& system) {
  for (const testbench::ScriptedFault& fault : system.faults()) {
    if (fault.fired != 0) continue;
    complain(fmt::format("warning: fault '{}' never fired: {}", fault.spec.name, why_idle(fault)));
  }
}

/// Runs the system, and prints each result as it comes.
Outcome watch(System& system, ResultTables& tables, SystemRtl& rtl, FirmwareTools& firmware,
              std::FILE* console, Guests* guests) {
  ProgressBar bar;
  const auto keep_going = [&] {
    if (const std::string news = tables.news(false); !news.empty()) {
      bar.clear();
      print(news, console);
    }
    const testbench::Progress progress = system.workload().progress();
    bar.update(progress.messages_done, progress.messages_expected, system.wheel().now());
    firmware.poll();
    return stop_signal() == 0;
  };
  try {
    if (guests != nullptr) return guests->run(system, console, [&] { firmware.poll(); });
    if (system.run(keep_going)) return {};
    return {false, fmt::format("interrupted at {:.3f} us of simulated time",
                               sim::microseconds(system.wheel().now()))};
  } catch (const InputError&) {
    throw;
  } catch (const sim::CheckFailure& failure) {
    rtl.note(failure, system);
    return {true, failure.what()};
  } catch (const std::exception& fault) {
    return {true, std::string("internal error: ") + fault.what()};
  }
}

int simulate(const Scenario& scenario, const Request& request, ResultTables::Style style,
             Outputs& outputs, SystemRtl& rtl) {
  const bool json_on_stdout = is_standard_output(request.json);
  std::FILE* console = json_on_stdout ? stderr : stdout;
  const testbench::SystemOptions options = rtl.options(outputs);
  const std::string json_path = json_on_stdout ? "" : outputs.add("--json", request.json);

  Insights insights(request.insights, outputs);
  FirmwareTools firmware(request.firmware, outputs);

  System system(scenario.settings, options);
  populate(system, scenario);
  insights.watch(system);
  firmware.watch(system);
  ResultTables tables(scenario, system.workload(), style);
  const std::size_t warned = warn(system, 0);
  print(tables.opening(), console);
  const Outcome outcome = watch(system, tables, rtl, firmware, console, request.guests);
  rtl.finish();

  // Files first: they must not be lost to a console that has gone away.
  firmware.finish(outcome.error);
  insights.finish(scenario, system, outcome.error);
  std::string json =
      request.json.empty() ? "" : json_result(scenario, system, outcome.error, insights.findings());
  if (request.guests != nullptr && !json.empty()) json = request.guests->extend(json);
  if (!json_path.empty()) sim::OutputFile(json_path).write_and_commit(json);
  const std::vector<std::string> files = outputs.keep(outcome.complete);

  print(tables.news(true) + summary(scenario, system) + insights.text(), console);
  if (!files.empty()) print(fmt::format("Wrote {}\n", fmt::join(files, ", ")), console);
  if (json_on_stdout) print(json);
  warn(system, warned);
  if (outcome.error.empty()) {
    warn_of_idle_faults(system);
    return kExitOk;
  }
  complain(outcome.error);
  return outcome.complete ? outcome.status : kExitSignal + stop_signal();
}

}  // namespace

int simulate(const Scenario& scenario, const Request& request, ResultTables::Style style) {
  catch_stop_signals();
  Outputs outputs(scenario.files);
  try {
    SystemRtl rtl(scenario, request);
    const int status = simulate(scenario, request, style, outputs, rtl);
    print(rtl.diagnose(), stderr);
    return status;
  } catch (const InputError& error) {
    if (stop_signal() == 0) throw InputError(outputs.in_users_terms(error.what()));
    // The signal also ended Verilator, or the reader of our output.
    complain("interrupted");
    return kExitSignal + stop_signal();
  }
}

void add_simulation_flags(Command& command, Request& request) {
  const char* group = "Simulation";
  add_settings_flags(command, request.overrides, group);
  command.add(seed_flag(request.overrides), group);
  command.add({"--rtl", "all|BLOCK,...", "run RTL in lock-step with the model",
               [&request](const std::string& blocks) { request.rtl = blocks; }},
              group);
  Flag rtl_dir =
      path_flag("--rtl-dir", "DIR", "take the SystemVerilog from this folder", request.rtl_dir);
  rtl_dir.needs = "--rtl";
  command.add(rtl_dir, group);

  group = "Output";
  command.add(path_flag("--pcap", "FILE", "write every frame, both directions", request.pcap),
              group);
  command.add(path_flag("--wave", "FILE", "write a waveform, .fst or .vcd", request.wave), group);
  command.add(path_flag("--record", "MODULE=FILE",
                        "log a module's transactions for `rnicsim cosim`", request.record),
              group);
  command.add({"--no-diagnosis", "", "after an RTL mismatch, neither shrink it nor write files",
               [&request](const std::string&) { request.diagnosis = false; }},
              group);
  command.add(json_flag(request.json), group);
  add_insight_flags(command, request.insights);
  add_firmware_flags(command, request.overrides, request.firmware);
}

}  // namespace rnicsim::app
