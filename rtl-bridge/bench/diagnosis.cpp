#include "rtl-bridge/bench/diagnosis.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "model/sim/output_file.h"
#include "rtl-bridge/bench/run_case.h"
#include "rtl-bridge/bench/transaction_file.h"

namespace rnicsim::rtl {
namespace {

namespace fs = std::filesystem;

constexpr sim::Cycle kWaveCycles = 2000;
/// Those that a viewer's window shows at first, most of them before the failure.
constexpr sim::Cycle kShownCycles = 40;

void write_waveform(const Design& design, const NicParams& params, const Children& children,
                    const std::string& stem, const char* extension, Diagnosis& diagnosis) {
  const Failure& failure = diagnosis.smallest.failure;
  const sim::Cycle cycle = failure.details.cycle;
  const RunOptions options{
      .dut = {.wave_path = stem + extension, .wave_first = cycle - std::min(cycle, kWaveCycles)}};
  const Outcome outcome =
      children.run_one([&] { return run_case(design, params, diagnosis.smallest.test, options); });
  if (outcome.signals.empty()) throw sim::InputError("the run with a waveform broke off");
  diagnosis.wave_path = options.dut.wave_path;

  const double period_ps = 1e6 / design.kit().clock_mhz(params);
  sim::OutputFile(stem + ".gtkw")
      .write_and_commit(
          gtkwave_layout(diagnosis.wave_path, outcome.signals, failure.details.place.interface,
                         static_cast<sim::Time>(period_ps * static_cast<double>(cycle)),
                         static_cast<sim::Time>(period_ps)));
  diagnosis.layout_path = stem + ".gtkw";
}

}  // namespace

Diagnosis diagnose(const Design& design, const NicParams& params, FailingCase failing,
                   const Children& children, const DiagnosisOptions& options) {
  Diagnosis diagnosis{.actions_before = failing.test.actions()};
  diagnosis.smallest = std::move(failing);
  // Every try that hangs would take as long as the timeout.
  if (options.shrink && diagnosis.smallest.failure.kind != Failure::Kind::kTimeout) {
    const TryCase attempt = [&](const TestCase& test) {
      return children.run_one([&] { return run_case(design, params, test); }).failure;
    };
    diagnosis.smallest = shrink(std::move(diagnosis.smallest),
                                *design.kit().make_generator(params, design.limits()), attempt);
  }

  if (!options.saved_as.empty()) diagnosis.case_path = fs::absolute(options.saved_as);
  const fs::path stem = fs::absolute(options.stem).lexically_normal();
  try {
    std::error_code told_by_the_first_file;
    fs::create_directories(stem.parent_path(), told_by_the_first_file);
    if (options.saved_as.empty()) {
      const std::string path = stem.string() + ".txn";
      sim::OutputFile(path).write_and_commit(
          to_text(diagnosis.smallest.test, design.kit().rules().name, design.edge()));
      diagnosis.case_path = path;
    }
    if (diagnosis.smallest.failure.kind == Failure::Kind::kMismatch) {
      try {
        write_waveform(design, params, children, stem, ".fst", diagnosis);
      } catch (const sim::InputError&) {
        // Not every build has the FST writer.
        write_waveform(design, params, children, stem, ".vcd", diagnosis);
      }
    }
  } catch (const sim::InputError& error) {
    // The verdict stands without these files.
    diagnosis.notes.emplace_back(error.what());
  }
  return diagnosis;
}

std::string gtkwave_layout(const std::string& wave_path, const std::vector<WaveSignal>& signals,
                           const std::string& first_group, sim::Time marker, sim::Time period) {
  // The zoom is minus the logarithm of the time across 200 pixels or so.
  const double zoom = -std::log2(static_cast<double>(period * kShownCycles) / 5);
  std::string text =
      fmt::format("[dumpfile] \"{}\"\n[timestart] {}\n*{:.6f} {}", wave_path,
                  marker - std::min(marker, period * kShownCycles * 3 / 4), zoom, marker);
  for (int named_marker = 0; named_marker < 26; ++named_marker) text += " -1";
  text += "\n";

  std::vector<std::string> groups{""};
  if (!first_group.empty()) groups.push_back(first_group);
  for (const WaveSignal& signal : signals) {
    if (std::ranges::find(groups, signal.group) == groups.end()) groups.push_back(signal.group);
  }
  for (const std::string& group : groups) {
    if (!group.empty()) text += fmt::format("@800200\n-{}\n", group);
    for (const WaveSignal& signal : signals) {
      if (signal.group != group) continue;
      text += signal.bits == 1 ? fmt::format("@28\n{}\n", signal.path)
                               : fmt::format("@22\n{}[{}:0]\n", signal.path, signal.bits - 1);
    }
    if (!group.empty()) text += fmt::format("@1000200\n-{}\n", group);
  }
  return text;
}

}  // namespace rnicsim::rtl
