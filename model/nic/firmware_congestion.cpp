#include "model/nic/firmware_congestion.h"

#include <bit>
#include <cstring>

#include "model/protocol/cc_algorithm.h"
#include "rnic_registers.h"

namespace rnicsim {

static_assert(RNIC_CC_STATE_COUNT == RNIC_CC_STATE_WORDS);

void FirmwareCongestion::load() {
  const std::uint32_t control = registers_[RNIC_CC_CONTROL];
  wants_ = RNIC_GET(RNIC_CC_CONTROL_WANTS, control);
  log_send_period_ = RNIC_GET(RNIC_CC_CONTROL_LOG_SEND_PERIOD, control);
  drop();
  // The packets of a QP below line rate reach the block unasked.
  const std::uint32_t unasked = log_send_period_ != 0 ? RNIC_CC_WANTS_SENDS : 0;
  const std::uint32_t implied = (wants_ & RNIC_CC_WANTS_ECN_ECHO) != 0 ? RNIC_CC_WANTS_ACKS : 0;
  Delegate* const self = this;
  block_.hand_over((control & RNIC_CC_CONTROL_FIRMWARE) != 0 ? self : nullptr,
                   (wants_ & ~unasked) | implied);
}

void FirmwareCongestion::drop() {
  registers_[RNIC_CC_EVENT] = 0;
  answers_.clear();
}

bool FirmwareCongestion::shows_send(const protocol::FlowEvent& event,
                                    const protocol::FlowState& state) const {
  if (log_send_period_ == 0) return true;
  auto flow = std::bit_cast<protocol::AlgorithmState>(state);
  if (flow.rate == 0) return false;
  const std::uint64_t due = flow.send_at;
  block_.config().pacer().schedule(flow, flow.rate, event.now, event.bytes);
  return due >> log_send_period_ != flow.send_at >> log_send_period_;
}

std::optional<protocol::FlowResult> FirmwareCongestion::handle(std::uint32_t qpn,
                                                               const protocol::FlowEvent& event,
                                                               protocol::FlowState& state) {
  const protocol::DcqcnConfig& config = block_.config();
  const bool hidden = event.kind == protocol::FlowEvent::Kind::kSend && !shows_send(event, state);
  const protocol::AlgorithmController controller(
      {.wants = hidden ? 0 : wants_,
       .on_event = [this](const rnic_cc_event& told, rnic_cc_flow& flow) { call(told, flow); },
       .ticks_per_second = config.ticks_per_second,
       .line_rate = config.line_rate,
       .cnp_interval = config.cnp_interval,
       .pacer = config.pacer()});
  protocol::FlowState next = state;
  calls_ = 0;
  const protocol::FlowResult result = controller.handle(event, next);
  if (calls_ > answers_.size()) {
    registers_[RNIC_CC_QP] = qpn;
    return std::nullopt;
  }
  answers_.clear();
  state = next;
  return result;
}

void FirmwareCongestion::call(const rnic_cc_event& event, rnic_cc_flow& flow) {
  if (calls_ < answers_.size()) flow = answers_[calls_];
  if (calls_ == answers_.size()) show(event, flow);
  ++calls_;
}

void FirmwareCongestion::show(const rnic_cc_event& event, const rnic_cc_flow& flow) {
  registers_[RNIC_CC_EVENT] = RNIC_PUT(RNIC_CC_EVENT_KIND, event.kind) |
                              RNIC_PUT(RNIC_CC_EVENT_ECN, event.ecn) | RNIC_CC_EVENT_VALID;
  registers_[RNIC_CC_NOW_LOW] = static_cast<std::uint32_t>(event.now_ns);
  registers_[RNIC_CC_NOW_HIGH] = static_cast<std::uint32_t>(event.now_ns >> 32U);
  registers_[RNIC_CC_BYTES] = event.bytes;
  registers_[RNIC_CC_RTT_NS] = event.rtt_ns;
  registers_[RNIC_CC_IN_FLIGHT] = event.in_flight_bytes;
  registers_[RNIC_CC_MTU] = event.mtu_bytes;
  registers_[RNIC_CC_RATE] = flow.rate_kbps;
  registers_[RNIC_CC_WINDOW] = flow.window_bytes;
  std::memcpy(registers_.bytes(RNIC_CC_STATE(0)).data(), flow.state, sizeof flow.state);
  bring_up_.raise(RNIC_CORE_EVENTS_CONGESTION);
}

void FirmwareCongestion::answer() {
  if (!registers_.take(RNIC_CC_EVENT, RNIC_CC_EVENT_VALID)) return;
  rnic_cc_flow& flow = answers_.emplace_back();
  flow.rate_kbps = registers_[RNIC_CC_RATE];
  flow.window_bytes = registers_[RNIC_CC_WINDOW];
  std::memcpy(flow.state, registers_.bytes(RNIC_CC_STATE(0)).data(), sizeof flow.state);
  block_.resume();
}

}  // namespace rnicsim
