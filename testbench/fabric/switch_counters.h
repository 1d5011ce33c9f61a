#pragma once

#include <string>

#include "model/sim/block.h"

namespace rnicsim::testbench {

/// What is counted for each port, and summed for the whole fabric.
struct SwitchCounters {
  using Member = sim::Counter SwitchCounters::*;

  SwitchCounters(sim::Block& owner, const std::string& start)
      : packet_hops(owner, start + "packet_hops", "frames that switch ports sent, other than PFC"),
        tx_bytes(owner, start + "tx_bytes", "their bytes, with the FCS"),
        ecn_marked(owner, start + "ecn_marked", "frames that a queue marked"),
        trimmed(owner, start + "trimmed", "packets cut to their headers"),
        pause_frames(owner, start + "pause_frames", "PFC frames sent that pause a priority"),
        paused_ns(owner, start + "paused_ns", "time that queues were paused, over all priorities"),
        watchdog_events(owner, start + "watchdog_events", "times that the watchdog shut a queue"),
        drops(owner, start + "drops", "frames that switches dropped, for any cause"),
        queue_drops(owner, start + "queue_drops", "frames for a full queue without PFC"),
        headroom_drops(owner, start + "headroom_drops", "frames that came in to a full headroom"),
        watchdog_drops(owner, start + "watchdog_drops", "frames for a queue that was shut"),
        down_drops(owner, start + "down_drops", "frames to or from a link that was down"),
        fcs_drops(owner, start + "fcs_drops", "frames that came in with a wrong FCS"),
        mtu_drops(owner, start + "mtu_drops", "frames too long for the link"),
        route_drops(owner, start + "route_drops", "frames that came in with no route or TTL") {}

  sim::Counter packet_hops;
  sim::Counter tx_bytes;
  sim::Counter ecn_marked;
  sim::Counter trimmed;
  sim::Counter pause_frames;
  sim::Counter paused_ns;
  sim::Counter watchdog_events;
  sim::Counter drops;
  sim::Counter queue_drops;
  sim::Counter headroom_drops;
  sim::Counter watchdog_drops;
  sim::Counter down_drops;
  sim::Counter fcs_drops;
  sim::Counter mtu_drops;
  sim::Counter route_drops;
};

}  // namespace rnicsim::testbench
