// Selective recovery and spraying, packet by packet. See also random_traffic_test.cpp.
#include "model/protocol/selective.h"

#include <algorithm>
#include <map>
#include <set>

#include "testbench/tests/common.h"

using namespace rnicsim;
using namespace rnicsim::testbench;
namespace selective = protocol::selective;

namespace {

PairOptions selective_options() {
  PairOptions options;
  options.settings.set("nic.recovery", "selective").set("nic.selective.reorder_ns", "1");
  options.attributes.ack_timeout = 14;  // so that no test passes by going back
  return options;
}

/// The PSNs that were sent more than once, in the order of their resends.
Psns resent(const Tap& tap) {
  std::set<std::uint32_t> known;
  Psns again;
  for (const Seen& packet : tap.seen) {
    if (selective::meaning_of(packet) == Opcode::RcAcknowledge) continue;
    if (!known.insert(packet.psn.value()).second) again.push_back(packet.psn.value());
  }
  return again;
}

/// Does to the first packet with this PSN what a full switch does.
void trim(Tap& tap, std::uint32_t psn) {
  tap.drop = [&tap, psn, done = false](const Seen& packet) mutable {
    if (packet.psn.value() != psn || std::exchange(done, true)) return false;
    protocol::PacketHeaders headers = packet;
    headers.bth_reserved6 = selective::kTrimmed;
    tap.inject(protocol::build_frame(headers, {}));
    return true;
  };
}

void require_tidy(Pair& pair) {
  for (const std::string nic : {"nic0", "nic1"}) {
    CHECK(pair.system.counter(nic + ".transmit_queue.trackers_taken") ==
          pair.system.counter(nic + ".transmit_queue.trackers_returned"));
    CHECK(pair.system.counter(nic + ".receive.local_ack_timeout_err") == 0);
  }
}

void transfer(Pair& pair, SendOpcode opcode, std::uint32_t length) {
  const auto data = (opcode == SendOpcode::kRead ? pair.b : pair.a).bytes(0, length);
  pair.run({}, [&] { pair.b.post_receive(0, length); });
  REQUIRE(outcome(pair, pair.a.request(opcode, 0, length)) == WcStatus::kSuccess);
  REQUIRE((pair.a.bytes(0, length) == data && pair.b.bytes(0, length) == data));
  require_tidy(pair);
}

}  // namespace

TEST_CASE("selective: only what was lost is sent again, across the wrap, a lost resend too") {
  const SendOpcode opcode = GENERATE(SendOpcode::kWrite, SendOpcode::kWriteImmediate,
                                     SendOpcode::kSendImmediate, SendOpcode::kRead);
  PairOptions options = selective_options();
  options.first_psn = 0xFFFFFC;
  Pair pair(options);
  Tap& data = opcode == SendOpcode::kRead ? pair.b.sent : pair.a.sent;
  data.lose(0xFFFFFF);
  data.lose(1, 2);
  transfer(pair, opcode, 400 * 1024 - 7);
  CHECK(resent(data) == Psns{0xFFFFFF, 1, 1});
  for (const WorkCompletion& completion : drain(pair, pair.b)) {
    CHECK(completion.byte_len == 400 * 1024 - 7);
  }
  // Later packets show the loss of a resend, but a READ sends none.
  CHECK(pair.system.counter("nic0.receive.probes") == (opcode == SendOpcode::kRead ? 1 : 0));
}

TEST_CASE("selective: the headers are as documented") {
  Pair pair(selective_options());
  pair.run({}, [&] {
    for (const unsigned plot : {1U, 2U}) pair.b.post_receive(plot * 4096ULL, 4096);
  });
  pair.a.sent.lose(0);
  pair.run([&] {
    pair.a.post(SendOpcode::kWrite, 0, 2100);
    pair.a.post(SendOpcode::kSend, 4096, 1);
    pair.a.post(SendOpcode::kSend, 8192, 1025);
    CHECK(pair.a.statuses(3) == successes(3));
  });
  const auto find = [&](std::uint32_t psn) {
    return *std::ranges::find(pair.a.sent.seen, protocol::Psn(psn), &Seen::psn);
  };
  for (const std::uint32_t psn : {0U, 1U, 2U}) {
    CHECK(find(psn).opcode == Opcode::RcWriteOnly);
    CHECK(find(psn).bth_reserved7 == std::array{0x31, 0x30, 0x32}[psn]);
    CHECK(find(psn).virtual_address == pair.b.mr.address + psn * 1024ULL);
    CHECK(find(psn).dma_length == 2100 - psn * 1024);
  }
  CHECK(static_cast<unsigned>(find(5).opcode) == 0xA2);
  CHECK(find(5).xrceth == (1U << 23U) + 1);
  const Seen& sack = pair.b.sent.seen.at(0);
  CHECK(sack.opcode == Opcode::RcAtomicAcknowledge);
  CHECK(sack.psn.value() == 0xFFFFFF);
  CHECK(sack.original_value == ((2ULL << sack.msn) - 2) << 32U);
}

TEST_CASE("selective: payload lands at once, but completions and atomics wait for their turn") {
  PairOptions options = selective_options();
  options.srq = GENERATE(false, true);
  Pair pair(options);
  pair.run({}, [&] {
    for (const unsigned plot : {1U, 2U, 3U}) pair.b.post_receive(plot * 4096ULL, 4096);
  });
  bool blocked = true;
  pair.a.sent.drop = [&](const Seen& packet) { return blocked && packet.psn.value() == 0; };
  const std::uint64_t word = pair.a.word(0);
  pair.run(
      [&] {
        pair.a.post(SendOpcode::kWrite, 0, 8);
        pair.a.post(SendOpcode::kSend, 4096, 3000);
        SendRequest add = pair.a.request(SendOpcode::kFetchAdd, 64, 8);
        add.remote_address = pair.b.mr.address;
        add.compare_add = 5;
        pair.a.post(add);
        pair.a.post(SendOpcode::kWriteImmediate, 8192, 1500);
        pair.a.post(SendOpcode::kSend, 12288, 10);
        for (std::uint64_t id = 0; id < 5; ++id) CHECK(pair.a.cq->next().wr_id == id + 1);
      },
      [&] {
        pair.b.host->platform().sleep_ns(50'000);
        CHECK(pair.b.bytes(4096, 3000) == pair.a.bytes(4096, 3000));
        CHECK(pair.b.bytes(12288, 10) == pair.a.bytes(12288, 10));
        CHECK((pair.a.cq->peek_raw().empty() && pair.b.cq->peek_raw().empty()));
        blocked = false;
        for (const std::uint32_t length : {3000, 1500, 10})
          CHECK(pair.b.cq->next().byte_len == length);
      });
  CHECK(pair.a.word(64) == word);
  CHECK(pair.b.word(0) == word + 5);
  require_tidy(pair);
}

TEST_CASE("selective: a fence keeps a WRITE behind an earlier one to the same place") {
  const bool fenced = GENERATE(false, true);
  Pair pair(selective_options());
  pair.a.sent.lose(0);
  pair.run([&] {
    pair.a.post(SendOpcode::kWrite, 0, 8);
    SendRequest second = pair.a.request(SendOpcode::kWrite, 8, 8);
    second.remote_address = pair.b.mr.address;
    if (fenced) second.flags |= kSendFence;
    pair.a.post(second);
    CHECK(pair.a.statuses(2) == successes(2));
  });
  CHECK(pair.b.word(0) == pair.a.word(fenced ? 8 : 0));
}

TEST_CASE("selective: a lost tail is found by a probe, and the window bounds what is in flight") {
  PairOptions options = selective_options();
  options.settings.set("nic.selective.window_packets", "16");
  Pair pair(options);
  pair.a.sent.drop = [&](const Seen&) { return pair.a.sent.seen.size() <= 16; };
  transfer(pair, SendOpcode::kWrite, 40 * 1024);
  const Psns psns = pair.a.sent.psns();
  CHECK(Psns(psns.begin() + 15, psns.begin() + 18) == Psns{15, 0, 15});
  CHECK(psns.size() == 40 + 16);
  const sim::Time silence = pair.a.sent.seen[16].time - pair.a.sent.seen[0].time;
  CHECK(static_cast<double>(silence) == Approx(100.0 * sim::kMicrosecond).epsilon(0.02));
}

TEST_CASE("selective: a packet is resent only if it is later than the patience") {
  const auto [late_us, resends] = GENERATE(table<unsigned, unsigned>({{9, 0}, {30, 1}}));
  PairOptions options = selective_options();
  options.settings.set("nic.selective.reorder_ns", "10000");
  options.taps = false;
  Pair pair(options);
  pair.system.add_fault({.action = FaultAction::kDelay,
                         .operation = PacketKind::kWrite,
                         .nth = 3,
                         .duration = late_us * sim::kMicrosecond});
  transfer(pair, SendOpcode::kWrite, 64 * 1024);
  CHECK(pair.system.counter("nic0.transmit.resent_packets") == resends);
  CHECK(pair.system.counter("nic1.receive.placed_out_of_order") == 61);
}

TEST_CASE("selective: a trimmed packet is resent at once, and congestion control hears of it") {
  const SendOpcode opcode = GENERATE(SendOpcode::kWrite, SendOpcode::kSend, SendOpcode::kRead);
  PairOptions options = selective_options();
  options.settings.set("nic.selective.reorder_ns", "1000000").set("nic.cc", "nscc");
  Pair pair(options);
  Tap& data = opcode == SendOpcode::kRead ? pair.b.sent : pair.a.sent;
  trim(data, 3);
  transfer(pair, opcode, 4096);
  REQUIRE(resent(data) == Psns{3});
  CHECK(data.seen[4].time - data.seen[3].time < 4 * sim::kMicrosecond);
  CHECK(pair.system.counter("nic0.dcqcn.rp_losses") == 1);
}

TEST_CASE("selective: a duplicate is acknowledged after a NAK that was lost") {
  Pair pair(selective_options());
  pair.a.sent.lose(1);
  pair.b.sent.drop = [&](const Seen&) { return pair.a.sent.seen.size() <= 3; };
  pair.run(
      [&] {
        for (unsigned twice = 0; twice < 2; ++twice) pair.a.post(SendOpcode::kWrite, 0, 8);
        pair.a.post(SendOpcode::kSend, 0, 8);
        CHECK(pair.a.statuses(3) == successes(3));
      },
      [&] {
        pair.b.host->platform().sleep_ns(50'000);
        pair.b.post_receive(0, 8);
      });
  require_tidy(pair);
}

TEST_CASE("selective: an early request that is refused fails in its turn") {
  Pair pair(selective_options());
  pair.a.sent.lose(0);
  const auto before = pair.b.bytes(4096, 3000);
  pair.run([&] {
    pair.a.post(SendOpcode::kWrite, 0, 8);
    SendRequest bad = pair.a.request(SendOpcode::kWrite, 4096, 3000);
    bad.rkey ^= 1U;
    pair.a.post(bad);
    CHECK(pair.a.statuses(2) == Statuses{WcStatus::kSuccess, WcStatus::kRemoteAccess});
  });
  CHECK(pair.b.bytes(4096, 3000) == before);
}

TEST_CASE("selective: a QP in error flushes what it took from its SRQ, and frees its tracker") {
  PairOptions options = selective_options();
  options.srq = true;
  options.attributes.ack_timeout = 4;
  Pair pair(options);
  pair.run({}, [&] {
    for (unsigned plot = 0; plot < 5; ++plot) pair.b.post_receive(plot * 64ULL, 64);
  });
  pair.a.sent.lose(0, 1000);
  pair.run([&] {
    for (unsigned plot = 0; plot < 3; ++plot) pair.a.post(SendOpcode::kSend, 0, 8);
    CHECK(pair.a.statuses(3).front() == WcStatus::kRetriesExceeded);
  });
  pair.run({}, [&] {
    pair.b.device->modify_qp(*pair.b.qp, QpState::kError);
    CHECK(pair.b.statuses(3) == Statuses(3, WcStatus::kFlushed));
  });
  CHECK(drain(pair, pair.b).empty());
  CHECK(pair.system.counter("nic1.transmit_queue.trackers_returned") == 1);
}

TEST_CASE("ends that disagree on the recovery fail at the first request") {
  PairOptions options;
  options.settings.hosts = {
      {.hosts = {GENERATE(0U, 1U)}, .settings = {{"nic.recovery", "selective"}}}};
  Pair pair(options);
  const SendOpcode opcode = GENERATE(SendOpcode::kWrite, SendOpcode::kSend, SendOpcode::kRead);
  CHECK(outcome(pair, pair.a.request(opcode, 0, 3000)) == WcStatus::kRemoteInvalidRequest);
  CHECK(events_of(pair, pair.b) == Events{EventType::QpInvalidRequest});
  CHECK(pair.system.counter("nic1.receive.recovery_mismatches") == 1);
}

TEST_CASE("spraying uses its ports evenly, and a resend takes another") {
  PairOptions options = selective_options();
  options.settings.set("nic.spray_paths", "8");
  Pair pair(options);
  pair.a.sent.lose(5);
  transfer(pair, SendOpcode::kWrite, 64 * 1024);
  std::map<std::uint16_t, unsigned> uses;
  std::set<std::uint16_t> ports_of_lost;
  for (const Seen& packet : pair.a.sent.seen) {
    ++uses[packet.udp_source_port];
    if (packet.psn.value() == 5) ports_of_lost.insert(packet.udp_source_port);
  }
  CHECK(uses.size() == 8);
  for (const auto& [port, count] : uses) CHECK((port >= 0xC000 && (count == 8 || count == 9)));
  CHECK(ports_of_lost.size() == 2);
}
