// Which priority may send when: strict order, ETS, PFC, global pause and storms.
#include "model/mac/test_station.h"
#include "model/testing/catch.h"

namespace rnicsim::testing {
namespace {

using sim::kMicrosecond;
using sim::kNanosecond;

std::vector<Logged> on_priority(const std::vector<Logged>& log, unsigned priority) {
  std::vector<Logged> some;
  for (const Logged& frame : log) {
    if (!frame.is_pause() && frame.priority() == priority) some.push_back(frame);
  }
  return some;
}

sim::Time longest_gap(const std::vector<Logged>& log) {
  sim::Time gap = 0;
  for (std::size_t i = 1; i < log.size(); ++i) gap = std::max(gap, log[i].first - log[i - 1].last);
  return gap;
}

TEST_CASE("the highest priority goes first, in both directions") {
  Bench bench;
  Station a("a", bench.wheel);
  a.mac.connect(a.mac);
  a.read_from = 10'000;
  a.send(40, 1082, 1);
  bench.wheel.run_until(2 * kMicrosecond);
  const std::size_t gone = a.sent.size();
  a.send(1, 74, 6);
  bench.run();

  // It needs some 110 ns to reach its queue: two frames of 88 ns at most, of the eight queued.
  const auto place = [](const std::vector<Logged>& log) {
    return static_cast<std::size_t>(std::ranges::find(log, 6U, &Logged::priority) - log.begin());
  };
  CHECK(place(a.sent) <= gone + 2);
  CHECK(place(a.sent) > 15);
  // The stream holds 7 frames of 17 beats and part of the eighth.
  CHECK(place(a.received) == 8);
}

TEST_CASE("a pause takes hold between frames, and zero quanta end it") {
  // Every 1 ns step across a whole frame, so also the cycle in which one is picked.
  const sim::Time pause_at = 2 * kMicrosecond + GENERATE(range(0U, 90U)) * kNanosecond;
  const sim::Time resume_at = pause_at + kMicrosecond;
  Bench bench;
  Station a("a", bench.wheel);
  a.send(40, 1082, 3);
  a.send(40, 1082, 0);
  a.inject(pfc_frame(3, 0xFFFF), pause_at);
  a.inject(pfc_frame(3, 0), resume_at);
  bench.run();

  const auto paused = on_priority(a.sent, 3);
  REQUIRE(paused.size() == 40);
  constexpr sim::Time kDecode = 13 * kNanosecond;  // at most 5 MAC cycles of 2.56 ns
  unsigned faults = 0;
  for (unsigned i = 0; i < 40; ++i) {
    const bool in_pause = paused[i].first > pause_at + kDecode && paused[i].first < resume_at;
    faults += in_pause || paused[i].serial() != i ? 1 : 0;
  }
  CHECK(faults == 0);
  CHECK(longest_gap(paused) > 900 * kNanosecond);
  CHECK(longest_gap(paused) < 1100 * kNanosecond);
  CHECK(longest_gap(a.sent) == 960);  // priority 0 fills in: never more than the 12-byte gap
  CHECK(a.counter("prio3.paused_ns") == Approx(1000).margin(3));
  CHECK(a.counter("prio0.paused_ns") == 0);
  CHECK(sim::inspect(bench.wheel).text().empty());
}

TEST_CASE("a pause runs out by itself, and a new time replaces the old") {
  Bench bench;
  Station a("a", bench.wheel);
  a.inject(pfc_frame(3, 0xFFFF), 0);
  a.inject(pfc_frame(3, 1000), 2560 * kNanosecond);
  a.send(1, 100, 3);
  bench.wheel.run_until(5 * kMicrosecond);
  const std::string waits = sim::inspect(bench.wheel).text();
  CHECK(waits.find("a waits for the peer to resume priority 3") != std::string::npos);
  bench.run();
  CHECK(a.sent.at(0).first == 2'560'000 + 5 * 2560 + 1000 * 5120);
  CHECK(a.counter("prio3.rx_pauses") == 2);
  CHECK(sim::inspect(bench.wheel).text().empty());
}

TEST_CASE("with PFC off, pause frames are counted but not obeyed") {
  Bench bench;
  Station a("a", bench.wheel, {.mac = {.pfc = false}});
  a.inject(pfc_frame(3, 0xFFFF), 0);
  a.send(1, 100, 3);
  bench.run();
  CHECK(a.sent.at(0).first < kMicrosecond);
  CHECK(a.counter("rx_pause_frames") == 1);
}

TEST_CASE("a full buffer sends XOFF, renews it, and sends XON") {
  Bench bench;
  Station a("a", bench.wheel);
  Station b("b", bench.wheel);
  a.mac.connect(b.mac);
  b.mac.connect(a.mac);
  b.read_from = b.clock.at_or_after(400 * kMicrosecond);
  b.send(1, 100);
  a.send(100, 1082, 3);
  bench.run();

  REQUIRE(b.sent.size() == 5);
  for (const unsigned i : {1U, 2U, 3U}) CHECK(b.sent[i].bytes == pfc_frame(3, 0xFFFF));
  CHECK(b.sent[2].first - b.sent[1].first == 0xFFFF * 5120 / 2);
  CHECK(b.sent[4].bytes == pfc_frame(3, 0));
  CHECK(b.received.size() == 100);
  CHECK(a.received.size() == 1);
  CHECK(b.counter("prio3.tx_pauses") == 3);
  CHECK(b.counter("prio3.rx_peak_bytes") >= 64'000);
  CHECK(sim::inspect(bench.wheel).text().empty());
}

TEST_CASE("PFC frames pass queued and paused data, and carry the MAC's address") {
  Bench bench;
  Station a("a", bench.wheel, {.mac = {.xoff_bytes = 2000}, .streams = {.depth = 2}});
  a.mac.set_address({2, 0, 0, 0, 0, 7});
  a.send(20, 4154, 7);
  a.read_from = 1000;
  a.inject(pfc_frame(0, 0xFFFF), 0);
  a.inject(with_fcs(test_frame(4000)), kMicrosecond);
  bench.run();
  const auto pause = std::ranges::find_if(a.sent, &Logged::is_pause);
  REQUIRE(pause != a.sent.end());
  CHECK(pause->first < kMicrosecond + (35 + 335) * kNanosecond);  // crossings, and one frame
  CHECK(FrameBytes(&pause->bytes[6], &pause->bytes[12]) == FrameBytes{2, 0, 0, 0, 0, 7});
}

TEST_CASE("ETS shares the wire by weight, under strict priority, and lends what is not used") {
  Bench bench;
  Station a("a", bench.wheel, {.mac = {.ets_weights = {0, 60, 10, 30}}, .width = 256});
  a.send(3000, 300, 1);
  a.send(100, 4154, 2);
  a.send(300, 1082, 3);
  bench.wheel.run_until(50 * kMicrosecond);
  const auto share = [&](unsigned priority) {
    double bytes = 0;
    for (const Logged& frame : on_priority(a.sent, priority))
      bytes += static_cast<double>(frame.bytes.size() + 20);
    return bytes / 625'000;
  };
  CHECK(share(1) == Approx(0.6).margin(0.01));
  CHECK(share(2) == Approx(0.1).margin(0.01));
  CHECK(share(3) == Approx(0.3).margin(0.01));

  a.send(20, 1082, 0);
  bench.run();
  const auto strict = on_priority(a.sent, 0);
  CHECK(longest_gap(strict) == 960);
  a.sent.erase(a.sent.begin());
  CHECK(longest_gap(a.sent) == 960);
}

TEST_CASE("only the chosen priorities pause and are paused") {
  Bench bench;
  Station a("a", bench.wheel, {.mac = {.pfc_priorities = 0x08}});
  Station b("b", bench.wheel, {.mac = {.pfc_priorities = 0x08}});
  a.mac.connect(b.mac);
  b.mac.connect(a.mac);
  b.mac.stall_receive(0, 100 * kMicrosecond);
  a.inject(pfc_frame(1, 0xFFFF), 0);
  a.send(200, 1000, 3);
  a.send(200, 1000, 1);
  bench.run();
  CHECK(on_priority(b.received, 3).size() == 200);
  CHECK(b.counter("prio1.rx_drops") == 200 - (64'000 + 43'051) / 1000);
  CHECK(b.received.front().first == b.clock.at_or_after(100 * kMicrosecond) + 1);
  CHECK(b.counter("prio1.tx_pauses") + a.counter("prio1.rx_pauses") == 0);
  CHECK(b.counter("prio3.tx_paused_ns") == Approx(95'000).margin(1000));
  CHECK(b.counter("prio3.tx_paused_ns") == Approx(a.counter("prio3.paused_ns")).margin(5));
}

TEST_CASE("global pause stops the whole link, and PFC frames are then ignored") {
  Bench bench;
  const StationOptions options{.mac = {.pfc = GENERATE(true, false), .global_pause = true}};
  Station a("a", bench.wheel, options);
  Station b("b", bench.wheel, options);
  a.mac.connect(b.mac);
  b.mac.connect(a.mac);
  b.mac.stall_receive(0, 100 * kMicrosecond);
  a.inject(pfc_frame(3, 0xFFFF), 0);
  a.send(200, 1000, 3);
  bench.wheel.run_until(50 * kMicrosecond);
  a.send(1, 100, 6);
  bench.run();

  FrameBytes pause{0x01, 0x80, 0xC2, 0, 0, 0x01, 0, 0, 0, 0, 0, 0, 0x88, 0x08, 0, 0x01, 0xFF, 0xFF};
  pause.resize(60);
  REQUIRE(b.sent.size() == 2);
  CHECK(b.sent[0].bytes == with_fcs(pause));
  pause[16] = pause[17] = 0;
  CHECK(b.sent[1].bytes == with_fcs(pause));
  CHECK(a.sent.front().first < kMicrosecond);
  CHECK(on_priority(a.sent, 6).at(0).first > 100 * kMicrosecond);
  CHECK(b.received.size() == 201);
}

TEST_CASE("a stuck receiver stops pausing after the storm timeout, until it has recovered") {
  Bench bench;
  Station a("a", bench.wheel);
  Station b("b", bench.wheel, {.mac = {.storm_timeout_us = 1000}});
  a.mac.connect(b.mac);
  b.mac.connect(a.mac);
  const auto storm = [&](sim::Time length) {
    b.sent.clear();
    b.mac.stall_receive(bench.wheel.now(), bench.wheel.now() + length * kMicrosecond);
    a.send(200, 1000, 3);
    bench.run();
    return std::array{b.counter("tx_pause_storm_warning_events"),
                      b.counter("tx_pause_storm_error_events"), b.counter("rx_drops")};
  };
  using Counts = std::array<std::uint64_t, 3>;
  CHECK(storm(800) == Counts{0, 0, 0});
  CHECK(storm(900) == Counts{1, 0, 0});
  CHECK(storm(5000) == Counts{2, 1, 93});
  CHECK(b.sent.back().bytes == pfc_frame(3, 0));
  CHECK(b.sent.back().first - b.sent.front().first == 1000 * kMicrosecond);
  CHECK(storm(800) == Counts{2, 1, 93});
  CHECK(sim::inspect(bench.wheel).text().empty());
}

TEST_CASE("a receiver that is slow but moves is no storm") {
  Bench bench;
  Station a("a", bench.wheel);
  Station b("b", bench.wheel, {.mac = {.storm_timeout_us = 20}});
  a.mac.connect(b.mac);
  b.mac.connect(a.mac);
  b.cycles_per_frame = 100;
  a.send(500, 1000, 3);
  bench.run();
  CHECK(b.counter("prio3.tx_paused_ns") > 80'000);
  CHECK(b.counter("tx_pause_storm_warning_events") == 0);
  CHECK(b.received.size() == 500);
}

}  // namespace
}  // namespace rnicsim::testing
