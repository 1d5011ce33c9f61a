// A window in the manner of Ultra Ethernet's NSCC, driven by echoed ECN marks and queueing delay.
#pragma once

#include <cstdint>

#include "model/protocol/rnic_cc.h"

namespace rnicsim::protocol {

struct Nscc {
  static constexpr uint32_t kWants = RNIC_CC_WANTS_ACKS | RNIC_CC_WANTS_ECN_ECHO;

  void operator()(const rnic_cc_event& event, rnic_cc_flow& flow) const;

  uint32_t base_rtt_ns = 0;  ///< of the network's longest path, unloaded
  uint32_t target_ns = 0;    ///< queueing delay; at least 1
};

}  // namespace rnicsim::protocol
