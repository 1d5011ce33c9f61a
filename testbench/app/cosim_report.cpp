#include "testbench/app/cosim_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <sstream>

#include "rtl-bridge/bench/code_coverage.h"
#include "rtl-bridge/bench/history.h"
#include "rtl-bridge/verilate/subprocess.h"
#include "traces/text/words.h"

namespace rnicsim::app {
namespace {

constexpr std::size_t kMostHolesShown = 40;
constexpr std::size_t kMostTogglesShown = 10;
constexpr std::size_t kMostInputsShown = 12;
constexpr std::size_t kMostFailuresShown = 10;

std::string listed(const std::vector<std::string>& lines, std::size_t most = SIZE_MAX) {
  std::string text;
  for (std::size_t index = 0; index < std::min(lines.size(), most); ++index) {
    text += fmt::format("    {}\n", lines[index]);
  }
  if (lines.size() > most) text += fmt::format("    and {} more\n", lines.size() - most);
  return text;
}

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

std::vector<std::string> stimulus_lines(const rtl::TestCase& test, const rtl::Edge& edge) {
  std::vector<std::string> lines;
  for (const rtl::Episode& episode : test.episodes) {
    if (!lines.empty()) lines.emplace_back("reset");
    if (!episode.set_up.empty()) lines.push_back(counted(episode.set_up.size(), "set-up input"));
    for (std::size_t index = 0; index < episode.paces.size(); ++index) {
      const rtl::Interface& interface = edge.interfaces[index];
      if (episode.paces[index].is_free()) continue;
      const bool input = interface.direction == rtl::Interface::Direction::kInput;
      lines.push_back(fmt::format("{} on {}", input ? "gaps" : "stalls", interface.name));
    }
    for (const rtl::Action& action : episode.actions) {
      if (action.wait != 0) lines.push_back("wait " + counted(action.wait, "cycle"));
      for (const rtl::Transaction& input : action.inputs) {
        const rtl::Interface& interface = edge.interfaces[input.interface];
        lines.push_back(fmt::format("{}: {}", interface.name, describe(interface, input)));
      }
    }
    if (episode.reset_at != sim::kNever) {
      lines.push_back("cut off after " + counted(episode.reset_at, "cycle"));
    }
  }
  return lines;
}

std::string smallest_text(const CosimResult& result, const rtl::Diagnosis& diagnosis) {
  const rtl::TestCase& test = diagnosis.smallest.test;
  std::string text;
  if (test.actions() < diagnosis.actions_before) {
    text += fmt::format("  Shrunk from {} to {}:\n", counted(diagnosis.actions_before, "action"),
                        test.actions());
    text += listed(stimulus_lines(test, result.regression.design.edge()), kMostInputsShown);
    text += fmt::format("  That gives: {}\n", diagnosis.smallest.failure.message);
  }
  if (!diagnosis.layout_path.empty()) {
    text += fmt::format("  Waveform:  gtkwave {} {}\n", rtl::shell_word(diagnosis.wave_path),
                        rtl::shell_word(diagnosis.layout_path));
  }
  for (const std::string& note : diagnosis.notes) text += fmt::format("  Not written: {}\n", note);
  return text;
}

std::string coverage_text(std::string_view label, const rtl::Covered& covered,
                          std::string_view unit, std::size_t most) {
  return fmt::format("  {:<9} {} of {} {} ({:.1f}%){}\n", label, covered.hit, covered.total, unit,
                     covered.percent(), covered.holes.empty() ? "" : "; not hit:") +
         listed(covered.holes, most);
}

std::string counts_text(std::string_view label, const rtl::Counts& counts) {
  std::vector<std::string> words;
  for (const auto& [name, count] : counts) words.push_back(fmt::format("{} {}", name, count));
  return words.empty() ? "" : fmt::format("  {:<9} {}\n", label, fmt::join(words, ", "));
}

std::string modes_of(const rtl::Design& design) {
  std::set<std::string> modes;
  for (std::uint32_t index = 0; index < design.edge().interfaces.size(); ++index) {
    const bool output =
        design.edge().interfaces[index].direction == rtl::Interface::Direction::kOutput;
    if (output && design.maps(index)) modes.insert(to_string(design.comparisons()[index]));
  }
  return fmt::format("{}", fmt::join(modes, ", "));
}

std::string failures_text(const CosimResult& result) {
  std::string text;
  std::vector<std::string> others;
  for (const rtl::SeedResult& seed : result.regression.seeds) {
    if (!seed.failure) continue;
    if (text.empty()) {
      text = failure_text(result, seed);
    } else {
      others.push_back(fmt::format("seed {}: {}", seed.seed, seed.failure->message));
    }
  }
  return others.empty() ? text : text + "  Also failed:\n" + listed(others, kMostFailuresShown);
}

}  // namespace

std::string CosimResult::error() const {
  for (const rtl::SeedResult& seed : regression.seeds) {
    if (seed.failure) return seed.failure->message;
  }
  if (holes_fail && regression.bins.empty()) return "--fail-on-holes: a saved case counts no bins";
  const std::size_t holes = rtl::covered_bins(regression.bins).holes.size();
  if (!holes_fail || holes == 0) return "";
  return fmt::format("{} has {} not hit", regression.design.top(), counted(holes, "bin"));
}

std::string failure_text(const CosimResult& result, const rtl::SeedResult& seed) {
  const rtl::Failure& failure = seed.failure.value();
  std::string text = fmt::format("  Seed {}: {}\n", seed.seed, failure.message);
  if (!failure.printed.empty()) text += "  The RTL printed:\n" + listed(lines_of(failure.printed));
  if (!failure.before.empty()) text += "  Before it:\n" + listed(failure.before);
  return &seed == result.regression.first_failure() ? text + diagnosis_text(result) : text;
}

std::string diagnosis_text(const CosimResult& result) {
  const std::optional<rtl::Diagnosis>& diagnosis = result.regression.diagnosis;
  return (diagnosis ? smallest_text(result, *diagnosis) : "") +
         fmt::format("  Reproduce: {}\n", result.reproduce);
}

std::string to_text(const CosimResult& result) {
  const rtl::Regression& run = result.regression;
  const rtl::Design& design = run.design;
  const std::string_view module = design.kit().rules().name;
  const std::string seeds = counted(run.seeds.size(), "seed");
  std::string text = fmt::format(
      "{} {}{}: {}, {} compared ({}), {}, {:.2f} M cycles per CPU second\n",
      result.error().empty() ? "PASS" : "FAIL", design.top(),
      design.top() == module ? "" : fmt::format(" as {}", module),
      run.failures() == 0 ? seeds : fmt::format("{} of {} failed", run.failures(), seeds),
      counted(run.totals.compared, "transaction"), modes_of(design),
      counted(run.totals.cycles, "cycle"), run.cycles_per_cpu_second() / 1e6);
  for (const std::string& note : run.notes) text += fmt::format("  {:<9} {}\n", "note", note);
  text += counts_text("waived", run.totals.waived) + counts_text("unmapped", run.totals.unmapped);
  // Runs that broke off leave holes that mean nothing.
  if (run.failures() != 0) return text + failures_text(result);

  if (!run.bins.empty()) {
    text += coverage_text("function", rtl::covered_bins(run.bins), "bins", kMostHolesShown);
  }
  if (!run.points.empty()) {
    text += coverage_text("lines", rtl::covered_lines(run.points), "blocks and branches",
                          kMostHolesShown);
    text += coverage_text("toggles", rtl::covered_toggles(run.points), "bits", kMostTogglesShown);
  }
  if (run.cost) {
    const auto each = [&](std::uint64_t ns) {
      return static_cast<double>(ns) / static_cast<double>(run.cost->cycles);
    };
    text +=
        fmt::format("  {:<9} {:.2f} times a bare replay: {:.0f} against {:.0f} ns a cycle\n",
                    "cost", run.cost->ratio(), each(run.cost->cosim_ns), each(run.cost->replay_ns));
  }
  return text;
}

std::string own_command(const std::vector<std::string>& words) {
  std::error_code unknown;
  const std::string program = std::filesystem::read_symlink("/proc/self/exe", unknown);
  std::string command = unknown ? "rnicsim" : rtl::shell_word(program);
  for (const std::string& word : words) command += " " + rtl::shell_word(word);
  return command;
}

}  // namespace rnicsim::app
