// The way of one request, from its post to the poll of its completion.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "model/protocol/opcode.h"
#include "model/protocol/psn.h"
#include "testbench/analysis/findings.h"

namespace rnicsim::analysis {

enum Stage : std::uint8_t {
  kPost,
  kDoorbell,
  kScheduler,
  kContext,
  kWqe,
  kPayload,
  kPipeline,
  kWire,
  kNetwork,
  kResponder,
  kResponse,
  kReturn,
  kCompleter,
  kCqe,
  kPoll,
  kStageCount
};

inline constexpr std::array<StageTime, kStageCount> kStages{{
    {"post", "software writes the WQE"},
    {"doorbell", "the doorbell crosses PCIe"},
    {"scheduler", "the QP waits for the turn on a send engine that takes it"},
    {"context", "the engine gets the QP's context"},
    {"wqe", "it sends the QP's earlier requests, and gets this WQE"},
    {"payload", "the first packet gets buffer, translation and payload, and queues"},
    {"pipeline", "it passes the builder, the ICRC and the MAC"},
    {"wire", "the packets leave, with any that are sent again"},
    {"network", "the last one travels"},
    {"responder", "the peer's NIC works, until its answer begins"},
    {"response", "the ACK or the READ's data leaves"},
    {"return", "its last packet travels"},
    {"completer", "the NIC takes it in, and makes the CQE"},
    {"cqe", "the CQE queues for PCIe, and leaves"},
    {"poll", "it reaches memory, and software gets round to it"},
}};
/// In place of kResponder and all after it, in a ping-pong.
inline constexpr StageTime kDelivery{"delivery",
                                     "the peer's NIC places the data, and its software sees it"};

struct Journey {
  using Times = std::array<sim::Time, kStageCount>;

  Journey() { ends.fill(sim::kNever); }

  [[nodiscard]] bool has(Stage stage) const { return ends[stage] != sim::kNever; }
  [[nodiscard]] const char* verb() const {
    using protocol::Operation;
    if (operation == Operation::Write) return "WRITE";
    if (operation == Operation::Send) return "SEND";
    if (operation == Operation::ReadRequest) return "READ";
    return operation == Operation::Unknown ? "request" : "atomic";
  }
  /// The end of each stage up to `last`, which it has, in rising order. A stage that was skipped,
  /// or was over before the one ahead of it, takes no time.
  [[nodiscard]] Times settled(Stage last) const {
    Times times{};
    sim::Time time = began;
    for (std::size_t stage = 0; stage <= last; ++stage) {
      // Without an ACK to wait for, the CQE can be made before the packet has arrived.
      const sim::Time limit = stage < kCompleter && last > kCompleter
                                  ? std::min(ends[kCompleter], ends[last])
                                  : ends[last];
      if (ends[stage] != sim::kNever) time = std::max(time, std::min(ends[stage], limit));
      times[stage] = time;
    }
    return times;
  }

  sim::Time began = 0;
  Times ends;  ///< kNever where it was not seen
  std::uint32_t host = 0;
  std::uint32_t peer = 0;
  std::uint32_t qpn = 0;
  std::uint32_t bytes = 0;
  protocol::Psn first_psn;
  protocol::Psn last_psn;
  std::uint16_t wqe = 0;
  protocol::Operation operation = protocol::Operation::Unknown;
};

}  // namespace rnicsim::analysis
