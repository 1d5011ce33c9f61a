#pragma once

#include <array>
#include <cstdint>
#include <deque>

#include "model/dcqcn/dcqcn.h"
#include "model/mac/mac.h"
#include "model/protocol/headers.h"
#include "model/sim/block.h"
#include "model/sim/pool.h"
#include "model/sim/stream.h"
#include "model/transmit/qp_supervisor.h"
#include "model/transmit/read_failures.h"
#include "model/transmit/recovery_table.h"
#include "model/transmit/transmit_params.h"

namespace rnicsim {

/// A packet between the engine that made it and the builder.
struct OutgoingPacket {
  protocol::PacketHeaders headers;
  sim::Slice payload;
  sim::Countdown payload_read;
  QpEvent on_failure;         // posted if the host refuses the read
  std::uint32_t credits = 0;  // of the payload buffer; none for an ACK or CNP
  std::uint8_t lane = 0;      // its QP's priority, which a datagram's own may differ from
  bool plain = false;         // the payload is a whole Ethernet frame, and bypasses the builder
  bool report_sent = false;   // nothing will acknowledge it, so its leaving completes its WQE
  bool discard = false;       // its engine gave it up, but reads may be in flight
};

/// Holds packets, in order within each priority, while their payload is read, and feeds the builder
/// with those that the MAC has room for. See docs/blocks/transmit.md.
class TransmitQueue : public sim::Block {
 public:
  struct Ports {
    Mac& mac;
    Dcqcn& dcqcn;
    sim::ItemStream<protocol::PacketHeaders>& headers;
    sim::ByteStream& payload;
    sim::ByteStream& plain;
  };

  TransmitQueue(const sc_core::sc_module_name& name, sim::Clock& clock,
                const TransmitParams& params, const Ports& ports);

  void connect(QpSupervisor& supervisor) { supervisor_ = &supervisor; }
  QpSupervisor& supervisor() { return *supervisor_; }
  RecoveryTable& recovery() { return recovery_; }
  ReadFailures& read_failures() { return read_failures_; }
  [[nodiscard]] const EtsArbiter::Weights& weights() const { return mac_.params().ets_weights; }

  void set_cost(unsigned priority, std::uint32_t cost) { arbiter_.set_cost(priority, cost); }

  /// A packet addressed along the QP's path. It must come back through push().
  OutgoingPacket& make(const rnic_qp_context& qp);
  /// Sets what the packet needs of its priority's buffer, which the caller then takes.
  sim::CreditPool& buffer_for(OutgoingPacket& packet);
  /// Returns its ticket: its place in its priority's queue.
  std::uint32_t push(OutgoingPacket& packet);

  /// Sets `packet` to the ACK or NAK that the QP owes, which it then no longer does.
  void describe_owed_ack(rnic_qp_context& qp, std::uint32_t qpn, OutgoingPacket& packet);
  /// Queues that ACK ahead of data, though never ahead of the QP's own responses. These two never
  /// wait: they return false if there is no room.
  bool offer_ack(rnic_qp_context& qp, std::uint32_t qpn);
  bool offer_cnp(const rnic_qp_context& qp);
  /// Tells the peer that the request `psn` came trimmed, if there is room.
  void offer_trim_nak(const rnic_qp_context& qp, protocol::Psn psn);

 private:
  struct Lane {
    Lane(Block& block, const TransmitParams& params, unsigned priority);

    sim::CreditPool buffer;
    sim::Ring<OutgoingPacket*> control;
    sim::Ring<OutgoingPacket*> data;
    std::uint32_t control_packets = 0;  // in either ring
    std::uint32_t queued_bytes = 0;     // of `buffer`
    std::uint32_t data_left = 0;        // packets that have left `data`
  };

  void step() override;
  bool serve_one();
  bool keeps_its_turn(unsigned priority);
  bool serve(unsigned priority);
  bool send(OutgoingPacket& packet);
  bool send_plain(OutgoingPacket& packet);
  sim::Ring<OutgoingPacket*>* ready_ring(unsigned priority);
  void remove_front(unsigned priority, sim::Ring<OutgoingPacket*>& ring);
  void note_queued(unsigned priority, OutgoingPacket& packet);
  void report(sim::Report& report) const override;

  std::uint32_t control_limit_;
  std::uint32_t beat_bytes_;
  Mac& mac_;
  EtsArbiter arbiter_;
  Dcqcn& dcqcn_;
  QpSupervisor* supervisor_ = nullptr;
  sim::ItemStream<protocol::PacketHeaders>& headers_;
  sim::PacketWriter payload_;
  sim::PacketWriter plain_;
  std::deque<Lane> lanes_;
  unsigned occupied_ = 0;  // a bit for each priority with packets
  sim::Cycle next_start_ = 0;
  sim::Pool<OutgoingPacket> packets_;
  std::uint16_t ipv4_id_ = 0;
  RecoveryTable recovery_;
  ReadFailures read_failures_;

  sim::Counter sent_{*this, "packets", "packets handed to the builder or the MAC"};
  sim::Counter discarded_{*this, "discarded", "packets given up after a rewind or an error"};
  sim::Counter control_full_{*this, "control_full", "ACKs and CNPs that found their queue full"};
};

}  // namespace rnicsim
