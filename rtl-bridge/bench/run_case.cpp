#include "rtl-bridge/bench/run_case.h"

#include <algorithm>
#include <array>
#include <ctime>

#include "rtl-bridge/bench/code_coverage.h"
#include "rtl-bridge/bench/history.h"
#include "rtl-bridge/bench/traffic.h"

namespace rnicsim::rtl {
namespace {

/// Between episodes, so that a reset has room in the waveform.
constexpr sim::Cycle kResetCycles = 8;

constexpr std::array kPaceBins{"bench: back to back", "bench: gaps in the inputs",
                               "bench: stalls on the outputs", "bench: gaps and stalls"};
constexpr const char* kResetBin = "bench: reset with work in flight";
constexpr const char* kPacketResetBin = "bench: reset inside a packet";

std::uint64_t cpu_ns() {
  timespec time{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
}

class Run {
 public:
  Run(const Design& design, const NicParams& params, const RunOptions& options)
      : design_(design),
        params_(params),
        options_(options),
        dut_(design, design.top(), options.dut),
        history_(design.edge()) {
    if (options.bins) bins_ = design.kit().make_coverage(params, design.limits(), coverage_);
    dut_.on_transaction.listen([this](const Transaction& transaction) {
      history_.add(transaction);
      if (bins_) bins_->see(transaction);
      traffic_->see(transaction);
    });
  }

  Outcome run(const TestCase& test) {
    const std::uint64_t start = cpu_ns();
    for (std::size_t index = 0; index < test.episodes.size() && !outcome_.failure; ++index) {
      run(test.episodes[index]);
      if (outcome_.failure) outcome_.failure->episode = index;
    }
    outcome_.cpu_ns = cpu_ns() - start;
    outcome_.totals = dut_.totals();
    if (!outcome_.failure && outcome_.totals.compared == 0) {
      note(RtlFailure({{design_.top()}, origin_, "compared", "at least one output", "none"}));
    }
    gather();
    return std::move(outcome_);
  }

 private:
  void run(const Episode& episode) {
    const ModuleKit& kit = design_.kit();
    const sim::Kernel kernel;
    sim::Wheel wheel({.seed = episode.seed, .lookahead = sim::kSecond});
    sim::Clock clock(wheel, sim::Clock::hertz_from_mhz(kit.clock_mhz(params_)));
    Traffic traffic(clock, design_, episode,
                    kit.make_environment(params_, sim::Random(sim::mix(episode.seed))));
    traffic_ = &traffic;
    if (bins_) bins_->reset();
    const MakeGolden golden = [&](EdgeStreams& streams) {
      return kit.make_golden("golden", clock, params_, streams);
    };
    std::unique_ptr<sim::Block> block;
    try {
      block = dut_.place(clock, traffic.streams(), golden, origin_);
      const bool cut_off = episode.reset_at != sim::kNever;
      wheel.run_until(cut_off ? clock.time_of(episode.reset_at) : sim::kNever);
      count(episode, !wheel.idle());
      if (wheel.idle()) finish(clock.now());
    } catch (const RtlFailure& failure) {
      note(failure).actions_begun = traffic.actions_begun();
    } catch (const sim::CheckFailure& failure) {
      const RtlFailure::Details details{.cycle = origin_ + clock.now()};
      note(failure.what(), details).actions_begun = traffic.actions_begun();
    }
    origin_ += clock.now() + kResetCycles;
    history_.add_reset(origin_);
  }

  void finish(sim::Cycle cycle) {
    dut_.check_nothing_owed();
    if (const std::optional<std::uint32_t> input = traffic_->backlog()) {
      fail({design_.top(), design_.edge().interfaces[*input].name}, origin_ + cycle, "ready",
           "every input taken", "some never were");
    }
  }

  Failure& note(const RtlFailure& failure) { return note(failure.what(), failure.details()); }
  Failure& note(const std::string& message, const RtlFailure::Details& details) {
    return outcome_.failure.emplace(
        Failure{.message = message, .details = details, .before = history_.lines()});
  }

  /// The bench's own bins, which are declared by a case that aims at them.
  void count(const Episode& episode, bool in_flight) {
    const auto count = [this](const char* bin, bool hit) {
      coverage_.declare(bin);
      coverage_.hit(bin, hit);
    };
    if (episode.reset_at != sim::kNever) {
      count(kResetBin, in_flight);
      if (has_long_packets(episode)) count(kPacketResetBin, traffic_->inside_packet());
      return;
    }
    unsigned pace = 0;
    for (std::size_t index = 0; index < episode.paces.size(); ++index) {
      const bool input = design_.edge().interfaces[index].direction == Interface::Direction::kInput;
      if (episode.paces[index].stall != 0) pace |= input ? 1U : 2U;
    }
    count(kPaceBins.at(pace), !episode.actions.empty());
  }

  [[nodiscard]] bool has_long_packets(const Episode& episode) const {
    // Without exact comparison the transactors take packets off their streams ahead of the RTL.
    if (!std::ranges::all_of(design_.comparisons(), &Comparison::exact)) return false;
    return std::ranges::any_of(episode.actions, [this](const Action& action) {
      return std::ranges::any_of(action.inputs, [this](const Transaction& input) {
        return design_.edge().interfaces[input.interface].kind == Interface::Kind::kPackets &&
               input.bytes.size() > beat_bytes_of(design_);
      });
    });
  }

  void gather() {
    if (!options_.dut.wave_path.empty()) outcome_.signals = dut_.wave_signals();
    dut_.close_waveform();
    if (options_.bins) outcome_.bins = coverage_.hits();
    if (options_.code_coverage) outcome_.points = read_points(dut_);
    if (options_.dut.record_pins && !outcome_.failure) {
      const std::uint64_t start = cpu_ns();
      outcome_.totals.cycles = dut_.replay();
      outcome_.replay_ns = cpu_ns() - start;
    }
  }

  const Design& design_;
  const NicParams& params_;
  const RunOptions& options_;
  Dut dut_;
  History history_;
  Coverage coverage_;
  std::unique_ptr<CoverageModel> bins_;
  Traffic* traffic_ = nullptr;  // of the present episode
  sim::Cycle origin_ = 0;
  Outcome outcome_;
};

}  // namespace

Outcome run_case(const Design& design, const NicParams& params, const TestCase& test,
                 const RunOptions& options) {
  return Run(design, params, options).run(test);
}

}  // namespace rnicsim::rtl
