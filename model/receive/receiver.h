#pragma once

#include <cstdint>
#include <deque>

#include "model/parser/parsed_frame.h"
#include "model/receive/landing.h"
#include "model/receive/receive_engine.h"
#include "model/registers/qp_observer.h"
#include "model/sim/channel.h"
#include "model/sim/pool.h"
#include "model/sim/stream.h"

namespace rnicsim {

/// Takes whole packets from the parser, plain frames from the MAC, and events from timers and the
/// transmit side, and shares them out among the receive engines. All jobs of a QP go to one engine,
/// in order, so QPs overlap their misses and never race with themselves. See
/// docs/blocks/receive.md.
class Receiver : public sim::Block, public QpSupervisor, public QpObserver {
 public:
  Receiver(const sc_core::sc_module_name& name, sim::Clock& clock, const ReceiveParams& params,
           const ReceivePorts& ports, sim::ItemStream<ParsedFrame>& headers,
           sim::ByteStream& payload, sim::ByteStream& plain);

  void connect(const PortTables& port) { ports_.port = &port; }

  void post(const QpEvent& event) override { events_.send_next(event); }
  void start_ack_timer(std::uint32_t qpn, const rnic_qp_context& qp) override {
    timers_.start_ack_timeout(qpn, qp);
  }
  void qp_changed(std::uint16_t function, std::uint32_t qpn,
                  const rnic_qp_context& context) override;

  void completion_lost(std::uint16_t /*function*/, std::uint32_t qpn) override {
    post({.kind = QpEvent::Kind::kCompletionLost, .qpn = qpn});
  }

  [[nodiscard]] const std::deque<ReceiveEngine>& engines() const { return engines_; }

  /// Fires with the number of a QP that is made, reset or destroyed.
  sim::Probe<std::uint32_t> on_qp_reset;

 private:
  friend class ReceiveEngine;

  void step() override;
  void look_ahead() override { wake_at(next_packet_due()); }
  sim::Cycle next_packet_due();
  void queue_timeouts();
  void take_packets();
  void take_frames();
  bool queue_packet(const ParsedFrame& frame, sim::Slice payload);
  bool queue_multicast(const protocol::PacketHeaders& headers, const sim::Slice& payload);
  void queue_event(const QpEvent& event);
  ReceiveJob& queue(ReceiveJob::Kind kind, std::uint32_t qpn);

  void dispatch();
  void job_done(ReceiveJob& job, std::uint32_t engine, bool engine_idle);
  void report(sim::Report& report) const override;

  ReceiveParams params_;
  ReceivePorts ports_;
  sim::ItemStream<ParsedFrame>& headers_;
  Landing payload_;
  Landing plain_;
  sim::Channel<QpEvent> events_{*this, "events queued"};
  sim::CreditPool slots_;
  sim::CreditPool frame_slots_;
  std::deque<sim::CreditPool> atomic_locks_;
  // Apart from the block's own wake-up, which every packet would move.
  sim::Method<&Receiver::step> alarm_{*this, clock(), sim::Phase::kReceive};
  RetryTimers timers_{alarm_, ports_.transmit.recovery().params()};
  ReceiveCounters counters_{*this};

  sim::Pool<ReceiveJob> jobs_;
  sim::Ring<ReceiveJob*> waiting_;
  sim::Cycle next_dispatch_ = 0;
  std::uint64_t busy_ = 0;  // a bit for each engine
  std::deque<ReceiveEngine> engines_;
};

}  // namespace rnicsim
