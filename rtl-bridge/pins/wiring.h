// The pins of one interface of a design, found and checked.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "rtl-bridge/binding/view.h"
#include "rtl-bridge/pins/beat_pins.h"

namespace rnicsim::rtl {

/// A handshake, and the parallel ports that go with it.
struct Channel {
  Pin valid;                    ///< a level has none
  std::vector<Pin> also_valid;  ///< an output is valid only while these are high too
  Pin ready;
  Pin packed;  ///< a whole record
  std::vector<Pin> fields;
  std::vector<Pin> presence;   ///< those of `fields` that say whether a header is there
  std::size_t first_term = 0;  ///< which of the view's terms `fields` start with

  /// Which inputs come this way, if not all.
  std::optional<Condition> when;

  [[nodiscard]] bool offers() const {
    bool all = valid.high();
    for (const Pin& pin : also_valid) all = all && pin.high();
    return all;
  }
  [[nodiscard]] bool accepts() const { return !ready || ready.high(); }

  void show(const Seen& seen) const;
  /// `seen.values` has its full size.
  void read(Seen& seen) const;
};

struct Wiring {
  /// `interface` and `ports` outlive it. Throws InputError.
  Wiring(PinBank& bank, const Interface& interface, const InterfaceBinding& ports);

  /// Whether it can be run beat for beat beside the model, on streams of `beat_bytes`.
  [[nodiscard]] bool fits_lockstep(std::uint32_t beat_bytes) const;
  [[nodiscard]] bool is_level() const { return !channels[0].valid; }
  [[nodiscard]] HoldCheck hold_check(std::size_t channel) const;
  /// A record of zeros as the design sees it, which is what a level is after reset.
  [[nodiscard]] Seen zero() const;

  const InterfaceBinding& binding;
  std::optional<BeatPins> beats;
  View view;
  std::vector<Channel> channels;
};

}  // namespace rnicsim::rtl
