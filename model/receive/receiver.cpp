#include "model/receive/receiver.h"

#include <algorithm>
#include <bit>

#include "model/functions/virtual_ports.h"
#include "model/protocol/selective.h"

namespace rnicsim {
namespace {

constexpr std::uint32_t kFrameSlots = 4;
constexpr std::uint32_t kAtomicLocks = 64;

/// Whether a frame that is not RoCE is for a function. With VFs, its own broadcasts come back.
bool is_for(const PortTables& port, const std::uint8_t* frame, bool has_vfs) {
  if ((frame[0] & 1U) == 0) return std::equal(port.mac.begin(), port.mac.end(), frame);
  return !has_vfs || !std::equal(port.mac.begin(), port.mac.end(), frame + port.mac.size());
}

}  // namespace

Receiver::Receiver(const sc_core::sc_module_name& name, sim::Clock& clock,
                   const ReceiveParams& params, const ReceivePorts& ports,
                   sim::ItemStream<ParsedFrame>& headers, sim::ByteStream& payload,
                   sim::ByteStream& plain)
    : Block(name, clock, sim::Phase::kReceive),
      params_(params),
      ports_(ports),
      headers_(headers),
      payload_(*this, payload),
      plain_(*this, plain),
      slots_(*this, clock, "packet slots", params.packets),
      frame_slots_(*this, clock, "frame slots", kFrameSlots) {
  headers.connect_follower(*this);
  payload.connect_follower(*this);
  for (std::uint32_t lock = 0; lock < kAtomicLocks; ++lock) {
    atomic_locks_.emplace_back(*this, clock, "atomic locks", 1);
  }
  ports.transmit.connect(*this);
  for (std::uint32_t number = 0; number < params.engines; ++number) {
    engines_.emplace_back(*this, number);
  }
}

void Receiver::qp_changed(std::uint16_t function, std::uint32_t qpn,
                          const rnic_qp_context& context) {
  ports_.scheduler.configure(function, qpn, context);
  if (context.config.state == RNIC_QP_RESET) {
    timers_.stop(qpn);
    timers_.reviews.disarm(qpn);
    ports_.transmit.recovery().release(qpn);
    on_qp_reset(qpn);
  }
  if (is_flushing_sends(context) || context.config.state == RNIC_QP_SQD) {
    post({.kind = is_flushing_sends(context) ? QpEvent::Kind::kFlush : QpEvent::Kind::kRetire,
          .qpn = qpn,
          .generation = context.config.generation});
  }
}

void Receiver::step() {
  if (timers_.any_may_be_due()) queue_timeouts();
  while (events_.peek() != nullptr) queue_event(events_.pop());
  take_packets();
  take_frames();
  dispatch();
}

void Receiver::queue_timeouts() {
  while (const auto qpn = timers_.expired()) {
    queue_event({.kind = QpEvent::Kind::kTimeout, .qpn = *qpn});
  }
  while (const auto qpn = timers_.probes.expired()) {
    queue_event({.kind = QpEvent::Kind::kProbe, .qpn = *qpn});
  }
  while (const auto qpn = timers_.reviews.expired()) {
    queue_event({.kind = QpEvent::Kind::kReview, .qpn = *qpn});
  }
}

sim::Cycle Receiver::next_packet_due() {
  const sim::Cycle whole = payload_.whole_from();
  const auto* item = headers_.peek();
  if (item == nullptr) return sim::kNever;
  return item->value.has_payload ? std::max(item->cycle, whole) : item->cycle;
}

void Receiver::take_packets() {
  for (;;) {
    if (const sim::Cycle due = next_packet_due(); due > now()) return wake_at(due);
    if (!slots_.take(*this, 1)) return;
    const ParsedFrame& frame = headers_.peek()->value;
    if (!queue_packet(frame, frame.has_payload ? payload_.take() : sim::Slice())) {
      slots_.give(1, now() + 1);
    }
    headers_.take(now());
  }
}

void Receiver::take_frames() {
  while (plain_.whole() && frame_slots_.take(*this, 1)) {
    const sim::Slice frame = plain_.take();
    const VirtualPorts* functions = ports_.port->virtual_ports;
    const std::uint16_t vfs = functions != nullptr ? functions->vfs() : 0;
    ReceiveJob* last = nullptr;
    for (std::uint16_t function = 0; function <= vfs; ++function) {
      const PortTables& port = tables_of(*ports_.port, function);
      if (!port.ethernet_qp || !ports_.scheduler.in_use(*port.ethernet_qp) ||
          !is_for(port, frame.data(), vfs != 0)) {
        continue;
      }
      if (last != nullptr) last->holds_slot = false;
      last = &queue(ReceiveJob::Kind::kFrame, *port.ethernet_qp);
      last->payload = frame;
    }
    if (last != nullptr) {
      ++counters_.ethernet_frames;
    } else {
      ++counters_.dropped_frames;
      frame_slots_.give(1, now() + 1);
    }
  }
}

bool Receiver::queue_packet(const ParsedFrame& frame, sim::Slice payload) {
  const protocol::PacketHeaders& headers = frame.headers;
  if (frame.status != FrameStatus::kGood || payload.length != headers.payload_length) {
    ++counters_.dropped_frames;
    if (frame.status == FrameStatus::kBadIcrc) ++counters_.rx_icrc_encapsulated;
    return false;
  }
  const protocol::Opcode opcode = protocol::selective::meaning_of(headers);
  if (opcode != protocol::Opcode::RcAcknowledge && opcode != protocol::Opcode::Cnp &&
      !protocol::selective::is_trimmed(headers)) {
    ++counters_.data_packets;
  }
  VirtualPorts* functions = ports_.port->virtual_ports;
  const std::uint32_t qpn =
      functions != nullptr ? functions->steer(headers) : headers.destination_qp;
  if (qpn == protocol::kMulticastQpn) {
    if (queue_multicast(headers, payload)) return true;
  } else if (ports_.scheduler.in_use(qpn) &&
             (functions == nullptr ||
              functions->admit(ports_.scheduler.function_of(qpn), headers))) {
    ReceiveJob& job = queue(ReceiveJob::Kind::kPacket, qpn);
    job.headers = headers;
    job.headers.opcode = opcode;
    job.payload = std::move(payload);
    return true;
  }
  ++counters_.dropped_packets;
  return false;
}

bool Receiver::queue_multicast(const protocol::PacketHeaders& headers, const sim::Slice& payload) {
  if (protocol::transport_of(headers.opcode) != protocol::Transport::Ud) return false;
  ReceiveJob* last = nullptr;
  for (const PortTables::Attachment& attachment : ports_.port->multicast) {
    if (!attachment.valid || attachment.group != headers.destination_gid ||
        !ports_.scheduler.in_use(attachment.qpn)) {
      continue;
    }
    if (last != nullptr) last->holds_slot = false;
    last = &queue(ReceiveJob::Kind::kPacket, attachment.qpn);
    last->headers = headers;
    last->payload = payload;
  }
  return last != nullptr;
}

void Receiver::queue_event(const QpEvent& event) {
  queue(ReceiveJob::Kind::kEvent, event.qpn).event = event;
}

ReceiveJob& Receiver::queue(ReceiveJob::Kind kind, std::uint32_t qpn) {
  if (!waiting_.empty()) ports_.contexts.prefetch(ports_.scheduler.function_of(qpn), qpn);
  ReceiveJob& job = *waiting_.push(&jobs_.get());
  job.kind = kind;
  job.holds_slot = kind != ReceiveJob::Kind::kEvent;
  job.qpn = qpn;
  return job;
}

void Receiver::dispatch() {
  if (waiting_.empty()) return;
  if (now() < next_dispatch_) return wake_at(next_dispatch_);
  auto engine = static_cast<std::size_t>(std::countr_one(busy_));
  for (std::uint64_t left = busy_; left != 0; left &= left - 1) {
    const int other = std::countr_zero(left);
    if (engines_[other].qpn() == waiting_.front()->qpn) engine = other;
  }
  if (engine == engines_.size()) return;
  busy_ |= 1ULL << engine;
  engines_[engine].give(*waiting_.pop());
  next_dispatch_ = now() + params_.dispatch_cycles;
  if (!waiting_.empty()) wake_at(next_dispatch_);
}

void Receiver::job_done(ReceiveJob& job, std::uint32_t engine, bool engine_idle) {
  if (job.holds_slot) {
    (job.kind == ReceiveJob::Kind::kFrame ? frame_slots_ : slots_).give(1, now() + 1);
  }
  job.payload = {};
  jobs_.put(job);
  if (!engine_idle) return;
  busy_ &= ~(1ULL << engine);
  if (!waiting_.empty()) wake_next();
}

void Receiver::report(sim::Report& report) const {
  report.has(waiting_.size(), "jobs waiting for an engine");
  if (payload_.occupied()) report.waits_for("the parser's verdict on a payload");
  if (const std::size_t qps = timers_.waiting()) {
    report.waits_for("an ACK or a response on " + std::to_string(qps) + " QPs");
  }
}

}  // namespace rnicsim
