#pragma once

#include <cstdint>
#include <string>

#include "rtl-bridge/pins/bus_pins.h"
#include "rtl-bridge/pins/failure.h"

namespace rnicsim::rtl {

/// Which bytes each beat of an AXI burst may carry.
struct Burst {
  enum Type : std::uint8_t { kFixed, kIncrementing, kWrapping, kReserved };
  struct Span {
    std::uint64_t address = 0;
    std::uint32_t bytes = 0;
  };

  [[nodiscard]] Span beat(std::uint32_t number) const;
  [[nodiscard]] Span whole() const;

  std::uint64_t id = 0;
  std::uint64_t address = 0;
  std::uint32_t beats = 1;
  std::uint32_t size = 1;  ///< of a beat, in bytes
  Type type = kIncrementing;
};

/// What the channel "aw" or "ar" says of a burst.
class BurstPins {
 public:
  BurstPins(const BusPins& pins, const std::string& channel);

  /// Throws RtlFailure for one that AXI forbids.
  [[nodiscard]] Burst read(const Place& place, sim::Cycle cycle) const;

 private:
  std::string channel_;
  Pin id_, address_, length_, size_, type_;
  std::uint32_t lanes_;
};

}  // namespace rnicsim::rtl
