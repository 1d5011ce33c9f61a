#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "model/sim/report.h"
#include "model/sim/time.h"

namespace rnicsim {

/// The register file and its side effects, as firmware reaches them. An access takes no time here.
class FirmwareBus {
 public:
  virtual ~FirmwareBus() = default;

  virtual std::uint32_t firmware_read(std::uint32_t offset) = 0;
  virtual void firmware_write(std::uint32_t offset, std::uint32_t value) = 0;
  /// What firmware_read() would give, with no side effect: for a debugger, and interrupt lines.
  virtual std::uint32_t firmware_peek(std::uint32_t offset) = 0;
};

/// Something that silicon would suffer in silence.
struct Mistake {
  /// As in "the DMA window is used before it is enabled; set DMA_ENABLE.ON first".
  std::string what;
  /// The register whose latest write is to blame, if one is.
  std::optional<std::uint32_t> cause = {};
  /// False if the host or an injected fault may be the cause: the run is then not failed for it.
  bool firmware_at_fault = true;
};

/// What runs the firmware: its source compiled into the model, or a core that executes its image.
class Processor {
 public:
  virtual ~Processor() = default;

  /// Called whenever Control wakes, after the hardware. Returns the cycle until which both the
  /// hardware behind the registers and the next call must wait.
  virtual sim::Cycle run(sim::Cycle now) = 0;
  /// Stops until reset().
  virtual void halt() {}
  /// Starts again from the reset vector.
  virtual void reset() {}
  /// A core tells its user, with the cycle, the PC and the symbol.
  virtual void note(const Mistake& /*mistake*/) {}
  virtual void report(sim::Report& /*report*/) const {}
};

}  // namespace rnicsim
