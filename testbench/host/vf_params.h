#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "testbench/driver/driver_params.h"

namespace rnicsim::testbench {

/// A value for each VF, from the first. The last one holds for the rest.
struct PerVf {
  std::vector<std::uint32_t> values;

  [[nodiscard]] std::uint32_t of(std::uint32_t vf) const {
    return values[std::min<std::size_t>(vf, values.size()) - 1];
  }
};

/// What a host gives its VFs.
struct VfParams {
  PerVf qps{{1024}};
  PerVf cqs{{128}};
  PerVf mrs{{512}};
  PerVf srqs{{32}};
  PerVf mbps{{0}};  ///< 0 is no limit
  std::uint32_t burst_bytes = 32768;

  void declare(sim::ParamSet& params);
};

/// VF 2 of host 0 is 02:00:02:00:00:01, and 10.2.0.1 or 2001:db8::200:1. Function 0 has the address
/// of its host.
PortAddress address_of_function(std::uint32_t host, std::uint16_t function, RoceVersion roce);

}  // namespace rnicsim::testbench
