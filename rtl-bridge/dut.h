// One instance of a design under test, with its transactors and scoreboard.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "model/sim/probe.h"
#include "rtl-bridge/binding/binding.h"
#include "rtl-bridge/cosim.h"
#include "rtl-bridge/design.h"
#include "rtl-bridge/failure.h"

namespace rnicsim::rtl {

class Waveform;

struct DutOptions {
  bool scoreboard = true;
  /// A .fst or .vcd file of the cycles from `wave_first` to `wave_last`; empty for none.
  std::string wave_path;
  sim::Cycle wave_first = 0;
  sim::Cycle wave_last = sim::kNever;
  Waveform* shared_waveform = nullptr;  ///< instead of `wave_path`: one that has other blocks too
  bool record_pins = false;             ///< for replay()
};

/// A signal of the waveform, for a viewer's layout.
struct WaveSignal {
  std::string group;  ///< an interface's name; empty for clocks, resets and other ports
  std::string path;   ///< dotted, from the top scope, without a bit range
  std::uint32_t bits = 0;
};

/// It needs no SystemC kernel, and may outlive several. Every failure is an RtlFailure that comes
/// out of Wheel::run_until() or finish().
class Dut {
 public:
  /// `subject` names it in failures and in the waveform: "nic0.builder".
  Dut(const Design& design, std::string subject, const DutOptions& options = {});
  ~Dut();
  Dut(const Dut&) = delete;
  Dut& operator=(const Dut&) = delete;

  /// Puts the RTL on `streams`, as their inputs' reader and their outputs' writer, and resets it.
  /// `golden` is called, with shadow streams, only if a comparison needs the cycle-accurate model.
  ///
  /// For a reset in mid-run, stop the wheel at any cycle, destroy the block and its streams, and
  /// call this again, in a fresh Kernel if need be. The RTL keeps its state but for what its reset
  /// clears; transactors and scoreboard start anew; totals, coverage and the waveform go on.
  /// `origin` is added to the clock's cycles in failures, transactions and the waveform.
  ///
  /// Unless an interface is exact, input packets are stored whole before the RTL sees them, and
  /// the gaps within them on its pins come from their stream's StreamConfig::stall.
  [[nodiscard]] std::unique_ptr<sim::Block> place(sim::Clock& clock, EdgeStreams& streams,
                                                  const MakeGolden& golden, sim::Cycle origin = 0);

  /// Every whole transaction, in either direction and in the golden block's terms: an input once
  /// the RTL has taken it, an output once it has passed. Listen before place().
  sim::Probe<const Transaction&> on_transaction;

  /// Call it when the wheel has gone idle, while the block exists. Throws RtlFailure if an input
  /// was never taken, an output is owed or unfinished, or nothing at all was compared.
  void finish();
  /// The same, but comparing nothing is allowed.
  void check_nothing_owed();
  /// Completes the waveform. Call it after a failure too.
  void close_waveform();
  [[nodiscard]] std::vector<WaveSignal> wave_signals() const;

  [[nodiscard]] BlockTotals totals() const;
  /// A file for verilator_coverage. Needs DesignOptions::coverage.
  void write_coverage(const std::string& path) const;
  /// Drives a fresh instance with the recorded input pins and nothing else: no model, no streams,
  /// no checks. Returns the cycles clocked. Needs DutOptions::record_pins.
  [[nodiscard]] std::uint64_t replay() const;

  struct State;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace rnicsim::rtl
