#include "rtl-bridge/scoreboard/nic_scoreboard.h"

#include <fmt/core.h>

#include "model/protocol/icrc.h"
#include "model/protocol/rc_rules.h"
#include "rtl-bridge/scoreboard/reliable_responder.h"
#include "rtl-bridge/scoreboard/requester.h"
#include "rtl-bridge/scoreboard/unreliable_responder.h"

namespace rnicsim::scoreboard {

using protocol::Opcode;
using protocol::PacketHeaders;
using protocol::Transport;

namespace {

bool admits(const QpConfig& config, const PacketHeaders& headers) {
  constexpr unsigned kVlanId = 0xFFF;
  return protocol::transport_of(headers.opcode) == config.transport &&
         headers.encapsulation == config.encapsulation && headers.destination_mac == config.mac &&
         headers.destination_gid == config.gid &&
         (headers.vlan_tci & kVlanId) == config.vlan.value_or(0) &&
         protocol::pkeys_match(headers.pkey, config.pkey) &&
         (config.transport == Transport::Ud || headers.source_gid == config.peer.gid);
}

void judge_framing(protocol::Bytes frame, const protocol::ParsedFrame& parsed, Verdict& verdict) {
  verdict.compare("icrc", protocol::compute_icrc(frame.first(parsed.icrc_offset)),
                  protocol::load_le32(&frame[parsed.icrc_offset]));
  if (frame.size() > std::max(parsed.end_offset(), protocol::kMinFrameBytes)) {
    verdict.compare("length", parsed.end_offset(), frame.size());
  }
  const std::uint32_t pad = parsed.payload_offset + parsed.headers.payload_length;
  for (std::uint32_t at = pad; at < parsed.icrc_offset; ++at) verdict.compare("pad", 0, frame[at]);
}

}  // namespace

struct NicScoreboard::Halves {
  explicit Halves(Qp shared) : qp(std::move(shared)) {}

  Responder& responder() { return qp.reliable() ? static_cast<Responder&>(reliable) : unreliable; }

  void judge_cnp(const Packet& packet) {
    PacketHeaders expected = qp.addressed(qp.config.peer, packet.headers);
    protocol::make_cnp(expected, qp.config.peer.qpn);
    qp.compare(expected, packet.headers);
    if (marks == 0) return qp.verdict.fail("cnp", "none without a marked packet", "one");
    --marks;
  }

  Qp qp;
  Requester requester{qp};
  ReliableResponder reliable{qp};
  UnreliableResponder unreliable{qp};
  std::uint64_t marks = 0;  ///< congestion marks that have drawn no CNP
};

NicScoreboard::NicScoreboard(Verdict& verdict) : verdict_(verdict) {}
NicScoreboard::~NicScoreboard() = default;

NicScoreboard::Halves& NicScoreboard::known(std::uint32_t qpn) {
  const auto found = qps_.find(qpn);
  if (found == qps_.end()) throw BadCall("there is no QP " + hex(qpn));
  return *found->second;
}

const QpConfig& NicScoreboard::config(std::uint32_t qpn) { return known(qpn).qp.config; }

void NicScoreboard::add_qp(const QpConfig& config) {
  if (qps_.contains(config.qpn)) throw BadCall("QP " + hex(config.qpn) + " exists");
  auto halves = std::make_unique<Halves>(Qp{config, regions_, memory_, atomics_, verdict_});
  Halves* added = qps_.emplace(config.qpn, std::move(halves)).first->second.get();
  if (config.transport != Transport::Ud) by_peer_.emplace(config.peer.qpn, added);
}

void NicScoreboard::fail_qp(std::uint32_t qpn) { known(qpn).qp.told_to_fail = true; }

void NicScoreboard::remove_qp(std::uint32_t qpn) {
  const Halves* halves = &known(qpn);
  std::erase_if(by_peer_, [&](const auto& entry) { return entry.second == halves; });
  qps_.erase(qpn);
}

void NicScoreboard::post_send(std::uint32_t qpn, SendWork work) {
  known(qpn).requester.post(std::move(work));
}

void NicScoreboard::post_receive(std::uint32_t qpn, std::uint64_t wr_id,
                                 std::vector<protocol::DataSegment> scatter) {
  Halves& halves = known(qpn);
  Buffer buffer = regions_.map(scatter, halves.qp.config.pd, kLocalWrite);
  halves.qp.receives.push_back({wr_id, std::move(scatter), std::move(buffer)});
  halves.responder().on_receive_posted();
}

void NicScoreboard::frame_in(Bytes frame) {
  const protocol::ParsedFrame parsed = protocol::parse_frame(frame);
  if (!parsed.ok() || !protocol::icrc_matches(frame, parsed.icrc_offset)) return;
  const Packet packet{parsed.headers, parsed.payload(frame)};
  const auto found = qps_.find(packet.headers.destination_qp);
  if (found == qps_.end() || !admits(found->second->qp.config, packet.headers)) return;
  if (packet.traits().has(protocol::kIeth)) throw BadCall("SEND with invalidate is not supported");
  Halves& halves = *found->second;
  if ((packet.headers.traffic_class & protocol::kEcnMask) == protocol::kEcnCongested)
    ++halves.marks;
  if (packet.traits().response) {
    halves.requester.on_response(packet);
  } else if (!halves.qp.in_error) {
    halves.responder().on_request(packet);
  }
}

NicScoreboard::Halves* NicScoreboard::sender_of(const PacketHeaders& headers) {
  if (protocol::transport_of(headers.opcode) == Transport::Ud) {
    const auto found = qps_.find(headers.source_qp);
    return found == qps_.end() ? nullptr : found->second.get();
  }
  Halves* sender = nullptr;
  for (auto [each, end] = by_peer_.equal_range(headers.destination_qp); each != end; ++each) {
    const bool same_host = each->second->qp.config.peer.gid == headers.destination_gid;
    if (sender == nullptr || same_host) sender = each->second;
  }
  return sender;
}

void NicScoreboard::frame_out(Bytes frame) {
  const std::uint64_t number = frames_++;
  const protocol::ParsedFrame parsed = protocol::parse_frame(frame);
  if (!parsed.roce) return;
  verdict_.begin("frames", number);
  if (!parsed.ok()) return verdict_.fail("format", "ok", std::string(name(parsed.status)));
  const Packet packet{parsed.headers, parsed.payload(frame)};
  const PacketHeaders& headers = packet.headers;
  const Transport transport = protocol::transport_of(headers.opcode);
  Halves* sender = sender_of(headers);
  if (sender == nullptr) {
    return transport == Transport::Ud
               ? verdict_.fail("deth.source_qp", "a known QP", hex(headers.source_qp))
               : verdict_.fail("bth.destination_qp", "a QP's peer", hex(headers.destination_qp));
  }
  verdict_.set_context(fmt::format("QP {:#x}, {}, PSN {:#x}", sender->qp.config.qpn,
                                   to_string(headers.opcode), headers.psn.value()));
  if (headers.opcode == Opcode::Cnp) {
    sender->judge_cnp(packet);
  } else if (transport != sender->qp.config.transport) {
    verdict_.fail("bth.opcode", "one of the QP's transport", to_string(headers.opcode));
  } else if (packet.traits().request) {
    sender->requester.judge_request(packet);
  } else {
    sender->reliable.judge_response(packet);
  }
  judge_framing(frame, parsed, verdict_);
}

void NicScoreboard::memory_write(std::uint64_t address, Bytes bytes) {
  if (bytes.empty()) return;
  verdict_.begin("writes", writes_++);
  verdict_.set_context(fmt::format("{} bytes at {:#x}", bytes.size(), address));
  const bool atomic = bytes.size() == protocol::kAtomicBytes &&
                      atomics_.write(address, protocol::load_le64(bytes.data()));
  if (!atomic) memory_.land(address, bytes, verdict_);
}

void NicScoreboard::completion(const Completion& completion) {
  verdict_.begin("completions", completions_++);
  const auto found = qps_.find(completion.qpn);
  if (found == qps_.end()) return verdict_.fail("qpn", "a known QP", hex(completion.qpn));
  Halves& halves = *found->second;
  Qp& qp = halves.qp;
  verdict_.set_context(
      fmt::format("QP {:#x}, {} queue", completion.qpn, completion.receive ? "receive" : "send"));
  if (!completion.receive) {
    return halves.requester.judge_completion(completion,
                                             qp.ending() || halves.responder().may_fail());
  }
  if (qp.receives.empty()) return verdict_.fail("wr_id", "no completion", hex(completion.wr_id));
  verdict_.compare("wr_id", qp.receives.front().wr_id, completion.wr_id);
  if (completion.status == protocol::CqeSyndrome::Flushed && !qp.ending() &&
      !halves.responder().may_fail() && !halves.requester.may_fail()) {
    qp.fail_status(protocol::CqeSyndrome::None, completion.status);
  }
  halves.responder().judge_completion(completion);
  qp.receives.pop_front();
  ++qp.receives_done;
}

void NicScoreboard::finish() {
  std::uint64_t count = 0;
  const auto owe = [&](const std::string& context, std::string what) {
    if (what.empty()) return;
    verdict_.begin_owed("end", count++);
    verdict_.set_context(context);
    verdict_.fail("owed", std::move(what), "nothing");
  };
  for (const auto& [qpn, halves] : qps_) {
    const std::string context = "QP " + hex(qpn);
    owe(context, halves->requester.owed());
    owe(context, halves->responder().owed());
    if (halves->qp.ending() && !halves->qp.receives.empty()) {
      owe(context, "the flush of receive " + hex(halves->qp.receives.front().wr_id));
    }
  }
  if (const auto word = atomics_.owed()) {
    owe("word at " + hex(*word), "the write that an atomic's answer told of");
  }
}

}  // namespace rnicsim::scoreboard
