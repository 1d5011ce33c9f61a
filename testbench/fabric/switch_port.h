#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "model/mac/wire.h"
#include "model/sim/block.h"
#include "model/sim/probe.h"
#include "model/sim/ring.h"
#include "testbench/fabric/shared_buffer.h"
#include "testbench/fabric/switch_counters.h"

namespace rnicsim::testbench {

class Switch;

/// A base of SwitchPort, whose process needs its clock first. It has an edge for each byte time.
struct ByteClock {
  sim::Clock byte_times;
};

/// One port of a switch: its eight egress queues, and the PFC state of both directions.
class SwitchPort final : private ByteClock, public sim::Process, public WirePort {
 public:
  struct Packet {
    sim::Slice bytes;               ///< with the FCS
    SwitchPort* charged = nullptr;  ///< the port that it came in by, if it is lossless
    bool routed = false;
    bool fcs_implied = false;
  };

  SwitchPort(Switch& owner, std::uint32_t number, const BufferPlan::Port& plan);

  void connect(FrameSink& peer) override { wire_ = &peer; }
  void receive(Frame frame) override;
  void set_carrier(bool up, sim::Time time) override;

  /// As in "leaf0.to_spine1".
  [[nodiscard]] std::string name() const;
  [[nodiscard]] const Switch& owner() const { return owner_; }
  [[nodiscard]] const Topology::Port& link() const { return link_; }
  [[nodiscard]] const SwitchCounters& counters() const { return counters_; }
  [[nodiscard]] std::uint64_t queued_bytes() const { return queued_bytes_; }
  [[nodiscard]] std::uint64_t queued_bytes(unsigned priority) const {
    return queues_[priority].bytes;
  }
  [[nodiscard]] const sim::Ring<Packet>& packets(unsigned priority) const {
    return queues_[priority].packets;
  }
  /// A bit for each priority that the peer has paused.
  [[nodiscard]] unsigned paused() const { return paused_; }
  /// Over all priorities, up to the present; the counter has only the pauses that have ended.
  [[nodiscard]] sim::Time paused_time() const;
  /// Since when this port has been pausing its peer, or sim::kNever.
  [[nodiscard]] sim::Time holding_since(unsigned priority) const {
    return ingress_[priority].holding_since;
  }
  [[nodiscard]] const IngressUse& ingress(unsigned priority) const {
    return ingress_[priority].use;
  }

  /// Fires for every frame, PFC too, at its `first_bit`.
  sim::Probe<const Frame&> on_transmit;

 private:
  friend class Switch;

  struct Queue {
    sim::Ring<Packet> packets;
    std::uint64_t bytes = 0;
    sim::Cycle paused_since = 0;
    sim::Cycle paused_until = 0;
    sim::Cycle filled_at = 0;   // when it last ceased to be empty
    sim::Cycle shut_until = 0;  // by the watchdog
  };
  struct Ingress {
    IngressUse use;
    sim::Time holding_since = sim::kNever;
  };

  /// Where the latest frame from this port went. The group address at first matches no look-up.
  struct Bridged {
    protocol::MacAddress destination{0xFF};
    SwitchPort* port = nullptr;
  };

  // For the switch.
  void count(SwitchCounters::Member counter, std::uint64_t amount = 1);
  void drop(SwitchCounters::Member cause);
  /// False if the headroom is full.
  bool charge(unsigned priority, std::uint32_t bytes);
  void enqueue(unsigned priority, Packet&& packet);
  void obey(const protocol::PauseRequest& request);
  [[nodiscard]] bool is_shut(unsigned priority) const {
    return queues_[priority].shut_until > now();
  }
  /// Bytes that a new frame would wait for.
  [[nodiscard]] std::uint64_t backlog() const {
    return queued_bytes_ + wire_free_ - std::min(wire_free_, now());
  }
  void report(sim::Report& report) const;

  void step() override;
  void plan();
  void forget_link();
  void run_timers();
  void end_pause(unsigned priority);
  [[nodiscard]] sim::Cycle watchdog_due(unsigned priority) const;
  void flush(unsigned priority, SwitchCounters::Member cause);
  Packet dequeue(unsigned priority);
  void try_resume(unsigned priority);
  [[nodiscard]] sim::Cycle pause_frame_due() const;
  void send_pause_frame();
  void send_data_frame();
  bool should_mark(unsigned priority);
  void transmit(Frame&& frame);

  Switch& owner_;
  FrameSink* wire_ = nullptr;
  std::uint32_t number_;
  Topology::Port link_;
  std::uint32_t mtu_;
  bool to_host_;
  bool carrier_ = true;
  bool carrier_was_lost_ = false;
  // Masks of priorities.
  unsigned occupied_ = 0;
  unsigned paused_ = 0;
  unsigned holding_ = 0;
  unsigned announced_ = 0;
  sim::Cycle wire_free_ = 0;
  sim::Cycle refresh_ = sim::kNever;
  std::uint64_t queued_bytes_ = 0;
  Bridged last_bridged_;
  protocol::MacAddress peer_address_;
  BufferPlan::Port plan_;
  sim::Cycle watchdog_;
  sim::Cycle restore_;
  sim::Cycle paused_for_ = 0;
  sim::Random marks_;
  EtsArbiter arbiter_;
  std::array<Queue, protocol::kPriorities> queues_;
  std::array<Ingress, protocol::kPriorities> ingress_;
  sim::Counter peak_;
  SwitchCounters counters_;
};

}  // namespace rnicsim::testbench
