#include "traces/flow_table.h"

#include <fmt/core.h>

#include <bit>

#include "model/sim/random.h"
#include "traces/frame_check.h"

namespace rnicsim::traces {
namespace {

using protocol::Operation;
using protocol::Transport;

/// A silence in which a program could have ended and been started again.
constexpr uint64_t kLongSilenceNs = 1'000'000'000;

Transport transport_of(const Packet& packet) { return transport_of(packet.headers.opcode); }

Finding finding_for(const Packet& packet, const Fault& fault) {
  return {packet.frame, std::string(name(fault.rule)),
          describe_packet(packet.headers) + ": " + fault.message};
}

bool is_exact(const Route& route, const RequestHalf& half) {
  return route.exact && half.exact && (half.partner == nullptr || half.partner->exact);
}

Requests::View view_of(const Route& route, const RequestHalf& half) {
  const Responses* responses = half.partner != nullptr ? &half.partner->responses : nullptr;
  return {is_exact(route, half), responses,
          responses != nullptr ? !responses->started() : !route.has_unpaired_responses()};
}

/// For a request that does not follow the one before it.
Doubt doubt_about(const RequestHalf& half, const Requests::View& view, const Packet& packet) {
  const Requests& requests = half.requests;
  const Position position = requests.locate(packet.headers.psn);
  const bool answered = view.responses != nullptr && view.responses->started();
  const Position acknowledged =
      answered ? requests.locate(view.responses->acknowledged()) : requests.end();
  const bool to_the_start = position <= requests.first() && packet.opcode.first;
  const bool silence = packet.nanoseconds > requests.tally.last_nanoseconds + kLongSilenceNs;
  if (silence && (to_the_start || (!view.exact && position < acknowledged))) return Doubt::kStrong;
  if (position < acknowledged - kNearPsns) return Doubt::kSlight;
  if (!to_the_start) return Doubt::kNone;
  if (!answered) {
    const bool still_trying = view.exact && view.unanswered && half.transport != Transport::Uc;
    return still_trying ? Doubt::kNone : Doubt::kSlight;
  }
  // The recorder may have lost the last ACKs of a connection that finished its work.
  const bool finished = acknowledged >= requests.end() || (!view.exact && position < acknowledged);
  return finished ? Doubt::kSlight : Doubt::kNone;
}

/// A NIC that sprays by PSN may show its second source port only when it asks for a READ's rest.
bool resumes_a_read(const Requests& requests, const Requests::View& view, const Packet& packet) {
  const protocol::Psn psn = packet.headers.psn;
  return packet.headers.opcode == protocol::Opcode::RcReadRequest && requests.covers(psn) &&
         requests.locate(psn) > requests.first() && !requests.judge(packet, view);
}

/// An atomic that is executed twice looks just like a new connection, and matters more.
bool excuses(Doubt doubt, const Fault& fault) {
  return doubt > (fault.rule == Rule::kAtomicReplay ? Doubt::kSlight : Doubt::kNone);
}

void settle_doubt(RequestHalf& half, protocol::Psn psn) {
  if (half.doubt == Doubt::kNone || half.doubt == Doubt::kEnded) return;
  if (half.requests.locate(psn) >= half.doubt_end) half.doubt = Doubt::kNone;
}

/// Whether a response cannot belong to the connection that its QP had so far.
bool is_foreign(const Route& route, const ResponseHalf& half, const Packet& packet) {
  if (!half.responses.started()) return false;
  const protocol::Psn psn = packet.headers.psn;
  const int32_t ahead = psn.distance_from(half.responses.acknowledged());
  const bool answers = half.partner != nullptr && half.partner->requests.started() &&
                       half.partner->requests.covers(psn, route.exact ? 0 : kNearPsns);
  if (half.responses.port.betrays_new_connection(packet) && (ahead < 0 || !answers)) return true;
  if (answers || std::abs(ahead) <= kNearPsns) return false;
  return half.partner == nullptr || !route.exact || route.awaits(psn);
}

/// A search for a partner visits every candidate, so one that keeps failing is made more rarely.
bool is_worth_a_search(const ResponseHalf& half) {
  const uint64_t packets = half.responses.tally.packets;
  return !half.responses.started() || packets < 4 || std::has_single_bit(packets) ||
         packets % 256 == 0;
}

bool is_at_the_start(const ResponseHalf& half, protocol::Psn psn) {
  return half.responses.started() && psn.distance_from(half.responses.first()) <= 0;
}

Verdict judge_response(const ResponseHalf& half, const Packet& packet, bool exact) {
  Verdict own = half.responses.judge(packet, exact);
  if (own || half.partner == nullptr) return own;
  return half.partner->requests.judge_response(packet, half.responses, exact);
}

std::string address_text(const protocol::Gid& gid) {
  const std::string text = protocol::to_string(gid);
  return protocol::is_ipv4(gid) ? text.substr(text.rfind(':') + 1) : text;
}

}  // namespace

size_t FlowTable::Hash::operator()(const Addresses& addresses) const {
  const auto fold = [](const protocol::Gid& gid) {
    return sim::mix(protocol::load_le64(gid.data())) + protocol::load_le64(&gid[8]);
  };
  return sim::mix(sim::mix(fold(addresses.requester)) + fold(addresses.responder));
}

Route& FlowTable::route(const protocol::Gid& requester, const protocol::Gid& responder) {
  const auto [entry, added] = routes_.try_emplace({requester, responder});
  if (added) entry->second.exact = options_.strict;
  return entry->second;
}

void FlowTable::add(const Packet& packet) {
  if (packet.is(Operation::Cnp)) {
    add_cnp(packet);
  } else if (transport_of(packet) == Transport::Ud) {
    add_datagram(packet);
  } else if (packet.opcode.request) {
    add_request(packet);
  } else if (packet.is_sack() || packet.is_trim_nak()) {
    add_selective_ack(packet);
  } else {
    add_response(packet);
  }
}

void FlowTable::add_unreadable(const protocol::PacketHeaders& headers) {
  if (!options_.strict) return;
  route(headers.source_gid, headers.destination_gid).exact = false;
  route(headers.destination_gid, headers.source_gid).exact = false;
}

void FlowTable::qp_was_reset(uint32_t qpn) {
  for (auto& [addresses, route] : routes_) route.qp_was_reset(qpn);
}

RequestHalf& FlowTable::start_requests(Route& route, const Packet& packet) {
  RequestHalf& half = route.requests(transport_of(packet), packet.headers.destination_qp);
  if (!half.requests.started() && half.connection == 0) {
    half.requests.set_ack_timeout(options_.shortest_ack_timeout_ns);
  }
  return half;
}

RequestHalf& FlowTable::restart(Route& route, RequestHalf& old, const Packet& packet) {
  route.retire(old);
  note_new_connection(packet);
  return start_requests(route, packet);
}

void FlowTable::add_request(const Packet& packet) {
  const protocol::Psn psn = packet.headers.psn;
  Route& way = route(packet.headers.source_gid, packet.headers.destination_gid);
  RequestHalf* half = &start_requests(way, packet);
  const bool jumps = half->requests.started() && !half->requests.continues(psn);
  if (jumps) {
    const bool elsewhere = !half->requests.covers(psn, kNearPsns) ||
                           (half->requests.port.betrays_new_connection(packet) &&
                            !resumes_a_read(half->requests, view_of(way, *half), packet));
    if (elsewhere && (packet.opcode.first || !way.exact)) {
      half = &restart(way, *half, packet);
    } else if (const Doubt doubt = doubt_about(*half, view_of(way, *half), packet);
               doubt != Doubt::kNone) {
      half->doubt = std::max(half->doubt, doubt);
      half->doubt_end = half->requests.end();
    }
  }
  Verdict fault = half->requests.judge(packet, view_of(way, *half));
  if (fault && fault->proven && half->requests.started() && excuses(half->doubt, *fault) &&
      !Requests(true).judge(packet, {})) {
    half = &restart(way, *half, packet);
    half->exact = jumps && packet.opcode.first;
    fault.reset();
  }
  const Requests::View view = view_of(way, *half);
  if (fault) {
    const bool needs_pairing = half->partner != nullptr && !view.exact && !half->certain;
    const Verdict alone = needs_pairing ? half->requests.judge(packet, {}) : fault;
    if (fault->proven && !(alone && alone->proven)) {
      suspect(way, *half, packet, *fault);
    } else {
      report(packet, *fault);
    }
  }
  half->requests.record(packet, view);
  if (half->partner == nullptr) settle_doubt(*half, psn);
}

void FlowTable::add_response(const Packet& packet) {
  Route& way = route(packet.headers.destination_gid, packet.headers.source_gid);
  ResponseHalf* half = &way.responses(transport_of(packet), packet.headers.destination_qp);
  if (is_foreign(way, *half, packet)) {
    way.retire(*half);
    half = &way.responses(half->transport, half->qp);
  }
  if (half->partner == nullptr && is_worth_a_search(*half)) {
    const Route::Pairing pairing = way.find_partner(*half, packet);
    if (pairing == Route::Pairing::kOrphan) {
      report(packet, {Rule::kAckUnsent, "no request from its destination has used this PSN"});
    }
    if (pairing == Route::Pairing::kOrphan || pairing == Route::Pairing::kLate) {
      return half->responses.tally.count(packet);
    }
  }
  take_response(way, *half, packet);
}

void FlowTable::add_selective_ack(const Packet& packet) {
  // A SACK's own PSN can be the one before the first of its flow.
  protocol::PacketHeaders named = packet.headers;
  if (packet.is_sack()) named.psn = protocol::selective::sack_cause(named);
  const Packet cause{named, packet.opcode};
  Route& way = route(named.destination_gid, named.source_gid);
  ResponseHalf* half = &way.responses(Transport::Rc, named.destination_qp);
  if (is_foreign(way, *half, cause)) {
    way.retire(*half);
    half = &way.responses(half->transport, half->qp);
  }
  Verdict fault;
  if (half->partner == nullptr && is_worth_a_search(*half) &&
      way.find_partner(*half, cause) == Route::Pairing::kOrphan) {
    fault = Fault{Rule::kAckUnsent, "no request from its destination has used its PSNs"};
  } else if (half->partner != nullptr && is_exact(way, *half->partner)) {
    fault = half->partner->requests.judge_selective_ack(packet);
  }
  if (!fault) return half->responses.record_selective_ack(packet);
  if (!way.once_used(named.psn)) report(packet, *fault);
  half->responses.tally.count(packet);
}

void FlowTable::take_response(Route& way, ResponseHalf& half, const Packet& packet) {
  const protocol::Psn psn = packet.headers.psn;
  RequestHalf* partner = half.partner;
  const bool exact = partner != nullptr ? is_exact(way, *partner) : way.exact && half.exact;
  if (partner == nullptr && !exact && is_at_the_start(half, psn)) half.responses.forget_atomics();

  const Verdict fault = judge_response(half, packet, exact);
  const bool unasked = fault && fault->rule == Rule::kAckUnsent;
  // A late answer to the QP's last connection.
  if (unasked && way.once_used(psn)) return half.responses.tally.count(packet);
  if (restart_responses(way, half, packet, fault)) return;
  if (fault) {
    const bool needs_pairing =
        partner != nullptr && !exact && !partner->certain && !half.responses.judge(packet, false);
    needs_pairing ? suspect(way, *partner, packet, *fault) : report(packet, *fault);
  }
  if (unasked) return half.responses.tally.count(packet);
  half.responses.record(packet, exact);
  if (partner == nullptr) return;
  partner->requests.record_response(packet);
  if (packet.opcode.has(protocol::kAeth)) settle_doubt(*partner, psn);
  if (packet.is_fatal_nak()) partner->doubt = Doubt::kEnded;
}

bool FlowTable::restart_responses(Route& way, ResponseHalf& half, const Packet& packet,
                                  const Verdict& fault) {
  const protocol::Psn psn = packet.headers.psn;
  RequestHalf* partner = half.partner;
  if (partner == nullptr) {
    // With no requests to go by, the only sign is a return to the first PSN.
    if (!fault || !way.exact || !half.exact || !is_at_the_start(half, psn)) return false;
  } else if (fault ? excuses(partner->doubt, *fault) && !Responses().judge(packet, false)
                   : partner->doubt != Doubt::kNone && half.responses.has_lower_msn(packet)) {
    way.retire(*partner);
    way.requests(partner->transport, partner->qp).exact = false;
  } else if (!fault || partner->certain || !way.awaits(psn)) {
    return false;  // otherwise the QP has a new peer
  }
  way.retire(half);
  note_new_connection(packet);
  ResponseHalf& fresh = way.responses(half.transport, half.qp);
  fresh.exact = false;
  fresh.responses.record(packet, false);
  return true;
}

void FlowTable::note_new_connection(const Packet& packet) {
  report_.notes.add({packet.frame, "new-connection",
                     describe_packet(packet.headers) +
                         ": it does not fit the flow so far, and is taken for a new connection"});
}

void FlowTable::report(const Packet& packet, const Fault& fault) {
  (fault.proven ? report_.violations : report_.notes).add(finding_for(packet, fault));
}

void FlowTable::suspect(const Route& route, const RequestHalf& half, const Packet& packet,
                        const Fault& fault) {
  if (suspicions_.size() < Findings::kKeptPerRule) {
    suspicions_.push_back({&route, &half, finding_for(packet, fault)});
  }
}

bool FlowTable::has_late_violations() const {
  return std::ranges::any_of(suspicions_, [](const Suspicion& suspicion) {
    return !suspicion.route->has_rivals(*suspicion.half);
  });
}

void FlowTable::conclude(CheckReport& report) const {
  for (const Suspicion& suspicion : suspicions_) {
    if (!suspicion.route->has_rivals(*suspicion.half)) report.violations.add(suspicion.finding);
  }
  for (const auto& [addresses, route] : routes_) {
    route.summarise({.requester = address_text(addresses.requester),
                     .responder = address_text(addresses.responder)},
                    report.flows);
  }
  std::ranges::sort(report.flows, {}, &FlowSummary::first_frame);
  for (const FlowSummary& flow : report.flows) {
    if (flow.missing_psns == 0 || options_.strict) continue;
    report.notes.add(
        {flow.first_frame, "missing-frames",
         fmt::format("the flow that starts here lacks {} of its request PSNs", flow.missing_psns)});
  }
  std::ranges::stable_sort(report.violations.kept, {}, &Finding::frame);
  std::ranges::stable_sort(report.notes.kept, {}, &Finding::frame);
}

}  // namespace rnicsim::traces
