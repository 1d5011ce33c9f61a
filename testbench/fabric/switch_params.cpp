#include "testbench/fabric/switch_params.h"

#include <string>

namespace rnicsim::testbench {

void SwitchParams::declare(sim::ParamSet& params) {
  constexpr sim::ParamSet::Range kBytes{0, 0xFFFF'FFFF};
  constexpr sim::ParamSet::Range kTime{0, 1'000'000'000};
  constexpr double kLeastAlpha = 1.0 / 1024;

  params.integer("switch.latency_ns", latency_ns, {0, 100'000}, "ns",
                 "from a frame's last bit until it is queued, or until a pause is obeyed");
  params.choice("switch.trust", trust, {"auto", "dscp", "vlan"},
                "what gives a frame's priority; auto is its VLAN tag, or else its DSCP");
  for (unsigned priority = 0; priority < ets.size(); ++priority) {
    params.integer("switch.ets.prio" + std::to_string(priority), ets[priority],
                   {0, EtsArbiter::kMostWeight}, "",
                   "this priority's weight on a port; 0 is strict, ahead of all that have one");
  }
  params.choice("switch.routing", routing, {"ecmp", "adaptive", "ecmp-crc"},
                "among equal paths: by a hash of the 5-tuple, to the shortest queue, or by a CRC "
                "of the 5-tuple, which spreads sprayed packets evenly");
  params.integer("switch.flowlet_ns", flowlet_ns, kTime, "ns",
                 "silence after which adaptive routing may move a flow; 0 moves any packet");

  params.integer("switch.buffer_bytes", buffer_bytes, kBytes, "bytes",
                 "all headroom and the shared pool; 0 makes the pool 16 MiB");
  params.real("switch.lossy_alpha", lossy_alpha, kLeastAlpha, 64, "",
              "a queue without PFC may hold this many times the free pool");
  params.integer("switch.queue_bytes", queue_bytes, kBytes, "bytes",
                 "fixed limit of a queue without PFC; 0 follows switch.lossy_alpha");

  params.flag("switch.pfc", pfc, "send and obey priority flow control frames");
  params.integer("switch.pfc_priorities", pfc_priorities, {0, 0xFF}, "mask",
                 "a bit for each priority that has PFC and headroom");
  params.real("switch.pfc_alpha", pfc_alpha, kLeastAlpha, 64, "",
              "a port's priority is paused when it holds this many times the free pool");
  params.integer("switch.xoff_bytes", xoff_bytes, kBytes, "bytes",
                 "fixed pause threshold; 0 follows switch.pfc_alpha");
  params.integer("switch.xon_offset_bytes", xon_offset_bytes, kBytes, "bytes",
                 "how far below the pause threshold a priority resumes");
  params.integer("switch.headroom_bytes", headroom_bytes, kBytes, "bytes",
                 "for each port and priority with PFC; 0 is what the port's link needs");
  params.integer("switch.pause_quanta", pause_quanta, {1024, 0xFFFF}, "512 bit times",
                 "pause asked of the peer, and asked again when half has passed");
  params.integer("switch.watchdog_us", watchdog_us, kTime, "us",
                 "a queue that is paused for this long drops its frames; 0 is never");
  params.integer("switch.watchdog_restore_us", watchdog_restore_us, kTime, "us",
                 "time without a pause after which it stops dropping; 0 is switch.watchdog_us");

  params.flag("switch.ecn", ecn, "mark ECN-capable packets by the length of their queue");
  params.integer("switch.ecn_priorities", ecn_priorities, {0, 0xFF}, "mask",
                 "a bit for each priority that is marked");
  params.integer("switch.ecn_kmin_bytes", ecn_kmin_bytes, kBytes, "bytes",
                 "longest queue that marks nothing; 0 is a quarter of switch.ecn_kmax_bytes");
  params.integer("switch.ecn_kmax_bytes", ecn_kmax_bytes, kBytes, "bytes",
                 "longer queues mark everything; 0 is 16000 for each Gb/s, at most the pool");
  params.real("switch.ecn_pmax", ecn_pmax, 0, 1, "per frame",
              "chance of a mark at switch.ecn_kmax_bytes");

  params.flag("switch.trim", trim,
              "forward the headers of a RoCEv2 packet that a queue without PFC has no room for");
  params.integer("switch.trim_dscp", trim_dscp, {0, 63}, "",
                 "DSCP of trimmed packets; its top three bits are their priority");
}

}  // namespace rnicsim::testbench
