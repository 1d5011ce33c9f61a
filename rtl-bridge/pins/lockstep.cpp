#include "rtl-bridge/pins/lockstep.h"

#include "model/protocol/frame.h"

namespace rnicsim::rtl {

void Allowance::admit(std::uint64_t index, std::uint32_t bytes) {
  constexpr std::uint32_t kMostAdded = protocol::kMaxHeaderBytes + 3;  // headers and pad
  packets = std::max(packets, index + 1);
  packet_bytes = std::max(packet_bytes, std::min(bytes + kMostAdded, kMostPacketBytes));
}

Lockstep::Lockstep(const LockstepSetting& setting, const char* pin)
    : Transactor(setting.place),
      adapter_(setting.adapter),
      channel_(setting.wiring.channels[0]),
      pin_(pin),
      timed_(setting.timed) {}

void Lockstep::expect(sim::Run run) {
  due_.push(run);
  // RTL that wrongly says it is idle must not sleep through the transfer.
  adapter_.wake_at(run.first);
}

void Lockstep::mistimed(sim::Cycle cycle) const {
  const bool late = next_due() <= cycle;
  if (!channel_.valid) {
    fail(place(), std::min(next_due(), cycle), "data",
         late ? "a change, as in the model" : "no change, as in the model",
         late ? "none" : "a change");
  }
  if (late) fail(place(), next_due(), pin_, "1, as the model transfers a beat", "0");
  fail(place(), cycle, pin_, "0, as the model transfers nothing", "1");
}

void Lockstep::finish(sim::Cycle /*cycle*/) const {
  if (!due_.empty()) fail(place(), next_due(), "handshake", "a transfer", "the end of the run");
}

}  // namespace rnicsim::rtl
