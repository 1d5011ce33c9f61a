#pragma once

#include <array>
#include <memory>
#include <string>

#include "model/sim/block.h"
#include "model/sim/ring.h"
#include "pcie/lane.h"
#include "pcie/pcie_params.h"
#include "pcie/tlp.h"
#include "pcie/tlp_probe.h"

namespace rnicsim::pcie {

class TlpReceiver {
 public:
  virtual ~TlpReceiver() = default;
  /// Called as soon as the TLP has its place on the lanes: `arrival` is at least the link's latency
  /// away. The receiver owes the direction a release().
  virtual void receive(Tlp&& tlp, sim::Time arrival) = 0;
};

/// One direction of the link: its lanes, and the transmitter's view of the receiver's six credit
/// pools. Freed credits come back in the other direction's updates, and are collected only when the
/// transmitter runs short.
class Direction final : public sim::Part {
 public:
  Direction(sim::Block& link, const std::string& name, const PcieParams& params,
            const CreditParams& credits, std::unique_ptr<Lane> lane, Direction& reverse);

  void connect(TlpReceiver& receiver) { receiver_ = &receiver; }
  TlpProbe& probe() { return probe_; }
  [[nodiscard]] sim::Time free_at() const { return lane_->free_at(); }
  [[nodiscard]] sim::Time longest_delay() const { return lane_->longest_delay(); }

  /// `time` if the credits for a TLP are there by then; it is less than the link's latency ahead.
  /// Otherwise the earliest that they can be, or kNever, and then `sender` is woken in time.
  sim::Time credits_at(FlowClass flow, std::uint32_t payload_bytes, sim::Time time,
                       sim::Process& sender) {
    Pools& pools = pools_of(flow);
    if (pools.available.cover(data_credits(payload_bytes))) return time;
    return collect(pools, data_credits(payload_bytes), time, sender);
  }

  struct Returned {
    std::uint32_t headers = 0;
    std::uint32_t data = 0;
    sim::Time next = sim::kNever;  // the earliest that more can be there
  };
  /// For a transmitter that counts credits itself: what has come back since it last asked, by a
  /// `time` less than the link's latency ahead. If `next` is kNever, `sender` is woken in time.
  Returned returned_by(FlowClass flow, sim::Time time, sim::Process& sender);

  /// Takes the credits and places the TLP on the lanes, no earlier than `ready`. `decided` is when
  /// the transmitter chose it. Returns when it has left.
  inline sim::Time send(Tlp&& tlp, sim::Time ready, sim::Time decided);

  /// The receiver's buffer for a TLP is free at the future time `freed`, but not before those of
  /// earlier TLPs of its class.
  void release(FlowClass flow, std::uint32_t payload_bytes, sim::Time freed) {
    Pools& pools = pools_of(flow);
    if (!pools.finite) return;
    pools.returns.push({freed, data_credits(payload_bytes)});
    if (pools.starved != nullptr) wake_starved(pools, freed);
  }

  void report(sim::Report& report) const override;

 private:
  struct Credits {
    std::uint32_t headers = 0;
    std::uint32_t data = 0;

    [[nodiscard]] bool cover(std::uint32_t tlp_data) const {
      return headers != 0 && data >= tlp_data;
    }
    void add_tlp(std::uint32_t tlp_data) {
      ++headers;
      data += tlp_data;
    }
  };
  struct Return {
    sim::Time freed = 0;
    std::uint32_t data = 0;
  };
  struct Pools {
    Pools(std::uint32_t headers, std::uint32_t data);

    Credits advertised;
    Credits available;
    bool finite;
    sim::Process* starved = nullptr;
    sim::Ring<Return> returns;
  };

  static std::uint32_t data_credits(std::uint32_t bytes) {
    return sim::ceil_div(bytes, kDataCreditBytes);
  }
  Pools& pools_of(FlowClass flow) { return pools_[static_cast<std::size_t>(flow)]; }
  sim::Time collect(Pools& pools, std::uint32_t data, sim::Time time, sim::Process& sender);
  void take_returns(Pools& pools, sim::Time time);
  void wake_starved(Pools& pools, sim::Time freed) const;

  const sim::Wheel& wheel_;
  std::string name_;
  sim::Time latency_;
  std::unique_ptr<Lane> lane_;
  Direction& reverse_;
  TlpReceiver* receiver_ = nullptr;
  std::array<Pools, kFlowClasses> pools_;
  TlpProbe probe_;

  std::array<sim::Counter, kFlowClasses> tlps_;
  sim::Counter header_bytes_;
  sim::Counter payload_bytes_;
};

inline sim::Time Direction::send(Tlp&& tlp, sim::Time ready, sim::Time decided) {
  const FlowClass flow = tlp.flow_class();
  const std::uint32_t header_bytes = tlp.header_bytes();
  Pools& pools = pools_of(flow);
  if (pools.finite) {
    --pools.available.headers;
    pools.available.data -= data_credits(tlp.payload.length);
  }
  ++tlps_[static_cast<std::size_t>(flow)];
  header_bytes_ += header_bytes;
  payload_bytes_ += tlp.payload.length;

  const sim::Time sent = lane_->send(header_bytes + tlp.payload.length, ready, decided);
  reverse_.lane_->received(sent + latency_);
  if (probe_.has_listeners()) {
    probe_(sent, {tlp.header.data(), header_bytes}, tlp.payload.bytes());
  }
  receiver_->receive(std::move(tlp), sent + latency_);
  return sent;
}

/// The link between root complex and device: data link and physical layers, both ways. It has no
/// bit errors, so nothing is ever replayed. See docs/blocks/pcie.md.
class Link final : public sim::Block {
 public:
  Link(const sc_core::sc_module_name& name, sim::Clock& clock, const PcieParams& params);

  Direction up;    // from the device to the root complex
  Direction down;  // from the root complex to the device
};

}  // namespace rnicsim::pcie
