#pragma once

#include <cstdint>

#include "model/sim/params.h"
#include "model/transmit/recovery_params.h"

namespace rnicsim {

struct TransmitParams {
  std::uint32_t engines = 16;
  std::uint32_t packet_cycles = 4;
  std::uint32_t quantum_bytes = 65536;
  std::uint32_t buffer_bytes = 32768;
  std::uint32_t control_packets = 64;
  std::uint32_t ack_request_packets = 64;
  RecoveryParams recovery;

  void declare(sim::ParamSet& params) {
    params.integer("nic.transmit.engines", engines, {0, 56}, "engines",
                   "send engines that all priorities share, besides one for each");
    params.integer("nic.transmit.packet_cycles", packet_cycles, {1, 10000}, "core cycles",
                   "least time from one packet of a send engine to its next");
    params.integer("nic.transmit.quantum_bytes", quantum_bytes, {1, 1U << 30U}, "bytes",
                   "what a QP may put on the wire in one turn while others wait");
    params.integer("nic.transmit.buffer_bytes", buffer_bytes, {16384, 1U << 26U}, "bytes",
                   "payload that each priority can read ahead of the wire");
    params.integer("nic.transmit.control_packets", control_packets, {1, 65536}, "packets",
                   "ACKs and CNPs that each priority can queue");
    params.integer("nic.transmit.ack_request_packets", ack_request_packets, {1, 1U << 20U},
                   "packets", "ask for an ACK this often within a message, and at its end");
    recovery.declare(params);
  }
};

}  // namespace rnicsim
