#pragma once

#include <cstdint>

#include "model/sim/params.h"

namespace rnicsim {

struct ReceiveParams {
  std::uint32_t engines = 16;
  std::uint32_t packet_cycles = 4;
  std::uint32_t packets = 32;
  std::uint32_t ack_coalescing = 8;
  std::uint32_t dispatch_cycles = 1;

  void declare(sim::ParamSet& params) {
    params.integer("nic.receive.engines", engines, {1, 64}, "engines",
                   "QPs whose received packets can be worked on at once");
    params.integer("nic.receive.packet_cycles", packet_cycles, {1, 10000}, "core cycles",
                   "least time from one packet of a receive engine to its next");
    params.integer("nic.receive.packets", packets, {1, 65536}, "packets",
                   "parsed packets that can wait for an engine");
    params.integer("nic.receive.ack_coalescing", ack_coalescing, {1, 1024}, "packets",
                   "most packets of a backlog that one ACK answers");
    params.integer("nic.receive.dispatch_cycles", dispatch_cycles, {1, 10000}, "core cycles",
                   "least time between packets over all receive engines: the NIC's packet rate");
  }
};

}  // namespace rnicsim
