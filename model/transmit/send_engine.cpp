#include "model/transmit/send_engine.h"

#include "model/functions/virtual_ports.h"
#include "model/protocol/rc_segments.h"
#include "model/scheduler/qp_view.h"
#include "model/transmit/transmitter.h"

namespace rnicsim {
namespace {

/// A longer wait for the rate limiter is worth giving up the engine and its prefetched WQEs.
constexpr sim::Cycle kLongestPause = 512;

}  // namespace

SendEngine::SendEngine(Transmitter& transmitter, std::uint32_t number)
    : Engine(transmitter, transmitter.clock(), sim::Phase::kTransmit),
      unit_(transmitter),
      recovery_(transmitter.ports_.queue.recovery()),
      number_(number),
      memory_(*this, context_, transmitter.ports_.translation, transmitter.ports_.payload),
      lost_wqe_(*this, context_, transmitter.ports_.sent_wqes, transmitter.ports_.scheduler) {}

QpEvent SendEngine::event(QpEvent::Kind kind) const {
  return {.kind = kind, .qpn = qpn_, .generation = generation_};
}

void SendEngine::start_turn(std::uint16_t function, std::uint32_t qpn) {
  in_turn_ = true;
  function_ = function;
  qpn_ = qpn;
  wire_bytes_ = 0;
  unit_.ports_.contexts.acquire(context_, function, qpn);
  context_.ready().done(*this);
}

sim::Task<> SendEngine::run() {
  for (;;) {
    co_await until(nullptr, [this] { return in_turn_; });
    co_await finish("a QP context", context_.ready());
    context_.ready().take_failure();  // the context is then zero: a QP in RESET
    unit_.on_context(qpn_);
    while (in_turn_) {
      const Action action = choose();
      if (action == Action::kWait) {
        co_await woken(waiting_for_);
      } else if (action == Action::kRequest) {
        co_await send_request();
      } else if (action == Action::kFence) {
        co_await fence();
      } else if (action == Action::kLocal) {
        co_await execute_locally();
      } else if (action == Action::kRespond) {
        co_await send_response();
      } else if (action == Action::kAcknowledge) {
        co_await send_ack();
      } else if (action == Action::kResend) {
        co_await resend();
      } else if (action == Action::kRepair) {
        co_await send_repair();
      } else {
        end_turn(action == Action::kYield);
      }
      co_await finish("congestion control", metered_.done);
    }
  }
}

SendEngine::Action SendEngine::choose() {
  Scheduler& scheduler = unit_.ports_.scheduler;
  if (rewound()) {
    if (std::exchange(fetching_, false)) unit_.ports_.fetcher.close(number_, qpn_);
    wqe_.reset();
    generation_ = qp().config.generation;
    rewinds_ = qp().requester.rewinds;
  }
  const bool spent = wire_bytes_ >= unit_.params_.quantum_bytes && scheduler.contended();
  if (Tracker* tracker = recovery_.find(qpn_)) {
    if (const auto action = choose_recovery(*tracker))
      return spent ? Action::kYield : pace(*action);
  }
  const bool respond = owes_response();
  const Queue queue = poll_send_queue();

  if (!respond && queue == Queue::kEmpty) return Action::kEnd;
  if (!respond && queue == Queue::kBlocked) {
    // Staying saves fetching the WQE again when the response comes.
    if (scheduler.contended()) return Action::kEnd;
    scheduler.park(number_);
    return wait_for("responses, before it may send more");
  }
  if (spent) return Action::kYield;
  if (!respond && queue == Queue::kFetching) return wait_for("a WQE from host memory");
  if (respond && qp().responder.reads_pending == 0) return Action::kAcknowledge;
  const bool request = queue == Queue::kReady && (!respond || responded_last_);
  if (!request) return pace(Action::kRespond);
  if (fence_due_) return Action::kFence;
  return pace(protocol::is_local(wqe_->opcode()) ? Action::kLocal : Action::kRequest);
}

SendEngine::Action SendEngine::wait_for(const char* what) {
  waiting_for_ = what;
  return Action::kWait;
}

SendEngine::Action SendEngine::pace(Action action) {
  sim::Cycle allowed = unit_.ports_.dcqcn.earliest_send(qp());
  if (VirtualPorts* functions = unit_.port_->virtual_ports) {
    allowed = std::max(allowed, (*functions)[function_].earliest_send(qpn_));
  }
  if (allowed > now() + kLongestPause) {
    ++unit_.paced_;
    unit_.ports_.scheduler.wake_later(qpn_, allowed);
    return Action::kEnd;
  }
  if (std::max(allowed, next_packet_) > now()) {
    wake_at(std::max(allowed, next_packet_));
    return wait_for("its rate limiter");
  }
  next_packet_ = now() + unit_.params_.packet_cycles;
  responded_last_ = action == Action::kRespond;
  return action;
}

sim::CreditPool& SendEngine::charge(OutgoingPacket& packet) {
  const std::uint32_t bytes = protocol::wire_bytes(protocol::frame_bytes(packet.headers));
  wire_bytes_ += bytes;
  if (VirtualPorts* functions = unit_.port_->virtual_ports) {
    (*functions)[function_].charge(
        qpn_, packet.plain ? protocol::wire_bytes(packet.headers.payload_length) : bytes);
  }
  Dcqcn& dcqcn = unit_.ports_.dcqcn;
  if (dcqcn.meters(qp())) dcqcn.submit(metered_, qp(), qpn_, {.bytes = bytes});
  return unit_.ports_.queue.buffer_for(packet);
}

void SendEngine::end_turn(bool has_more) {
  const rnic_qp_context& context = qp();
  if (is_flushing_sends(context) &&
      context.requester.oldest_wqe != unit_.ports_.scheduler.producer(qpn_)) {
    unit_.ports_.queue.supervisor().post(event(QpEvent::Kind::kFlush));
  }
  unit_.ports_.fetcher.close(number_, qpn_);
  fetching_ = false;
  wqe_.reset();
  lost_wqe_.reset();
  memory_.release();
  reads_.release();
  context_.release();
  if (VirtualPorts* functions = unit_.port_->virtual_ports) (*functions)[function_].end_turn(qpn_);
  in_turn_ = false;
  unit_.ports_.scheduler.end_turn(number_, qpn_, has_more);
}

}  // namespace rnicsim
