// The input `write` of module `doorbell`, as writes to addresses.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "rtl-bridge/buses/buses.h"

namespace rnicsim::rtl {

class DoorbellWrites {
 public:
  struct Write {
    std::uint64_t address = 0;
    std::vector<std::uint8_t> bytes;
  };

  /// Throws InputError for a mistake in the bus's `address` or `value`.
  explicit DoorbellWrites(const BusSetting& setting);

  /// The oldest, which is on offer until taken().
  std::optional<Write> offer(sim::Cycle cycle);
  void taken();
  /// Whether the stimulus wants a gap on one of the bus's channels.
  [[nodiscard]] bool stalls(std::uint32_t channel) const;

 private:
  Exchange& exchange_;
  std::uint64_t base_;
  std::vector<Term> address_;
  std::vector<Term> value_;
  sim::Cycle first_ = 0;
};

std::unique_ptr<Transactor> make_axi_doorbells(const BusSetting& setting);

}  // namespace rnicsim::rtl
