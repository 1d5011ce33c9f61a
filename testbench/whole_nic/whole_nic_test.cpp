// The scoreboard passes our NIC, and whatever else is legal.
#include <fmt/core.h>

#include <set>

#include "testbench/scenario/bundled.h"
#include "testbench/scenario/scenario.h"
#include "testbench/whole_nic/watched_rig.h"

namespace rnicsim::testbench::watched {
namespace {

using enum Call::Kind;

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

}  // namespace
}  // namespace rnicsim::testbench::watched
