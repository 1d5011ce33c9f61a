#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "model/sim/clock.h"
#include "rtl-bridge/dut.h"
#include "rtl-bridge/model_pins.h"
#include "traces/wave/wave_writer.h"

namespace rnicsim::rtl {

/// The pins of many blocks in one file, a track for each. The values of cycle c appear at edge c,
/// and a transfer takes place at the end of the cycle. A track's clock runs only in the cycles
/// that are recorded.
class Waveform {
 public:
  explicit Waveform(const std::string& path) : writer_(path) {}

  /// The ports as a track shows them: a record's fields each by itself.
  static std::vector<WaveSignal> signals_of(const std::string& scope, const PinBank& bank);

  /// For RTL, which calls record() as it goes. Of `signals`, the registers are shown.
  std::size_t add_track(const std::string& scope, const PinBank& bank, std::span<const Pin> clocks,
                        std::span<const SignalInfo> signals = {});
  /// `cycle` is the present one.
  void record(std::size_t track, const sim::Clock& clock, sim::Cycle cycle);

  /// For a model, whose cycles are recorded once they are past.
  void add_track(const std::string& scope, const sim::Clock& clock,
                 std::unique_ptr<ModelPins> pins);
  void record_before(sim::Time time);

  void close();

 private:
  struct Tap {
    traces::WaveWriter::Signal signal = 0;
    const std::uint8_t* data = nullptr;
    std::uint32_t lsb = 0;
  };

  struct Track {
    std::vector<traces::WaveWriter::Signal> clocks;
    std::vector<Tap> taps;
    std::unique_ptr<ModelPins> model;
    const sim::Clock* model_clock = nullptr;
    sim::Time falls = sim::kNever;

    [[nodiscard]] sim::Time next_time() const;
  };

  void rise(Track& track, const sim::Clock& clock, sim::Cycle cycle);

  traces::WaveWriter writer_;
  std::vector<Track> tracks_;
  sim::Time latest_ = 0;
};

}  // namespace rnicsim::rtl
