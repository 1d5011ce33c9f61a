#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <vector>

#include "rtl-bridge/kits/edge_streams.h"
#include "rtl-bridge/pins/wiring.h"

namespace rnicsim::rtl {

/// The pins that a model would have if it were RTL, expanded from its bursts for a waveform. It
/// only listens. A model does not say when it could have transferred, so an input's ready and both
/// halves of an output's handshake are high only in the cycles of a transfer.
class ModelPins {
 public:
  /// `on_activity` is called before more beats are queued, so that old ones can be shown first.
  ModelPins(EdgeStreams& streams, std::function<void()> on_activity);

  [[nodiscard]] const PinBank& bank() const { return bank_; }
  /// The next cycle in which a pin is known to change, or kNever. Final once it is in the past.
  [[nodiscard]] sim::Cycle next_cycle() const;
  /// Sets the pins as they are in next_cycle().
  void show(sim::Cycle cycle);

 private:
  struct Beat {
    sim::Cycle visible = 0;
    std::vector<std::uint8_t> bytes;
    bool last = false;
    bool error = false;
  };

  struct Lane {
    Lane(PinBank& bank, const Interface& interface, const InterfaceBinding& ports);

    Beat& queue(sim::Cycle written);
    void show(sim::Cycle cycle);

    Wiring wiring;
    bool is_input;
    bool valid = false;
    bool ready = false;
    sim::Ring<Beat> beats;
    sim::Ring<sim::Run> transfers;
  };

  void listen(Lane& lane, sim::ByteStream& stream);
  void listen(Lane& lane, RecordStream& stream);

  std::function<void()> on_activity_;
  Edge edge_;
  Binding binding_;
  PinBank bank_;
  std::deque<Lane> lanes_;
  sim::Cycle shown_ = 0;
};

}  // namespace rnicsim::rtl
