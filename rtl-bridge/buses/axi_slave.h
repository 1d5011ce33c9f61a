// The slave of a design's AXI bus, and the memories that may lie behind it.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "rtl-bridge/buses/buses.h"

namespace rnicsim::rtl {

/// The bytes of one burst.
struct Access {
  std::uint64_t address = 0;
  std::vector<std::uint8_t> bytes;
  std::vector<std::uint8_t> good;  ///< for each: a write has its strobe, or a read has got it
  std::uint32_t awaited = 0;       ///< answers still to come from the memory
  sim::Cycle began = 0;
};

/// Turns accesses into a golden module's outputs, and its inputs into their answers.
class Memory {
 public:
  /// The interfaces whose pace the bus follows.
  struct Paces {
    std::uint32_t requests = 0;
    std::uint32_t answers = 0;
  };

  virtual ~Memory() = default;

  [[nodiscard]] virtual Paces paces() const = 0;
  /// Whether a read and a write of any length may come in this cycle.
  [[nodiscard]] virtual bool has_room() const = 0;
  /// These two throw RtlFailure.
  virtual void read(const std::shared_ptr<Access>& access, sim::Cycle cycle) = 0;
  virtual void write(const std::shared_ptr<Access>& access, sim::Cycle cycle) = 0;
  /// Takes the answers that have come. True if there was one.
  virtual bool collect(sim::Cycle cycle) = 0;
  virtual void finish(sim::Cycle /*cycle*/) const {}
};

/// Behind the link of module `dma`.
std::unique_ptr<Memory> make_host_memory(const BusSetting& setting);
/// The table of module `qp_cache`.
std::unique_ptr<Memory> make_line_memory(const BusSetting& setting);

std::unique_ptr<Transactor> make_axi_slave(const BusSetting& setting,
                                           std::unique_ptr<Memory> memory);

}  // namespace rnicsim::rtl
