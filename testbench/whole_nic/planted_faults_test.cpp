// The scoreboard catches what is wrong, and names it.
#include <fmt/core.h>

#include <set>

#include "testbench/whole_nic/watched_rig.h"

namespace rnicsim::testbench::watched {
namespace {

using enum Call::Kind;

TEST_CASE("Each kind of planted fault is blamed on its field") {
  using enum SendOpcode;
  using protocol::CqeOpcode;
  Watched nics(options_for());
  nics.pair.run({}, [&] { nics.receive(nics.b, nics.pair.b.sge(32768, 4096)); });
  nics.pair.run([&] {
    nics.post(kWrite, 0, 3000);
    nics.post(kRead, 4096, 3000);
    SendRequest add = nics.pair.a.request(kFetchAdd, 8192, 8);
    add.compare_add = 1;
    nics.a.post(*nics.pair.a.qp, add);
    SendRequest send = nics.pair.a.request(kSendImmediate, 12288, 100);
    send.flags |= kSendFence;
    nics.a.post(*nics.pair.a.qp, send);
  });
  nics.check_passes();
  const Calls& a = nics.a.calls;
  const Calls& b = nics.b.calls;
  const Choose ack = sent(Opcode::RcAcknowledge);
  const auto syndrome = [](std::uint8_t value) {
    return in_frame([=](auto& h) { h.syndrome = value; });
  };
  const Plant hasten = [](Calls& calls, Calls::iterator at) {
    std::rotate(std::ranges::find(calls, kFrameIn, &Call::kind), at, at + 1);
  };

  // Requests
  const Choose first = sent(Opcode::RcWriteFirst);
  CHECK(blamed(a, first, in_frame([](auto& h) { ++h.psn; })) == "bth.psn");
  CHECK(blamed(a, first, in_frame([](auto& h) { ++h.rkey; })) == "reth.rkey");
  CHECK(blamed(a, first, in_frame([](auto& h) { ++h.destination_qp; })) == "bth.destination_qp");
  CHECK(blamed(a, first, in_frame([](auto& h) { h.payload_length -= 4; })) == "payload_length");
  CHECK(blamed(a, first, wrong_payload) == "payload[3]");
  CHECK(blamed(a, first, [](Calls&, auto at) { at->bytes.back() ^= 1U; }) == "icrc");
  CHECK(blamed(a, first, drop) == "bth.psn");
  CHECK(blamed(a, first, in_frame([](auto& h) { protocol::make_cnp(h, h.destination_qp); })) ==
        "cnp");
  CHECK(blamed(a, sent(Opcode::RcFetchAdd), in_frame([](auto& h) { ++h.swap_add; })) ==
        "atomic.swap_add");
  CHECK(blamed(a, sent(Opcode::RcSendOnlyImmediate), hasten) == "fence");
  // Responses
  CHECK(blamed(b, ack, in_frame([](auto& h) { ++h.psn; })) == "bth.psn");
  CHECK(blamed(b, ack, in_frame([](auto& h) { ++h.msn; })) == "aeth.msn");
  CHECK(blamed(b, ack, in_frame([](auto& h) { --h.msn; })) == "aeth.msn");
  CHECK(blamed(b, ack, syndrome(0x05)) == "aeth.credits");
  CHECK(blamed(b, ack, syndrome(0x21)) == "rnr_nak");
  CHECK(blamed(b, ack, syndrome(0x60)) == "sequence_nak");
  CHECK(blamed(b, ack, syndrome(0x62)) == "aeth.syndrome");
  CHECK(blamed(b, ack, drop) == "owed");
  CHECK(blamed(b, sent(Opcode::RcReadResponseMiddle), wrong_payload) == "payload[3]");
  CHECK(blamed(b, sent(Opcode::RcReadResponseMiddle), repeat) == "repeated_response");
  CHECK(blamed(b, sent(Opcode::RcReadResponseLast), delay) == "response_order");
  CHECK(blamed(b, sent(Opcode::RcAtomicAcknowledge),
               in_frame([](auto& h) { ++h.original_value; })) == "atomic_ack.original_value");
  // Memory writes
  const Choose word = [](const Call& call) {
    return call.kind == kMemoryWrite && call.bytes.size() == 8;
  };
  CHECK(blamed(b, any(kMemoryWrite), [](Calls&, auto at) { at->bytes[5] ^= 1U; }) == "data[5]");
  CHECK(blamed(b, any(kMemoryWrite), [](Calls&, auto at) { at->bytes.push_back(0); }) == "address");
  CHECK(blamed(b, any(kMemoryWrite), repeat) == "address");
  CHECK(blamed(b, any(kMemoryWrite), delay) == "before_data");
  CHECK(blamed(a, any(kMemoryWrite), delay) == "before_data");
  CHECK(blamed(b, word, drop) == "owed");
  CHECK(blamed(b, word, repeat) == "address");
  // Completions
  const Choose done = completed(CqeOpcode::Requester);
  const Choose received = completed(CqeOpcode::ResponderSendImmediate);
  CHECK(blamed(a, done, in_cqe([](Cqe& cqe) { ++cqe.wqe_counter; })) == "wr_id");
  CHECK(blamed(a, done, repeat) == "wr_id");
  CHECK(blamed(a, done, drop) == "owed");
  CHECK(blamed(a, any(kFrameIn), delay) == "before_ack");
  CHECK(blamed(a, done, in_cqe([](Cqe& cqe) {
                 cqe.opcode = CqeOpcode::RequesterError;
                 cqe.syndrome = CqeSyndrome::RetriesExceeded;
               })) == "status");
  CHECK(blamed(b, received, in_cqe([](Cqe& cqe) { ++cqe.byte_count; })) == "byte_len");
  CHECK(blamed(b, received, in_cqe([](Cqe& cqe) { ++cqe.immediate; })) == "immediate");
  CHECK(blamed(b, received, hasten) == "before_message");
  CHECK(blamed(b, received, drop) == "owed");
}

/// Changes, drops or repeats one output at random, and says how. Empty if that one does not suit.
std::string mutate(Calls& calls, sim::Random& random) {
  const auto at = calls.begin() + random.below(calls.size());
  if (at->kind < kFrameOut || (at->kind == kFrameOut && !protocol::is_roce(at->bytes))) return {};
  const std::string what = at->kind == kFrameOut ? protocol::to_string(headers_of(*at).opcode)
                                                 : (at->kind == kCqe ? "completion" : "write");
  const std::uint32_t how = random.below(10);
  if (how < 2) {
    // A resent request, and an ACK more or less, are legal.
    const bool request = at->kind == kFrameOut && protocol::traits(headers_of(*at).opcode).request;
    if (request || sent(Opcode::RcAcknowledge)(*at)) return {};
    (how == 0 ? drop : repeat)(calls, at);
    return what + (how == 0 ? " dropped" : " repeated");
  }
  if (at->kind == kMemoryWrite) {
    if (how < 5) at->address ^= 1U << random.below(16);
    if (how >= 5) at->bytes[random.below(at->bytes.size())] ^= 1U << random.below(8);
    return what + (how < 5 ? " address" : " data");
  }
  if (at->kind == kCqe) {
    const Cqe cqe = protocol::decode_cqe(at->bytes.data());
    std::vector<unsigned> places = {59, 61, 63};  // QP, WQE counter, opcode
    if (cqe.opcode != protocol::CqeOpcode::Requester) places.push_back(47);  // byte count
    const unsigned place = places[random.below(places.size())];
    at->bytes[place] ^= 1U << (place == 63 ? 4 + random.below(4) : random.below(8));
    return fmt::format("{} byte {}", what, place);
  }
  const PacketHeaders headers = headers_of(*at);
  if (how < 4 && headers.payload_length != 0) {
    flip_payload(*at, random.below(headers.payload_length));
    return what + " payload";
  }
  const std::set<std::string_view> designers = {"ip.id",          "ip.flags", "udp.checksum",
                                                "bth.mig_req",    "bth.fecn", "bth.becn",
                                                "bth.ack_request"};
  const auto& field = protocol::header_fields()[random.below(protocol::header_fields().size())];
  if (!field.present(headers) || designers.contains(field.name)) return {};
  const std::uint64_t bit = std::uint64_t{1} << random.below(field.bits);
  if (field.name == "ip.traffic_class" && bit <= protocol::kEcnMask) return {};
  if (field.name == "payload_length" && bit > 4096) return {};
  const std::vector<std::uint8_t> before = at->bytes;
  edit_frame(*at, [&](PacketHeaders& edited) { field.set(edited, field.get(edited) ^ bit); });
  return at->bytes == before ? "" : what + " " + std::string(field.name);
}

TEST_CASE("Random faults are caught") {
  Watched nics(options_for(), 1);
  nics.mix(11, 30);
  nics.check_passes();
  constexpr int kMutants = 1000;
  sim::Random random(3);
  std::string survivors;
  int killed = 0;
  for (int mutants = 0; mutants < kMutants;) {
    Calls calls = mutants % 2 == 0 ? nics.a.calls : nics.b.calls;
    std::string how;
    while (how.empty()) how = mutate(calls, random);
    ++mutants;
    judge(calls).field.empty() ? void(survivors += "\n  " + how) : void(++killed);
  }
  WARN(killed << " of " << kMutants << " faults caught; not:" << survivors);
  CHECK(killed >= kMutants * 97 / 100);
}

}  // namespace
}  // namespace rnicsim::testbench::watched
