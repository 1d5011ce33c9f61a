#include "rtl-bridge/bench/regression.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "rtl-bridge/bench/run_case.h"

namespace rnicsim::rtl {
namespace {

constexpr int kTimings = 5;
constexpr std::uint32_t kTimedActions = 10'000;

class Runner {
 public:
  Runner(const Design& design, const NicParams& params, const RegressionOptions& options)
      : design_(design), params_(params), options_(options), result_{design, design.notes()} {
    if (options.stimulus_path.empty()) return;
    file_ = load_stimulus(options.stimulus_path, design, params);
    result_.notes.insert(result_.notes.end(), file_->notes.begin(), file_->notes.end());
  }

  Regression run() {
    const std::uint64_t seeds = saved() ? 1 : options_.seeds.value_or(file_ ? 4 : 8);
    options_.children.run(
        seeds, [this](std::size_t index) { return run_seed(index); },
        [this](std::size_t index, Outcome outcome) {
          const bool go_on = !outcome.failure || !options_.stop_at_failure;
          add(options_.first_seed + index, std::move(outcome));
          return go_on;
        });
    const SeedResult* failed = result_.first_failure();
    if (failed == nullptr) {
      if (options_.cost) result_.cost = measure();
    } else if (!options_.failure_folder.empty()) {
      look_into(failed->seed, *failed->failure);
    }
    return std::move(result_);
  }

 private:
  [[nodiscard]] bool saved() const { return file_ && file_->saved; }

  [[nodiscard]] TestCase case_of(std::uint64_t seed) const {
    if (!file_) return random_case(design_, params_, options_.random, seed);
    return file_->paced(design_.edge(), options_.random.stalls ? seed : 1);
  }

  [[nodiscard]] Outcome run_seed(std::size_t index) const {
    return run_case(design_, params_, case_of(options_.first_seed + index),
                    {.dut = {.wave_path = index == 0 ? options_.wave_path : ""},
                     .bins = !saved(),
                     .code_coverage = options_.code_coverage});
  }

  void add(std::uint64_t seed, Outcome outcome) {
    outcome.totals.mismatches = outcome.failure ? 1 : 0;
    result_.totals += outcome.totals;
    for (const auto& [bin, hits] : outcome.bins) result_.bins[bin] += hits;
    for (const auto& [point, hits] : outcome.points) result_.points[point] += hits;
    result_.seeds.push_back(
        {seed, std::move(outcome.failure), outcome.totals.compared, outcome.cpu_ns});
  }

  void look_into(std::uint64_t seed, const Failure& failure) {
    namespace fs = std::filesystem;
    std::string name = fmt::format("{}-seed{}", design_.top(), seed);
    if (file_) {
      const std::string file = fs::path(options_.stimulus_path).stem();
      name = saved() ? file : file + "-" + name;
    }
    result_.diagnosis = diagnose(design_, params_, {case_of(seed), failure}, options_.children,
                                 {.stem = fs::path(options_.failure_folder) / name,
                                  .shrink = options_.shrink && !saved(),
                                  .saved_as = saved() ? options_.stimulus_path : ""});
  }

  [[nodiscard]] Cost measure() const {
    // A short case would measure little but the start of a process.
    CaseOptions random = options_.random;
    random.actions = std::max(random.actions, kTimedActions);
    const TestCase test = file_ ? case_of(options_.first_seed)
                                : random_case(design_, params_, random, options_.first_seed);
    const auto timed = [&](const RunOptions& options) {
      Outcome outcome =
          options_.children.run_one([&] { return run_case(design_, params_, test, options); });
      if (outcome.failure) throw sim::CheckFailure("--cost: " + outcome.failure->message);
      return outcome;
    };
    Cost cost;
    for (int timing = 0; timing < kTimings; ++timing) {
      cost.cosim_ns = std::min(cost.cosim_ns, timed({}).cpu_ns);
      const Outcome replay = timed({.dut = {.record_pins = true}});
      cost.replay_ns = std::min(cost.replay_ns, replay.replay_ns);
      cost.cycles = replay.totals.cycles;
    }
    return cost;
  }

  const Design& design_;
  const NicParams& params_;
  const RegressionOptions& options_;
  std::optional<FileStimulus> file_;
  Regression result_;
};

}  // namespace

std::size_t Regression::failures() const {
  return std::ranges::count_if(seeds,
                               [](const SeedResult& seed) { return seed.failure.has_value(); });
}

const SeedResult* Regression::first_failure() const {
  const auto found =
      std::ranges::find_if(seeds, [](const SeedResult& seed) { return seed.failure.has_value(); });
  return found == seeds.end() ? nullptr : &*found;
}

double Regression::cycles_per_cpu_second() const {
  std::uint64_t cpu_ns = 0;
  for (const SeedResult& seed : seeds) cpu_ns += seed.cpu_ns;
  return cpu_ns == 0 ? 0 : 1e9 * static_cast<double>(totals.cycles) / static_cast<double>(cpu_ns);
}

Regression run_regression(const Design& design, const NicParams& params,
                          const RegressionOptions& options) {
  return Runner(design, params, options).run();
}

}  // namespace rnicsim::rtl
