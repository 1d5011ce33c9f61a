#include "model/receive/receive_engine.h"

#include "model/protocol/selective.h"
#include "model/receive/receiver.h"

namespace rnicsim {
namespace {

/// A CNP, or a packet that a switch has marked. RoCEv1 has neither.
bool signals_congestion(const protocol::PacketHeaders& headers) {
  return headers.encapsulation != protocol::Encapsulation::V1 &&
         (headers.opcode == protocol::Opcode::Cnp ||
          (headers.traffic_class & protocol::kEcnMask) == protocol::kEcnCongested);
}

}  // namespace

ReceiveEngine::ReceiveEngine(Receiver& receiver, std::uint32_t number)
    : Engine(receiver, receiver.clock(), sim::Phase::kReceive),
      unit_(receiver),
      number_(number),
      qp_{*this, receiver.ports_, receiver.counters_, receiver.timers_, receiver.atomic_locks_} {}

void ReceiveEngine::give(ReceiveJob& job) {
  if (jobs_.empty()) {
    qp_.qpn = job.qpn;
    qp_.function = qp_.ports.scheduler.function_of(job.qpn);
    qp_.ports.contexts.acquire(qp_.line, qp_.function, qp_.qpn);
    qp_.line.ready().done(*this);
  }
  jobs_.push(&job);
}

sim::Task<> ReceiveEngine::run() {
  for (;;) {
    co_await until(nullptr, [this] { return !jobs_.empty(); });
    co_await finish("a QP context", qp_.line.ready());
    qp_.line.ready().take_failure();  // the context is then zero: a QP in RESET
    co_await until_cycle(next_job_);
    next_job_ = now() + unit_.params_.packet_cycles;

    const ReceiveJob& job = *jobs_.front();
    qp_.generation = qp_.context().config.generation;
    const rnic_qp_config& config = qp_.context().config;
    const std::uint8_t state_before = config.state;
    const bool is_event = job.kind == ReceiveJob::Kind::kEvent;
    const bool reports = qp_.ports.dcqcn.wants_acks() && qp_.requesting();
    const protocol::Psn arrived_before = Delivery(qp_.context()).arrived_end();
    qp_.loss.reset();
    if (is_event) {
      co_await on_event(job.event);
    } else if (!admit(job)) {
      ++qp_.counters.dropped_packets;
    } else if (job.kind == ReceiveJob::Kind::kFrame) {
      co_await datagrams_.on_frame(job.payload);
    } else {
      if (signals_congestion(job.headers)) co_await on_congestion(job.headers);
      if (job.headers.opcode != protocol::Opcode::Cnp && qp_.working()) co_await on_packet(job);
    }

    if (qp_.selective()) completer_.review();
    if (reports) co_await report_delivery(job, arrived_before);
    if (config.state != state_before || (is_event && job.event.kind == QpEvent::Kind::kFlush)) {
      if (qp_.alive() && is_flushing_sends(qp_.context())) co_await completer_.flush();
      if (qp_.alive() && config.state == RNIC_QP_ERROR) co_await receives_.flush();
    }
    completer_.report_if_drained();
    if (qp_.selective()) return_tracker();
    finish_job();
  }
}

bool ReceiveEngine::admit(const ReceiveJob& job) {
  const rnic_qp_context& context = qp_.context();
  if (context.config.state < RNIC_QP_RTR || context.config.state == RNIC_QP_ERROR) return false;
  const bool plain = context.config.transport == RNIC_TRANSPORT_ETHERNET;
  if (plain || job.kind == ReceiveJob::Kind::kFrame) {
    return plain && job.kind == ReceiveJob::Kind::kFrame;
  }
  const protocol::PacketHeaders& headers = job.headers;
  if (protocol::transport_of(headers.opcode) != transport_of(context) &&
      headers.opcode != protocol::Opcode::Cnp) {
    return false;
  }
  return is_connected(context) ? is_from_peer(context, headers) : datagrams_.is_for_us(headers);
}

sim::Task<> ReceiveEngine::on_packet(const ReceiveJob& job) {
  if (!is_connected(qp_.context())) return datagrams_.on_datagram(job.headers, job.payload);
  const protocol::PacketHeaders& headers = job.headers;
  if (!protocol::traits(headers.opcode).request) {
    return qp_.selective() ? completer_.on_selective(headers, job.payload)
                           : completer_.on_response(headers, job.payload);
  }
  if (qp_.selective() || (protocol::selective::is_marked(headers) && is_reliable(qp_.context()))) {
    return responder_.on_selective(headers, job.payload);
  }
  return responder_.on_request(headers, job.payload);
}

sim::Task<> ReceiveEngine::on_congestion(const protocol::PacketHeaders& headers) {
  using Kind = protocol::FlowEvent::Kind;
  const bool mark = headers.opcode != protocol::Opcode::Cnp;
  if (mark && !is_connected(qp_.context())) {
    co_await cycles(Dcqcn::kLatency);
    co_return;
  }
  qp_.ports.dcqcn.submit(congestion_, qp_.context(), qp_.qpn,
                         {.kind = mark ? Kind::kMark : Kind::kCnp, .ecn = headers.ack_request});
  co_await finish("congestion control", congestion_.done);
  if (mark && congestion_.acted && qp_.working()) qp_.ports.transmit.offer_cnp(qp_.context());
}

/// Tells congestion control what the job has shown to be delivered or lost.
sim::Task<> ReceiveEngine::report_delivery(const ReceiveJob& job, protocol::Psn arrived_before) {
  Dcqcn& dcqcn = qp_.ports.dcqcn;
  rnic_qp_context& context = qp_.context();
  if (!is_reliable(context) || !qp_.requesting()) co_return;
  const std::uint32_t psns =
      protocol::psns_between(arrived_before, Delivery(context).arrived_end());
  // A probe can take back what a SACK has said.
  if (psns != 0 && psns <= protocol::Psn::kWindow) {
    protocol::FlowEvent ack{.kind = protocol::FlowEvent::Kind::kAck,
                            .bytes = Delivery(context).bytes_of(psns)};
    const protocol::PacketHeaders& headers = job.headers;
    if (job.kind == ReceiveJob::Kind::kPacket &&
        headers.opcode == protocol::Opcode::RcAcknowledge) {
      ack.ecn = headers.becn;
      if (protocol::ack_kind(headers.syndrome) == protocol::AckKind::Ack) {
        const bool is_sack = protocol::selective::has_flag(headers, protocol::selective::kSack);
        const protocol::Psn cause =
            is_sack ? protocol::selective::sack_cause(headers) : headers.psn;
        ack.rtt =
            dcqcn.departures().take_round_trip({qp_.qpn, qp_.generation, cause.value()}, now());
      }
    }
    dcqcn.submit(congestion_, context, qp_.qpn, ack);
    co_await finish("congestion control", congestion_.done);
  }
  if (qp_.loss && qp_.requesting()) {
    dcqcn.submit(congestion_, context, qp_.qpn, {.kind = *qp_.loss});
    co_await finish("congestion control", congestion_.done);
  }
  // The window may have grown.
  if (qp_.requesting() && context.requester.blocked != 0 && !dcqcn.window_full(context)) {
    completer_.unblock();
  }
}

sim::Task<> ReceiveEngine::on_event(QpEvent event) {
  using Kind = QpEvent::Kind;
  if (!qp_.working()) co_return;
  if (event.kind == Kind::kTimeout) co_return completer_.on_timeout();
  if (event.kind == Kind::kProbe) co_return completer_.on_probe();
  if (event.kind == Kind::kReview) co_return;  // one follows every job
  if (event.kind == Kind::kCompletionLost) {
    qp_.context().config.state = RNIC_QP_ERROR;
    co_return qp_.raise(protocol::EventType::QpFatal);
  }
  if (event.generation != qp_.generation) co_return;

  if (event.kind == Kind::kResponseFailed || event.kind == Kind::kResponseRefused) {
    qp_.context().responder.reads_pending = 0;
    const protocol::NakCode code = event.kind == Kind::kResponseRefused
                                       ? protocol::NakCode::RemoteAccessError
                                       : protocol::NakCode::RemoteOperationalError;
    co_await responder_.refuse(event.psn, code);
  } else if (event.kind == Kind::kSent) {
    co_await completer_.on_sent(event.psn);
  } else {
    if (event.kind == Kind::kRequestFailed) {
      rnic_qp_context& context = qp_.context();
      note_failure(context.requester, event.wqe, protocol::CqeSyndrome::LocalProtection);
      if (context.requester.failure == 0) {
        qp_.ports.transmit.read_failures().pardon(qp_.generation, context.config.destination_qp);
      }
    }
    co_await completer_.retire();
  }
}

void ReceiveEngine::return_tracker() {
  const Tracker* tracker = qp_.recovery.find(qp_.qpn);
  // Receives that it took from an SRQ are yet to be flushed.
  if (tracker != nullptr && (qp_.working() ? tracker->idle() : tracker->receives.empty())) {
    qp_.recovery.release(qp_.qpn);
  }
}

void ReceiveEngine::finish_job() {
  ReceiveJob& job = *jobs_.pop();
  unanswered_ = qp_.context().responder.ack_owed != 0 ? unanswered_ + 1 : 0;
  // With a backlog, one ACK can answer several packets.
  if (jobs_.empty() || unanswered_ >= unit_.params_.ack_coalescing) {
    unanswered_ = 0;
    responder_.send_owed_ack();
  }
  if (jobs_.empty() || !qp_.alive()) {
    receives_.release();
    responder_.release();
    completer_.release();
    qp_.memory.release();
  }
  if (jobs_.empty()) qp_.line.release();
  unit_.job_done(job, number_, jobs_.empty());
}

}  // namespace rnicsim
