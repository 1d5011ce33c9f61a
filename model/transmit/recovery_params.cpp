#include "model/transmit/recovery_params.h"

#include "model/protocol/selective.h"

namespace rnicsim {

void RecoveryParams::declare(sim::ParamSet& params) {
  params.choice("nic.recovery", kind, {"go-back-n", "selective"},
                "what RC resends after a loss; selective is not standard RoCE, places packets out "
                "of order, and needs both ends");
  params.integer("nic.spray_paths", spray_paths, {1, 16384}, "ports",
                 "UDP source ports that the packets of an RC QP take in turn");
  params.power_of_two("nic.selective.window_packets", window_packets,
                      {8, protocol::selective::kMaxWindow}, "packets",
                      "PSNs of a QP that can be outstanding, and that a tracker covers");
  params.integer("nic.selective.reorder_ns", reorder_ns, {0, 1'000'000'000}, "ns",
                 "how long a packet that others have overtaken is waited for before it is resent; "
                 "0 is 10000, or 100000 with nic.spray_paths; 1 suits a single path");
  params.integer("nic.selective.probe_ns", probe_ns, {0, 1'000'000'000}, "ns",
                 "silence after which the first and last outstanding packets are resent; 0: never");
  params.integer("nic.selective.trackers", trackers, {1, 65535}, "QPs",
                 "QPs that can have packets out of order at once; the others go back N");
  params.integer("nic.selective.held_requests", held_requests, {1, 1U << 20U}, "requests",
                 "early READs, atomics and completions that can wait for their turn, over all QPs");
}

}  // namespace rnicsim
