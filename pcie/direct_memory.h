#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "model/sim/time.h"

namespace rnicsim::pcie {

/// A faster way than TLM into a host that runs on the same wheel. The root complex may use it a
/// little late, and for a whole train of TLPs at once, as long as nobody can tell.
class DirectMemory {
 public:
  struct Range {
    std::uint16_t function = 0;
    std::uint64_t address = 0;
    std::uint32_t bytes = 0;
  };

  virtual ~DirectMemory() = default;

  /// Whether `range` is mapped, and nothing waits for a write to it. This holds until software
  /// runs.
  [[nodiscard]] virtual bool is_quiet(const Range& range) const = 0;
  /// Only to a range that is quiet.
  virtual void write(std::uint64_t address, std::span<const std::uint8_t> bytes) = 0;
  /// False if the bytes are not all mapped for `function`.
  virtual bool read(std::uint16_t function, std::uint64_t address, std::span<std::uint8_t> out) = 0;
  /// When the memory is done with a TLP that came at `arrival`. Asked once for each, in order.
  virtual sim::Time finish(const Range& range, bool write, sim::Time arrival) = 0;
  [[nodiscard]] virtual sim::Time least_latency() const = 0;

  /// Set by the root complex. The host calls it each time before its software runs.
  std::function<void()> before_software;
};

}  // namespace rnicsim::pcie
