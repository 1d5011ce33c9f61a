#include "model/dcqcn/dcqcn.h"

#include <bit>
#include <cstddef>

#include "model/dcqcn/controllers.h"
#include "model/protocol/cc_algorithm.h"
#include "model/protocol/dcqcn_connectx.h"
#include "model/protocol/frame.h"

namespace rnicsim {
namespace {

using protocol::FlowEvent;
using protocol::FlowState;
using Kind = FlowEvent::Kind;

static_assert(sizeof(FlowState) + 8 == sizeof(rnic_qp_context::congestion));
static_assert(offsetof(protocol::DcqcnState, send_at) == 8 &&
              offsetof(protocol::ConnectxState, send_at) == 8 &&
              offsetof(protocol::AlgorithmState, send_at) == 8 &&
              offsetof(protocol::AlgorithmState, window) == 24);

bool has_priority(std::uint32_t mask, const rnic_path& path) {
  const unsigned priority = protocol::priority_of({.has_vlan = path.has_vlan != 0,
                                                   .vlan_tci = path.vlan_tci,
                                                   .traffic_class = path.traffic_class});
  return (mask >> priority & 1U) != 0;
}

/// Firmware can reset a QP during any wait.
bool is_alive(const Dcqcn::Call& call) {
  return call.qp->config.generation == call.generation && call.qp->config.state != RNIC_QP_RESET;
}

}  // namespace

Dcqcn::Dcqcn(const sc_core::sc_module_name& name, sim::Clock& clock, const DcqcnParams& params,
             std::uint32_t line_gbps)
    : Block(name, clock),
      params_(params),
      line_rate_(line_gbps * 1'000'000),
      wants_(wants_of(params)),
      windowed_(params.cc > CongestionControl::kDcqcn),
      config_(dcqcn_config(params, clock.hertz(), line_gbps)),
      controller_(make_controller(params, config_, line_gbps)),
      departures_(wants_acks() ? params.timestamps : 0) {}

void Dcqcn::preset(const Settings& settings) {
  config_ = settings.config;
  controller_ = make_controller(params_, config_, line_rate_ / 1'000'000);
  params_.rp_priorities = settings.rp_priorities;
  params_.np_priorities = settings.np_priorities;
  params_.cnp_dscp = settings.cnp_dscp;
  params_.cnp_priority = settings.cnp_priority;
}

void Dcqcn::configure(const Settings& settings) {
  new_settings_ = settings;
  if (work_ == Work::kNone) start();
}

void Dcqcn::set_enabled(bool enabled) {
  on_ = enabled;
  if (!enabled) resume();
}

void Dcqcn::hand_over(Delegate* delegate, std::uint32_t wants) {
  delegate_ = delegate;
  wants_ = delegate != nullptr ? wants : wants_of(params_);
  windowed_ = delegate != nullptr || params_.cc > CongestionControl::kDcqcn;
  if (wants_acks()) departures_ = DepartureTimes(params_.timestamps);
  if (work_ == Work::kDelegate) answer({});
}

/// Counts the event, and says whether the algorithm is to see it.
bool Dcqcn::admit(rnic_qp_context& qp, const FlowEvent& event) {
  if (event.kind == Kind::kMark) {
    ++marked_;
    if (!has_priority(params_.np_priorities, qp.path)) return false;
    if (event.ecn && wants(RNIC_CC_WANTS_ECN_ECHO)) Delivery(qp).note_mark();
    return wants(RNIC_CC_WANTS_CNPS);
  }
  const bool controlled = has_priority(params_.rp_priorities, qp.path);
  if (event.kind != Kind::kCnp || (controlled && wants(RNIC_CC_WANTS_CNPS))) return controlled;
  ++cnp_ignored_;
  return false;
}

void Dcqcn::submit(Call& call, rnic_qp_context& qp, std::uint32_t qpn, const FlowEvent& event) {
  call.qp = &qp;
  call.qpn = qpn;
  call.generation = qp.config.generation;
  call.event = event;
  call.acted = false;
  call.done.add();
  const bool admitted = admit(qp, event);
  if (admitted && !on_) on_disabled_use();
  if (!admitted || !on_) return call.done.finish(now() + kLatency);
  calls_.push(&call);
  if (work_ == Work::kNone) start();
}

void Dcqcn::start() {
  work_ = Work::kNone;
  if (new_settings_) {
    preset(*new_settings_);
    new_settings_.reset();
    if (remote_ != nullptr) remote_->configure(config_);
    work_ = Work::kSettings;
    return wake_at(now() + kConfigureCycles);
  }
  while (!calls_.empty() && !is_alive(*calls_.front())) calls_.pop()->done.finish(now() + 1);
  if (calls_.empty()) return;
  Call& call = *calls_.front();
  describe(*call.qp, call.event);
  next_state_ = load(*call.qp, call.event);
  if (delegate_ != nullptr) {
    work_ = Work::kDelegate;
    return resume();
  }
  if (remote_ != nullptr) {
    work_ = Work::kRemote;
    const Scope* scope = scope_of(*call.qp, call.event);
    return remote_->start(scope != nullptr ? scope->flow : call.qpn, call.event, next_state_);
  }
  answer(controller_->handle(call.event, next_state_));
}

void Dcqcn::resume() {
  if (work_ != Work::kDelegate) return;
  if (!on_) return answer({});
  const Call& call = *calls_.front();
  if (const auto result = delegate_->handle(call.qpn, call.event, next_state_)) answer(*result);
}

void Dcqcn::answer(const protocol::FlowResult& result) {
  work_ = Work::kArithmetic;
  next_acted_ = result.acted;
  wake_at(now() + kLatency + result.steps);
}

void Dcqcn::step() {
  if (work_ == Work::kArithmetic) return finish(next_state_, next_acted_);
  if (work_ == Work::kSettings) start();
}

void Dcqcn::finish(const FlowState& state, bool acted) {
  Call& call = *calls_.pop();
  if (is_alive(call)) {
    call.acted = acted;
    store(*call.qp, call.event, state, acted);
  }
  call.done.finish(now() + 1);
  start();
}

bool Dcqcn::at_once(rnic_qp_context& qp, FlowEvent event) {
  if (!admit(qp, event)) return false;
  describe(qp, event);
  FlowState state = load(qp, event);
  const bool acted = controller_->handle(event, state).acted;
  store(qp, event, state, acted);
  return acted;
}

void Dcqcn::describe(rnic_qp_context& qp, FlowEvent& event) const {
  event.now = now();
  event.mtu = qp.config.log_mtu == 0 ? protocol::kMaxPathMtu : 1U << qp.config.log_mtu;
  event.in_flight = Delivery(qp).in_flight();
}

/// Null if the event is the QP's own affair.
Dcqcn::Scope* Dcqcn::scope_of(const rnic_qp_context& qp, const FlowEvent& event) {
  if (event.kind != Kind::kMark || params_.cnp_scope == CnpScope::kQp) return nullptr;
  std::array<std::uint8_t, 16> address{};
  if (params_.cnp_scope == CnpScope::kDestination) {
    std::ranges::copy(qp.path.destination_gid, address.begin());
  }
  const Scope next{.flow = kFirstScope + static_cast<std::uint32_t>(scopes_.size())};
  return &scopes_.try_emplace(address, next).first->second;
}

FlowState Dcqcn::load(const rnic_qp_context& qp, const FlowEvent& event) {
  if (const Scope* scope = scope_of(qp, event)) return scope->state;
  FlowState state;
  std::copy_n(qp.congestion, state.size(), state.begin());
  if (windowed_ || params_.variant != DcqcnVariant::kPaper) return state;
  // Firmware can change the limits, or the algorithm, under a flow. It starts afresh, as in the
  // RTL.
  const auto flow = std::bit_cast<protocol::DcqcnState>(state);
  const bool in_order =
      flow.current_rate <= flow.target_rate && flow.target_rate <= config_.line_rate;
  return in_order ? state : FlowState{};
}

void Dcqcn::store(rnic_qp_context& qp, const FlowEvent& event, const FlowState& state, bool acted) {
  if (event.kind == Kind::kSend) {
    if (acted) ++limited_packets_;
  } else if (event.kind == Kind::kMark) {
    if (acted) ++cnp_sent_;
  } else if (event.kind == Kind::kCnp) {
    ++(acted ? cnp_handled_ : cnp_ignored_);
  } else {
    ++(event.kind == Kind::kAck ? acks_ : losses_);
    if (event.rtt != 0) ++round_trips_;
    if (event.ecn) ++echoes_;
  }
  if (Scope* scope = scope_of(qp, event)) {
    scope->state = state;
    return;
  }
  const std::uint32_t before = rate_of(qp);
  std::ranges::copy(state, qp.congestion);
  const std::uint32_t rate = rate_of(qp);
  if (rate == before) return;
  if (rate == 0) ++recoveries_;
  on_rate_change(qp, rate == 0 ? line_rate_ : rate);
}

void Dcqcn::report(sim::Report& report) const {
  report.has(calls_.size(), "events to serve");
  if (work_ == Work::kDelegate) report.waits_for("the firmware to write CC_ANSWER.DONE");
}

}  // namespace rnicsim
