#pragma once

#include <cstdint>
#include <string>

#include "model/mac/mac_common.h"
#include "model/sim/block.h"

namespace rnicsim {

/// One direction of the traffic counters that Linux shows in
/// /sys/class/infiniband/*/ports/1/counters. They count RoCE frames only, looped ones included.
class PortTraffic {
 public:
  /// `direction` is "xmit" or "rcv".
  PortTraffic(sim::Block& mac, const std::string& direction)
      : words_(mac, "port_" + direction + "_data", "RoCE frames with FCS, in units of 4 bytes"),
        packets_(mac, "port_" + direction + "_packets", "RoCE frames, looped ones included"),
        unicast_(mac, "unicast_" + direction + "_packets", "RoCE frames for a single port"),
        multicast_(mac, "multicast_" + direction + "_packets", "RoCE frames for a group address") {}

  /// `frame` is without its FCS.
  void count(protocol::Bytes frame) {
    bytes_ += frame.size() + protocol::kFcsBytes;
    words_.raise_to(bytes_ / 4);
    ++packets_;
    ++(is_for_group(frame) ? multicast_ : unicast_);
  }

 private:
  std::uint64_t bytes_ = 0;
  sim::Counter words_;
  sim::Counter packets_;
  sim::Counter unicast_;
  sim::Counter multicast_;
};

}  // namespace rnicsim
