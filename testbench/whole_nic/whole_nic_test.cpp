#include <fmt/core.h>

#include <map>
#include <set>

#include "model/protocol/icrc.h"
#include "model/testing/catch.h"
#include "testbench/host/host.h"
#include "testbench/scenario/bundled.h"
#include "testbench/scenario/scenario.h"
#include "testbench/tests/random_plan.h"
#include "testbench/whole_nic/recorder.h"

namespace rnicsim::testbench {
namespace {

using enum Call::Kind;
using protocol::Cqe;
using protocol::CqeSyndrome;
using protocol::Opcode;
using protocol::PacketHeaders;

constexpr std::uint32_t kFirstPsn = 0xFFFFF0;

PairOptions options_for(const Settings& settings = {}, QpType type = QpType::kRc) {
  PairOptions options{.settings = settings, .buffer_bytes = 1U << 18U, .taps = false};
  options.qp.type = type;
  options.first_psn = kFirstPsn;
  options.attributes.min_rnr_timer = 1;
  options.attributes.ack_timeout = 8;
  options.attributes.max_reads_in = options.attributes.max_reads_out = 4;
  return options;
}

/// Two NICs, each with a scoreboard's worth of calls.
struct Watched {
  explicit Watched(const PairOptions& chosen, unsigned more_qps = 0) : options(chosen) {
    qps.emplace_back(pair.a.qp, pair.b.qp);
    while (qps.size() <= more_qps) qps.push_back(pair.add_qps(kFirstPsn));
    for (const auto& [on_a, on_b] : qps) {
      a.add_qp(*on_a, *on_b, kFirstPsn);
      b.add_qp(*on_b, *on_a, kFirstPsn);
    }
  }

  void post(SendOpcode opcode, std::uint64_t offset, std::uint32_t length) {
    a.post(*pair.a.qp, pair.a.request(opcode, offset, length));
  }
  static void receive(Recorder& on, const Sge& buffer) {
    on.post_receive(*on.side.qp, {&buffer, 1});
  }

  /// Every operation both ways on each QP. Half of the receives come late, for RNR NAKs.
  void mix(std::uint64_t seed, std::uint32_t each) {
    sim::Random random(seed);
    ExpectedMemory memory_a(pair.a);
    ExpectedMemory memory_b(pair.b);
    std::array<std::vector<std::deque<PlannedRequest>>, 2> plans;
    for (std::size_t qp = 0; qp < qps.size(); ++qp) {
      plans[0].push_back(plan_requests(random, each, options.attributes.mtu, memory_a, memory_b));
      plans[1].push_back(plan_requests(random, each, options.attributes.mtu, memory_b, memory_a));
    }
    const auto play = [&](Recorder& on, unsigned host) {
      const auto post_receives = [&](std::size_t from, std::size_t to) {
        for (std::size_t qp = 0; qp < qps.size(); ++qp) {
          for (std::size_t at = from; at < std::min(to, plans[1 - host][qp].size()); ++at) {
            const PlannedRequest& request = plans[1 - host][qp][at];
            if (request.takes_receive()) on.post_receive(qp_of(qp, host), request.remote);
          }
        }
      };
      post_receives(0, each / 2);
      for (std::size_t qp = 0; qp < qps.size(); ++qp) {
        for (PlannedRequest& request : plans[host][qp]) {
          if (random.below(4) == 0) request.fields.flags |= kSendSolicited;
          on.post(qp_of(qp, host), request.fields);
        }
      }
      on.side.host->platform().sleep_ns(60'000);
      post_receives(each / 2, each);
    };
    pair.run([&] { play(a, 0); }, [&] { play(b, 1); });
  }

  Qp& qp_of(std::size_t qp, unsigned host) { return host == 0 ? *qps[qp].first : *qps[qp].second; }
  [[nodiscard]] std::uint64_t both(const std::string& counter) const {
    return pair.system.counter("nic0." + counter) + pair.system.counter("nic1." + counter);
  }
  void check_passes() const {
    for (const Recorder* side : {&a, &b}) {
      const Judgement judgement = judge(side->calls);
      // A side to which nothing got through has nothing to show.
      INFO(judgement.text);
      if (judgement.field != "compared" || side == &a) CHECK(judgement.field.empty());
    }
  }

  PairOptions options;
  Pair pair{options};
  Recorder a{pair, 0, options};
  Recorder b{pair, 1, options};
  std::vector<std::pair<Qp*, Qp*>> qps;
};

PacketHeaders headers_of(const Call& call) { return protocol::parse_frame(call.bytes).headers; }

/// Keeps the checksums right, so that only the field itself is wrong.
void edit_frame(Call& call, const std::function<void(PacketHeaders&)>& edit) {
  const protocol::ParsedFrame parsed = protocol::parse_frame(call.bytes);
  const protocol::Bytes old = parsed.payload(call.bytes);
  std::vector<std::uint8_t> payload(old.begin(), old.end());
  PacketHeaders headers = parsed.headers;
  edit(headers);
  payload.resize(headers.payload_length);
  call.bytes = protocol::build_frame(headers, payload);
}

void flip_payload(Call& call, std::uint32_t at) {
  const protocol::ParsedFrame parsed = protocol::parse_frame(call.bytes);
  call.bytes[parsed.payload_offset + at] ^= 0x10U;
  protocol::store_icrc({call.bytes.data(), parsed.end_offset()});
}

void edit_cqe(Call& call, const std::function<void(Cqe&)>& edit) {
  Cqe cqe = protocol::decode_cqe(call.bytes.data());
  edit(cqe);
  protocol::encode_cqe(cqe, call.bytes.data());
}

using Choose = std::function<bool(const Call&)>;
using Plant = std::function<void(Calls&, Calls::iterator)>;

Choose sent(Opcode opcode) {
  return
      [=](const Call& call) { return call.kind == kFrameOut && headers_of(call).opcode == opcode; };
}
Choose completed(protocol::CqeOpcode opcode) {
  return [=](const Call& call) {
    return call.kind == kCqe && protocol::decode_cqe(call.bytes.data()).opcode == opcode;
  };
}
Choose any(Call::Kind kind) {
  return [=](const Call& call) { return call.kind == kind; };
}
Plant in_frame(const std::function<void(PacketHeaders&)>& edit) {
  return [=](Calls&, Calls::iterator at) { edit_frame(*at, edit); };
}
Plant in_cqe(const std::function<void(Cqe&)>& edit) {
  return [=](Calls&, Calls::iterator at) { edit_cqe(*at, edit); };
}
const Plant drop = [](Calls& calls, Calls::iterator at) { calls.erase(at); };
const Plant repeat = [](Calls& calls, Calls::iterator at) { calls.insert(at, Call(*at)); };
const Plant delay = [](Calls& calls, Calls::iterator at) { std::rotate(at, at + 1, calls.end()); };
const Plant wrong_payload = [](Calls&, Calls::iterator at) { flip_payload(*at, 3); };

/// The field that the scoreboard blames once the last of the chosen calls has a fault.
std::string blamed(Calls calls, const Choose& choose, const Plant& plant) {
  const auto found = std::find_if(calls.rbegin(), calls.rend(), choose);
  REQUIRE(found != calls.rend());
  plant(calls, found.base() - 1);
  return judge(calls).field;
}

TEST_CASE("The scoreboard passes our NIC under every profile") {
  for (const BundledFile& profile : bundled_profiles()) {
    INFO(profile.name);
    Watched nics(options_for(profile_settings(std::string(profile.name))), 2);
    nics.mix(profile.name.size(), 40);
    nics.check_passes();
    CHECK(judge(nics.a.calls).compared > 300);
    CHECK(nics.both("receive.out_of_buffer") > 0);
  }
}

TEST_CASE("The scoreboard passes our NIC on a faulty link") {
  const char* asked = std::getenv("RNICSIM_SEEDS");
  std::uint64_t resent = 0;
  std::uint64_t failed = 0;
  for (std::uint64_t seed = 1; seed <= (asked == nullptr ? 24 : std::stoull(asked)); ++seed) {
    INFO("seed " << seed);
    Settings settings{.seed = seed};
    settings.set("nic.roce", std::array{"v2-ipv4", "v2-ipv6", "v1"}[seed % 3])
        .set("nic.vlan", seed % 2 == 0 ? "100" : "none")
        .set("nic.dcqcn.min_rate_mbps", "5000")
        .set("link.loss", std::array{"0.4", "0.01", "0.03", "0.1"}[seed % 4]);
    for (const char* fault : {"corrupt", "corrupt_before_fcs", "duplicate", "reorder", "ecn"}) {
      settings.set(std::string("link.") + fault, "0.02");
    }
    PairOptions options = options_for(settings);
    options.attributes.mtu = 256U << (seed % 5);
    Watched nics(options, 3);
    nics.mix(seed, 30);
    nics.check_passes();
    resent += nics.both("transmit.resent_packets");
    failed += nics.both("receive.req_transport_retries_exceeded");
  }
  CHECK(resent > 1000);
  CHECK(failed > 0);
}

TEST_CASE("QPs may race for the same bytes and the same word") {
  const std::string loss = GENERATE(as<std::string>{}, "0", "0.03");
  // The capture checker objects to a payload that changes before it is resent.
  Watched nics(options_for(Settings().set("link.loss", loss).set("sim.check", "false")), 3);
  nics.pair.run([&] {
    sim::Random random(5);
    for (unsigned turn = 0; turn < 400; ++turn) {
      const auto opcode = std::array{SendOpcode::kWrite, SendOpcode::kRead, SendOpcode::kFetchAdd,
                                     SendOpcode::kCompareSwap}[random.below(4)];
      const bool atomic = opcode >= SendOpcode::kCompareSwap;
      SendRequest request = nics.pair.a.request(opcode, random.below(4) * 2048, atomic ? 8 : 1500);
      request.remote_address = nics.pair.b.mr.address + (atomic ? 8192 : random.below(2) * 700);
      request.compare_add = opcode == SendOpcode::kFetchAdd ? 1 : nics.pair.b.word(8192);
      request.swap = turn;
      if (random.below(8) == 0) request.flags |= kSendFence;
      nics.a.post(nics.qp_of(turn % 4, 0), request);
    }
  });
  nics.check_passes();
}

TEST_CASE("Errors and flushes pass, and only with their cause") {
  struct Case {
    SendOpcode opcode;
    std::function<void(SendRequest&, Sge& local, Sge& receive)> spoil;
    WcStatus status;
  };
  using enum SendOpcode;
  const auto bad_rkey = [](SendRequest& request, Sge&, Sge&) { request.rkey ^= 1U; };
  const auto bad_lkey = [](SendRequest&, Sge& local, Sge&) { local.lkey ^= 1U; };
  const std::vector<Case> cases = {
      {kWrite, bad_rkey, WcStatus::kRemoteAccess},
      {kWriteImmediate, [](auto& request, Sge& local, Sge&) { request.rkey = local.length = 8; },
       WcStatus::kRemoteAccess},
      {kRead, bad_rkey, WcStatus::kRemoteAccess},
      {kWrite, [](auto& request, Sge&, Sge&) { request.remote_address += (1U << 18U) - 6000; },
       WcStatus::kRemoteAccess},
      {kFetchAdd,
       [](auto& request, Sge& local, Sge&) { ++request.remote_address, local.length = 8; },
       WcStatus::kRemoteInvalidRequest},
      {kSend, bad_lkey, WcStatus::kLocalProtection},
      {kRead, bad_lkey, WcStatus::kLocalProtection},
      {kSend, [](auto&, Sge&, Sge& receive) { receive.length = 1500; },
       WcStatus::kRemoteInvalidRequest},
      {kSend, [](auto&, Sge&, Sge& receive) { receive.lkey ^= 1U; }, WcStatus::kRemoteOperation},
      {kSend, [](auto&, Sge&, Sge& receive) { receive.length = 0; }, WcStatus::kRnrRetriesExceeded},
  };
  for (const Case& each : cases) {
    INFO("case " << &each - cases.data());
    PairOptions options = options_for();
    options.attributes.rnr_retry = 2;
    Watched nics(options);
    Side& a = nics.pair.a;
    SendRequest request = a.request(each.opcode, 4096, 3000);
    Sge local = a.gather;
    Sge receive = nics.pair.b.sge(16384, 4096);
    request.gather = {&local, 1};
    each.spoil(request, local, receive);
    nics.pair.run({}, [&] {
      for (int count = 0; count < 3 && receive.length != 0; ++count) nics.receive(nics.b, receive);
    });
    nics.pair.run([&] {
      nics.receive(nics.a, a.sge(0, 64));
      nics.post(kWrite, 0, 100);
      nics.a.post(*a.qp, request);
      nics.post(kWrite, 200, 100);
      CHECK(a.statuses(3) == std::vector{WcStatus::kSuccess, each.status, WcStatus::kFlushed});
    });
    nics.check_passes();
    const Choose cause = [](const Call& call) {
      return completed(protocol::CqeOpcode::RequesterError)(call) &&
             protocol::decode_cqe(call.bytes.data()).syndrome != CqeSyndrome::Flushed;
    };
    const auto other = [](Cqe& cqe) { cqe.syndrome = CqeSyndrome::BadResponse; };
    CHECK(blamed(nics.a.calls, cause, in_cqe(other)) == "status");
    CHECK(blamed(nics.a.calls, completed(protocol::CqeOpcode::RequesterError), drop) == "owed");
    CHECK(blamed(nics.a.calls, completed(protocol::CqeOpcode::ResponderError), drop) == "owed");
  }
}

TEST_CASE("Software may end a QP or take a key away") {
  Watched nics(options_for());
  Side& b = nics.pair.b;
  const bool by_key = GENERATE(false, true);
  nics.pair.run({}, [&] {
    nics.receive(nics.b, b.sge(0, 64));
    if (by_key) {
      b.device->dereg_mr(b.mr);
      nics.b.calls.push_back({kRemoveRegion, fmt::format("key={}", b.mr.key)});
    } else {
      nics.b.calls.push_back({kFailQp, fmt::format("qpn={}", b.qp->number())});
      b.device->modify_qp(*b.qp, QpState::kError);
    }
  });
  nics.pair.run([&] { nics.post(SendOpcode::kRead, 0, 100); });
  nics.check_passes();
  CHECK(blamed(nics.b.calls, any(by_key ? kRemoveRegion : kFailQp), drop) ==
        (by_key ? "aeth.syndrome" : "status"));
}

TEST_CASE("UC and UD pass with lost packets and late receives") {
  const QpType type = GENERATE(QpType::kUc, QpType::kUd);
  const std::uint64_t seed = GENERATE(1, 2, 3, 4, 5, 6);
  INFO("type " << static_cast<int>(type) << ", seed " << seed);
  Settings settings{.seed = seed};
  settings.set("nic.roce", std::array{"v2-ipv4", "v2-ipv6", "v1"}[seed % 3]);
  for (const char* fault : {"link.loss", "link.duplicate", "link.reorder"}) {
    settings.set(fault, seed > 3 ? "0.05" : "0");
  }
  Watched nics(options_for(settings, type));
  sim::Random random(seed);
  nics.pair.run(
      [&] {
        for (std::uint32_t turn = 0; turn < 100; ++turn) {
          const bool ud = type == QpType::kUd;
          const auto opcode = static_cast<SendOpcode>(ud ? 2 + random.below(2) : random.below(4));
          SendRequest request =
              nics.pair.a.request(opcode, turn * 500, random.below(ud ? 1025 : 3000));
          request.immediate = turn;
          nics.a.post(*nics.pair.a.qp, request);
          nics.pair.a.host->platform().sleep_ns(random.below(1000));
        }
      },
      [&] {
        for (std::uint32_t turn = 0; turn < 60; ++turn) {
          const std::uint32_t room = type == QpType::kUd && turn % 9 == 4 ? 300 : 3000;
          nics.receive(nics.b, nics.pair.b.sge(65536 + turn * 3000, room));
          if (turn % 10 == 9) nics.pair.b.host->platform().sleep_ns(12'000);
        }
      });
  nics.check_passes();
  CHECK(nics.both("receive.out_of_buffer") > 0);
  const Choose received = completed(protocol::CqeOpcode::ResponderSendImmediate);
  CHECK_FALSE(
      blamed(nics.b.calls, received, in_cqe([](Cqe& cqe) { cqe.immediate += 1000; })).empty());
  const Plant flip = [](Calls&, Calls::iterator at) { at->bytes.back() ^= 1U; };
  CHECK_FALSE(blamed(nics.b.calls, any(kMemoryWrite), flip).empty());
  CHECK(blamed(nics.a.calls, any(kFrameOut), repeat) == "bth.psn");
  CHECK(blamed(nics.a.calls, any(kFrameOut), drop) == "owed");
}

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

TEST_CASE("Other legal choices pass too") {
  Watched nics(options_for(), 2);
  nics.mix(7, 40);
  const Calls& ours = nics.a.calls;
  sim::Random random(1);
  Calls other;
  std::set<std::uint32_t> acknowledged;
  for (auto call = ours.rbegin(); call != ours.rend(); ++call) {
    if (call->kind == kMemoryWrite && call->bytes.size() > 8) {
      // Cut anywhere, and with the second piece first.
      const auto cut = call->bytes.begin() + random.below(call->bytes.size());
      other.push_back({kMemoryWrite, {}, call->address, {call->bytes.begin(), cut}});
      other.push_back({kMemoryWrite,
                       {},
                       call->address + (cut - call->bytes.begin()),
                       {cut, call->bytes.end()}});
      continue;
    }
    const bool plain_ack = sent(Opcode::RcAcknowledge)(*call) && headers_of(*call).syndrome < 32;
    if (plain_ack && !acknowledged.insert(headers_of(*call).destination_qp).second) continue;
    other.push_back(*call);
    if (call->kind != kFrameOut || !protocol::is_roce(call->bytes)) continue;
    edit_frame(other.back(), [&](PacketHeaders& headers) {
      headers.ack_request = random.below(2) == 0;
      headers.mig_req = !headers.mig_req;
      headers.ipv4_id = random.below(65536);
    });
  }
  std::ranges::reverse(other);
  CHECK(std::ranges::count(other, kFrameOut, &Call::kind) + 20 <
        std::ranges::count(ours, kFrameOut, &Call::kind));
  const Judgement judgement = judge(other);
  INFO(judgement.text);
  CHECK(judgement.field.empty());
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
}  // namespace rnicsim::testbench
