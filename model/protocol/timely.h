// TIMELY (Mittal et al., SIGCOMM 2015): a rate that follows the gradient of the round-trip time.
#pragma once

#include <cstdint>

#include "model/protocol/rnic_cc.h"

namespace rnicsim::protocol {

struct Timely {
  static constexpr uint32_t kWants = RNIC_CC_WANTS_ACKS;
  static constexpr int64_t kOne = 1 << 24;

  void operator()(const rnic_cc_event& event, rnic_cc_flow& flow) const;

  int64_t gain = 0;  ///< a, of kOne
  int64_t beta = 0;  ///< of kOne
  uint32_t low_ns = 0;
  uint32_t high_ns = 0;
  uint32_t min_rtt_ns = 0;  ///< at least 1
  uint32_t step = 0;        ///< kb/s, as is the next
  uint32_t min_rate = 0;
};

}  // namespace rnicsim::protocol
