// What the PF's driver knows of virtual functions. VFs count from 1.
#pragma once

#include <cstdint>

#include "model/protocol/ethernet.h"

namespace rnicsim::testbench {

/// One BAR of all the VFs.
struct VfBar {
  std::uint64_t first = 0;  ///< bus address
  std::uint64_t bytes = 0;  ///< of each

  [[nodiscard]] std::uint64_t of(std::uint16_t vf) const { return first + (vf - 1U) * bytes; }
};

/// The VFs as the SR-IOV capability describes them.
struct VfLayout {
  std::uint16_t count = 0;
  std::uint16_t device_id = 0;
  VfBar registers;
  VfBar doorbells;
};

struct VfConfig {
  protocol::MacAddress mac{};
  std::uint32_t qps = 0;
  std::uint32_t cqs = 0;
  std::uint32_t keys = 0;
  std::uint32_t srqs = 0;
};

}  // namespace rnicsim::testbench
