// Congestion control, whichever algorithm `nic.cc` names. The send and receive engines submit
// events with a context that they hold; the block serves one at a time, and updates
// rnic_qp_context::congestion. The timing contract is docs/blocks/dcqcn.md.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>

#include "model/dcqcn/dcqcn_params.h"
#include "model/dcqcn/delivery.h"
#include "model/protocol/dcqcn.h"
#include "model/protocol/rnic_cc.h"
#include "model/registers/contexts.h"
#include "model/sim/block.h"
#include "model/sim/countdown.h"
#include "model/sim/probe.h"
#include "model/sim/ring.h"

namespace rnicsim {

class Dcqcn final : public sim::Block {
 public:
  /// The cycles of an event besides its steps of arithmetic.
  static constexpr sim::Cycle kLatency = 4;
  /// The cycles for which new settings hold the events up.
  static constexpr sim::Cycle kConfigureCycles = 32;
  /// Flows from this number on are no QPs, but scopes of CNP pacing.
  static constexpr std::uint32_t kFirstScope = 1U << 24U;

  /// One event on its way. The caller holds the QP's context until `done`.
  struct Call {
    rnic_qp_context* qp = nullptr;
    std::uint32_t qpn = 0;
    std::uint32_t generation = 0;
    protocol::FlowEvent event;
    bool acted = false;  ///< see protocol::FlowResult
    sim::Countdown done;
  };

  /// Does the arithmetic in the block's place. It answers each start() with one finish(), in the
  /// phase of ports.
  class Remote {
   public:
    virtual ~Remote() = default;
    virtual void start(std::uint32_t flow, const protocol::FlowEvent& event,
                       const protocol::FlowState& state) = 0;
    /// Between two events, and kConfigureCycles before the next.
    virtual void configure(const protocol::DcqcnConfig& /*config*/) {}
  };

  /// An algorithm that takes its time, such as one in firmware.
  class Delegate {
   public:
    virtual ~Delegate() = default;
    /// Without a result `state` is unchanged, and resume() makes the block ask again.
    virtual std::optional<protocol::FlowResult> handle(std::uint32_t qpn,
                                                       const protocol::FlowEvent& event,
                                                       protocol::FlowState& state) = 0;
  };

  /// What can change while it runs. The rest of the fields are those of DcqcnParams.
  struct Settings {
    protocol::DcqcnConfig config;
    std::uint32_t rp_priorities = 0;
    std::uint32_t np_priorities = 0;
    std::uint32_t cnp_dscp = 0;
    std::uint32_t cnp_priority = 0;
  };

  /// Throws InputError for settings that disagree.
  Dcqcn(const sc_core::sc_module_name& name, sim::Clock& clock, const DcqcnParams& params,
        std::uint32_t line_gbps);

  /// Whether the algorithm works from ECN marks.
  [[nodiscard]] bool enabled() const { return wants(RNIC_CC_WANTS_CNPS | RNIC_CC_WANTS_ECN_ECHO); }
  [[nodiscard]] bool ecn_capable(unsigned priority) const {
    return enabled() && (params_.rp_priorities >> priority & 1U) != 0;
  }
  /// Whether every request asks for an ACK, and ACKs and losses are to be submitted.
  [[nodiscard]] bool wants_acks() const { return wants(RNIC_CC_WANTS_ACKS); }
  /// For the IP header of a CNP: its DSCP, and not ECN-capable.
  [[nodiscard]] std::uint8_t cnp_traffic_class() const {
    return static_cast<std::uint8_t>(params_.cnp_dscp << 2U);
  }
  /// For the VLAN tag of a CNP, if its path has one; or DcqcnParams::kFlowPriority.
  [[nodiscard]] unsigned cnp_priority() const { return params_.cnp_priority; }

  /// Whether the QP's packets are to be submitted.
  [[nodiscard]] bool meters(const rnic_qp_context& qp) const {
    return rate_of(qp) != 0 || (windowed_ && (wants(RNIC_CC_WANTS_SENDS) || window_of(qp) == 0));
  }
  /// The first cycle, now or later, in which `qp` may send a packet.
  [[nodiscard]] sim::Cycle earliest_send(const rnic_qp_context& qp) const {
    return std::max(now(), qp.congestion[1]);
  }
  /// Whether a reliable QP must wait for an ACK before its next request.
  [[nodiscard]] bool window_full(rnic_qp_context& qp) const {
    return wants_acks() && window_of(qp) != 0 && Delivery(qp).in_flight() >= window_of(qp);
  }
  /// Only with wants_acks().
  DepartureTimes& departures() { return departures_; }

  /// The block fills in the event's time, MTU and bytes in flight.
  void submit(Call& call, rnic_qp_context& qp, std::uint32_t qpn, const protocol::FlowEvent& event);

  [[nodiscard]] const protocol::DcqcnConfig& config() const { return config_; }
  /// Takes effect once the event in service is over.
  void configure(const Settings& settings);
  /// The same at once, before cycle 0 and before connect().
  void preset(const Settings& settings);
  /// While it is off, it ignores every event.
  void set_enabled(bool enabled);
  /// Gives the events that `wants` names to `delegate`, or with null to the algorithm of `nic.cc`.
  void hand_over(Delegate* delegate, std::uint32_t wants);
  void resume();

  void connect(Remote& remote) { remote_ = &remote; }
  void finish(const protocol::FlowState& state, bool acted);

  // The same events outside time, for a bench that has no engines.
  /// True if the caller must send a CNP.
  bool on_marked_packet(rnic_qp_context& qp) {
    return at_once(qp, {.kind = protocol::FlowEvent::Kind::kMark});
  }
  void on_cnp(rnic_qp_context& qp) { at_once(qp, {.kind = protocol::FlowEvent::Kind::kCnp}); }
  void on_send(rnic_qp_context& qp, std::uint32_t wire_bytes) {
    if (meters(qp)) at_once(qp, {.bytes = wire_bytes});
  }

  /// A QP and its new rate in kb/s. Timer increases show at the QP's next event.
  sim::Probe<const rnic_qp_context&, std::uint32_t> on_rate_change;
  /// Fires for each event that is ignored because the block is off.
  sim::Probe<> on_disabled_use;

 private:
  enum class Work : std::uint8_t { kNone, kArithmetic, kRemote, kDelegate, kSettings };

  struct Scope {
    std::uint32_t flow = 0;
    protocol::FlowState state{};
  };

  // See protocol::FlowHead and protocol::AlgorithmState.
  static std::uint32_t rate_of(const rnic_qp_context& qp) {
    return static_cast<std::uint32_t>(qp.congestion[0]);
  }
  static std::uint32_t window_of(const rnic_qp_context& qp) {
    return static_cast<std::uint32_t>(qp.congestion[3]);
  }
  [[nodiscard]] bool wants(std::uint32_t any) const { return (wants_ & any) != 0; }

  void step() override;
  void report(sim::Report& report) const override;
  bool admit(rnic_qp_context& qp, const protocol::FlowEvent& event);
  bool at_once(rnic_qp_context& qp, protocol::FlowEvent event);
  void start();

  void answer(const protocol::FlowResult& result);
  void describe(rnic_qp_context& qp, protocol::FlowEvent& event) const;
  Scope* scope_of(const rnic_qp_context& qp, const protocol::FlowEvent& event);
  protocol::FlowState load(const rnic_qp_context& qp, const protocol::FlowEvent& event);
  void store(rnic_qp_context& qp, const protocol::FlowEvent& event,
             const protocol::FlowState& state, bool acted);

  DcqcnParams params_;
  std::uint32_t line_rate_;
  std::uint32_t wants_;
  bool windowed_;  ///< the state is a protocol::AlgorithmState
  protocol::DcqcnConfig config_;
  std::unique_ptr<protocol::CongestionController> controller_;
  Remote* remote_ = nullptr;
  Delegate* delegate_ = nullptr;
  bool on_ = true;
  Work work_ = Work::kNone;
  std::optional<Settings> new_settings_;
  DepartureTimes departures_;
  std::map<std::array<std::uint8_t, 16>, Scope> scopes_;

  sim::Ring<Call*> calls_;  ///< the first is being served
  protocol::FlowState next_state_{};
  bool next_acted_ = false;

  sim::Counter marked_{*this, "np_ecn_marked_roce_packets",
                       "packets received with Congestion Experienced"};
  sim::Counter cnp_sent_{*this, "np_cnp_sent", "CNPs that marked packets drew"};
  sim::Counter cnp_handled_{*this, "rp_cnp_handled", "CNPs that a sender acted on"};
  sim::Counter cnp_ignored_{*this, "rp_cnp_ignored",
                            "CNPs that came too soon after a cut, or with congestion control off"};
  sim::Counter limited_packets_{*this, "rp_limited_packets", "packets sent below line rate"};
  sim::Counter recoveries_{*this, "rp_recoveries", "times that a QP was found back at line rate"};
  sim::Counter acks_{*this, "rp_acks", "ACKs given to the algorithm"};
  sim::Counter round_trips_{*this, "rp_rtt_samples", "those with a round-trip time"};
  sim::Counter echoes_{*this, "rp_ecn_echoes", "those that reported a mark"};
  sim::Counter losses_{*this, "rp_losses", "losses, trims and timeouts given to the algorithm"};
};

}  // namespace rnicsim
