#include "testbench/analysis/tracker.h"

#include <algorithm>

#include "model/protocol/aeth.h"
#include "model/protocol/cqe.h"
#include "model/protocol/frame.h"
#include "model/protocol/rc_segments.h"
#include "model/protocol/selective.h"
#include "model/scheduler/qp_view.h"

namespace rnicsim::analysis {
namespace {

using protocol::Operation;
using protocol::PacketHeaders;

bool is_before(std::uint16_t index, std::uint16_t other) {
  return static_cast<std::int16_t>(index - other) < 0;
}

/// Only its own response can finish it.
bool fetches_data(const Journey& journey) {
  return journey.operation != Operation::Send && journey.operation != Operation::Write;
}

}  // namespace

Tracker::Tracker(const sim::Wheel& wheel, const std::vector<NicParts>& nics) : wheel_(wheel) {
  for (std::uint32_t host = 0; host < nics.size(); ++host) {
    for (std::uint32_t function = 0; function <= nics[host].params.pcie.vfs; ++function) {
      hosts_[nics[host].host->address(static_cast<std::uint16_t>(function)).gid] = host;
    }
    watch_software(host, nics[host]);
    watch_engines(host, nics[host]);
    watch_frames(nics[host]);
  }
}

void Tracker::watch_software(std::uint32_t host, const NicParts& parts) {
  testbench::Platform& platform = parts.host->platform();
  platform.on_post.listen([this, host](std::uint32_t qpn, std::uint16_t wqe, std::uint64_t ns) {
    Journey& journey = qps_[key(host, qpn)].journeys.push(Journey());
    journey.began = ns * sim::kNanosecond;
    journey.ends[kPost] = wheel_.now();
    journey.host = journey.peer = host;
    journey.qpn = qpn;
    journey.wqe = wqe;
  });
  platform.on_poll.listen([this, host](std::uint32_t qpn, std::uint16_t wqe) {
    if (Qp* qp = find(host, qpn)) poll(*qp, wqe);
  });
  parts.nic->on_qp_reset().listen([this, host](std::uint32_t qpn) {
    if (Qp* qp = find(host, qpn)) retire(*qp, qp->journeys.size());
  });
  parts.nic->pcie().upstream_probe().listen(
      [this, host, &clock = parts.nic->core_clock()](sim::Time time, auto, auto payload) {
        tlp_left(host, clock, time, payload);
      });
}

void Tracker::watch_engines(std::uint32_t host, const NicParts& parts) {
  parts.scheduler->on_doorbell.listen([this, host](std::uint32_t qpn, std::uint16_t producer) {
    if (Qp* qp = find(host, qpn)) ring(*qp, producer);
  });
  parts.scheduler->on_turn.listen([this, host](std::uint32_t qpn) {
    if (Qp* qp = find(host, qpn)) qp->turn = wheel_.now();
  });
  parts.transmitter->on_context.listen([this, host](std::uint32_t qpn) {
    if (Qp* qp = find(host, qpn)) qp->context = wheel_.now();
  });
  parts.transmitter->on_message.listen(
      [this, host](const auto& context, const auto& wqe, const auto& headers) {
        start(host, context, wqe, headers);
      });
  parts.streams->builder_headers.on_write.listen([this](sim::Cycle, const PacketHeaders& headers) {
    Journey* journey = request_of(headers);
    if (journey != nullptr && !journey->has(kPayload)) journey->ends[kPayload] = wheel_.now();
  });
}

void Tracker::watch_frames(const NicParts& parts) {
  Mac& mac = parts.nic->mac();
  mac.on_transmit.listen([this](const Frame& frame) { frame_left(frame); });
  mac.on_receive.listen([this](const Frame& frame) { frame_arrived(frame); });
  mac.on_loopback.listen([this](const Frame& frame) {
    frame_left(frame);
    frame_arrived(frame);
  });
}

Tracker::Qp* Tracker::find(std::uint32_t host, std::uint32_t qpn) {
  const auto found = qps_.find(key(host, qpn));
  return found == qps_.end() ? nullptr : &found->second;
}

const Journey* Tracker::newest(std::uint32_t host, std::uint32_t qpn) {
  const Qp* qp = find(host, qpn);
  return qp == nullptr || qp->journeys.empty() ? nullptr : &qp->journeys.back();
}

std::size_t Tracker::place_of(const Qp& qp, protocol::Psn psn) {
  std::size_t low = 0;
  for (std::size_t high = qp.started; low < high;) {
    const std::size_t middle = (low + high) / 2;
    if (qp.journeys[middle].last_psn.distance_from(psn) < 0) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

void Tracker::ring(Qp& qp, std::uint16_t producer) const {
  while (qp.rung < qp.journeys.size() && is_before(qp.journeys[qp.rung].wqe, producer)) {
    qp.journeys[qp.rung++].ends[kDoorbell] = wheel_.now();
  }
}

void Tracker::start(std::uint32_t host, const rnic_qp_context& context,
                    const protocol::SendWqe& wqe, const PacketHeaders& headers) {
  Qp* qp = find(host, wqe.qpn());
  while (qp != nullptr && qp->started < qp->journeys.size() &&
         !is_before(wqe.index(), qp->journeys[qp->started].wqe)) {
    Journey& journey = qp->journeys[qp->started++];
    journey.first_psn = headers.psn;
    journey.last_psn = headers.psn - 1;
    if (journey.wqe != wqe.index()) continue;  // it put nothing on the wire
    journey.last_psn += protocol::psns_of(wqe, mtu_of(context));
    journey.bytes = wqe.length();
    journey.operation = protocol::operation_of(wqe.opcode());
    journey.ends[kScheduler] = qp->turn;
    journey.ends[kContext] = qp->context;
    journey.ends[kWqe] = wheel_.now();
    if (const auto peer = hosts_.find(headers.destination_gid); peer != hosts_.end()) {
      journey.peer = peer->second;
      senders_[key(journey.peer, headers.destination_qp)] = qp;
    }
  }
}

Journey* Tracker::request_of(const PacketHeaders& headers) {
  if (!protocol::traits(headers.opcode).request) return nullptr;
  const auto host = hosts_.find(headers.destination_gid);
  if (host == hosts_.end()) return nullptr;
  const auto sender = senders_.find(key(host->second, headers.destination_qp));
  if (sender == senders_.end()) return nullptr;
  Qp& qp = *sender->second;
  const std::size_t place = place_of(qp, headers.psn);
  if (place == qp.started) return nullptr;
  Journey& journey = qp.journeys[place];
  const bool ours = headers.psn.distance_from(journey.first_psn) >= 0;
  return ours && !journey.has(kReturn) ? &journey : nullptr;
}

Tracker::Qp* Tracker::answered_by(const PacketHeaders& headers) {
  if (!protocol::traits(headers.opcode).response ||
      protocol::ack_kind(headers.syndrome) != protocol::AckKind::Ack) {
    return nullptr;
  }
  const auto host = hosts_.find(headers.destination_gid);
  return host == hosts_.end() ? nullptr : find(host->second, headers.destination_qp);
}

void Tracker::frame_left(const Frame& frame) {
  protocol::ParsedFrame parsed = protocol::parse_headers(frame.without_fcs());
  if (!parsed.ok() || protocol::selective::is_trimmed(parsed.headers)) return;
  PacketHeaders& headers = parsed.headers;
  headers.opcode = protocol::selective::meaning_of(headers);
  if (Journey* journey = request_of(headers)) {
    if (!journey->has(kPipeline)) journey->ends[kPipeline] = frame.first_bit;
    if (protocol::traits(headers.opcode).last) journey->ends[kWire] = frame.last_bit;
    return;
  }
  Qp* qp = answered_by(headers);
  const std::size_t place = qp == nullptr ? 0 : place_of(*qp, headers.psn);
  if (qp == nullptr || place == qp->started) return;
  Journey& journey = qp->journeys[place];
  if (journey.has(kReturn) || headers.psn.distance_from(journey.first_psn) < 0) return;
  const bool last = headers.psn == journey.last_psn;
  if (fetches_data(journey) ? !journey.has(kResponder) : last) {
    journey.ends[kResponder] = frame.first_bit;
  }
  if (last) journey.ends[kResponse] = frame.last_bit;
}

void Tracker::frame_arrived(const Frame& frame) {
  protocol::ParsedFrame parsed = protocol::parse_headers(frame.without_fcs());
  if (!parsed.ok() || protocol::selective::is_trimmed(parsed.headers)) return;
  PacketHeaders& headers = parsed.headers;
  headers.opcode = protocol::selective::meaning_of(headers);
  if (Journey* journey = request_of(headers)) {
    if (protocol::traits(headers.opcode).last) journey->ends[kNetwork] = frame.last_bit;
    return;
  }
  Qp* qp = answered_by(headers);
  if (qp == nullptr) return;
  // It answers the request that it names, and the writes and sends before that.
  const bool has_data = headers.opcode != protocol::Opcode::RcAcknowledge;
  const Journey* named = nullptr;
  for (std::size_t place = place_of(*qp, headers.psn + 1); place-- != 0;) {
    Journey& journey = qp->journeys[place];
    if (journey.has(kReturn)) break;
    if (journey.last_psn == headers.psn && named == nullptr) named = &journey;
    if (fetches_data(journey) && !(has_data && named == &journey)) continue;
    journey.ends[kReturn] = frame.last_bit;
    // An answer to a later request hides how long this one's own would have travelled.
    journey.ends[kResponder] = named != nullptr ? named->ends[kResponder] : frame.first_bit;
    journey.ends[kResponse] = named != nullptr ? named->ends[kResponse] : frame.last_bit;
  }
}

void Tracker::tlp_left(std::uint32_t host, const sim::Clock& clock, sim::Time time,
                       std::span<const std::uint8_t> payload) {
  if (payload.size() != protocol::kCqeBytes) return;
  const protocol::Cqe cqe = protocol::decode_cqe(payload.data());
  Qp* qp = cqe.opcode == protocol::CqeOpcode::Requester ? find(host, cqe.qpn) : nullptr;
  for (std::size_t place = 0; qp != nullptr && place < qp->journeys.size(); ++place) {
    Journey& journey = qp->journeys[place];
    if (journey.wqe != cqe.wqe_counter) continue;
    // Payload that looks like a CQE does not also have a time within the request's life.
    if (cqe.timestamp > clock.now() || clock.time_of(cqe.timestamp) < journey.began) return;
    journey.ends[kCompleter] = clock.time_of(cqe.timestamp);
    journey.ends[kCqe] = time;
    return;
  }
}

void Tracker::poll(Qp& qp, std::uint16_t wqe) {
  for (std::size_t place = 0; place < qp.journeys.size(); ++place) {
    if (qp.journeys[place].wqe != wqe) continue;
    qp.journeys[place].ends[kPoll] = wheel_.now();
    return retire(qp, place + 1);
  }
}

void Tracker::retire(Qp& qp, std::size_t count) {
  qp.rung -= std::min(qp.rung, count);
  qp.started -= std::min(qp.started, count);
  for (; count != 0; --count) on_end(qp.journeys.pop());
}

void Tracker::finish() {
  std::vector<std::uint64_t> keys;
  for (const auto& [number, qp] : qps_) {
    if (!qp.journeys.empty()) keys.push_back(number);
  }
  std::ranges::sort(keys);
  for (const std::uint64_t number : keys) retire(qps_[number], qps_[number].journeys.size());
}

}  // namespace rnicsim::analysis
