#include "testbench/fabric/link.h"

#include <map>
#include <set>

#include "model/mac/test_station.h"
#include "model/testing/catch.h"

namespace rnicsim::testing {
namespace {

using sim::kMicrosecond;
using testbench::LinkParams;

struct Pair {
  explicit Pair(const LinkParams& params = {}, const StationOptions& options = {},
                std::uint64_t seed = 1, std::uint64_t shuffle = 0)
      : bench(seed, shuffle),
        a("a", bench.wheel, options),
        b("b", bench.wheel, options),
        link("link", bench.wheel, params, a.mac, b.mac) {}

  void run() {
    bench.run();
    CHECK(sim::inspect(bench.wheel).text().empty());
  }
  [[nodiscard]] std::uint64_t counter(const std::string& name) const {
    return sim::read_counters(bench.wheel).at("link." + name);
  }

  Bench bench;
  Station a;
  Station b;
  testbench::Link link;
};

std::vector<unsigned> serials(const std::vector<Logged>& log) {
  std::vector<unsigned> numbers;
  numbers.reserve(log.size());
  for (const Logged& frame : log) numbers.push_back(frame.serial());
  return numbers;
}

TEST_CASE("the delay is the cable's and the PHYs'") {
  Pair pair({.length_m = 30.5, .phy_ns = 100});
  sim::Time first_bit = 0;
  pair.b.mac.on_receive.listen([&](const Frame& frame) { first_bit = frame.first_bit; });
  pair.a.send(1, 100);
  pair.run();
  CHECK(first_bit - pair.a.sent.at(0).first == 152'500 + 100'000);
  CHECK(pair.b.received.at(0).bytes == test_frame(100));
}

TEST_CASE("a slow reader pauses the sender and loses nothing, unless PFC is off") {
  const auto gbps = GENERATE(25U, 40U, 50U, 100U, 200U, 400U, 800U);
  const auto length = GENERATE(200U, 4210U);
  const bool pfc = GENERATE(true, false);
  CAPTURE(gbps, length, pfc);
  StationOptions options = StationOptions::at(gbps);
  options.mac.pfc = pfc;
  Pair pair({.length_m = GENERATE(2.0, 100.0)}, options);
  const unsigned count = (100'000 + gbps * 2000) / length;
  pair.a.send(count, length, 3);
  pair.b.send(count * length / 4210, 4210, 5);  // so that XOFF waits for the longest frame
  pair.b.cycles_per_frame = 100 * sim::Cycle{pair.b.receive.beats_for(length)};
  pair.run();

  CHECK(pair.b.received.size() + pair.b.counter("prio3.rx_drops") == count);
  CHECK(std::ranges::is_sorted(serials(pair.b.received)));
  CHECK((pair.b.counter("rx_drops") == 0) == pfc);
  CHECK((pair.a.counter("prio3.paused_ns") != 0) == pfc);
  CHECK((pair.b.counter("tx_pause_frames") != 0) == pfc);
  CHECK(pair.a.counter("tx_pause_frames") == 0);
}

TEST_CASE("XON comes early enough to keep a reader busy that is nearly as fast as the wire") {
  Pair pair;
  pair.a.send(2000, 1082);
  pair.b.cycles_per_frame = 32;  // the wire brings one every 28.5
  pair.run();
  CHECK(pair.a.counter("prio0.rx_pauses") > 3);
  CHECK(pair.b.received.back().first - pair.b.received.front().first == 1999 * 32);
}

TEST_CASE("a long cable needs more headroom") {
  const auto allowed_m = GENERATE(7U, 2000U);
  Pair pair({.length_m = 2000}, {.mac = {.headroom_cable_m = allowed_m}});
  pair.a.send(200, 4154);
  pair.b.read_from = 100'000;
  pair.run();
  CHECK((pair.b.counter("rx_drops") == 0) == (allowed_m == 2000));
}

TEST_CASE("each fault does what its counter says, about as often as asked") {
  constexpr unsigned kFrames = 2000;
  const auto run = [](Pair& pair, const char* name, double expected) {
    pair.a.send(kFrames, 100);
    pair.run();
    const std::uint64_t count = pair.counter(std::string("a_to_b.") + name);
    CHECK(count == Approx(expected).margin(54));  // 4 x sqrt(2000 x 0.1 x 0.9)
    return count;
  };
  SECTION("loss") {
    Pair pair({.loss = 0.1});
    const auto lost = run(pair, "lost", 200);
    CHECK(pair.b.received.size() == kFrames - lost);
  }
  SECTION("corruption") {
    Pair pair({.corrupt = 0.1});
    const auto corrupted = run(pair, "corrupted", 200);
    CHECK(pair.b.counter("rx_fcs_errors") == corrupted);
    CHECK(pair.b.received.size() == kFrames - corrupted);
  }
  SECTION("duplication") {
    Pair pair({.duplicate = 0.1});
    const auto duplicated = run(pair, "duplicated", 200);
    const auto numbers = serials(pair.b.received);
    CHECK(numbers.size() == kFrames + duplicated);
    CHECK(std::set(numbers.begin(), numbers.end()).size() == kFrames);
  }
  SECTION("reordering") {
    Pair pair({.reorder = 0.1});
    const auto reordered = run(pair, "reordered", 200 / 1.1);  // the overtaker is not drawn for
    const auto numbers = serials(pair.b.received);
    unsigned overtaken = 0;
    for (std::size_t i = 1; i < numbers.size(); ++i)
      overtaken += numbers[i] < numbers[i - 1] ? 1 : 0;
    CHECK(overtaken == Approx(reordered).margin(1));  // nothing overtakes the last
    CHECK(std::set(numbers.begin(), numbers.end()).size() == kFrames);
  }
}

TEST_CASE("a held frame that nothing overtakes arrives late") {
  Pair pair({.reorder = 1, .reorder_ns = 5000});
  sim::Time last_bit = 0;
  pair.b.mac.on_receive.listen([&](const Frame& frame) { last_bit = frame.last_bit; });
  pair.a.send(1, 100);
  pair.run();
  CHECK(last_bit - pair.a.sent.at(0).last == Approx(5'160'500).margin(500));
  CHECK(pair.b.received.size() == 1);
}

TEST_CASE("pause frames are not lost, duplicated or reordered") {
  const auto params =
      GENERATE(LinkParams{.loss = 1}, LinkParams{.duplicate = 1}, LinkParams{.reorder = 1});
  Pair pair(params, {.mac = {.xoff_bytes = 2000}});
  pair.b.inject(with_fcs(test_frame(4000)), 0);
  pair.bench.wheel.run_until(kMicrosecond);
  CHECK(pair.a.counter("prio0.rx_pauses") == 1);
  CHECK(pair.a.counter("rx_pause_frames") == 2);
  CHECK(pair.counter("b_to_a.reordered") == 0);
}

TEST_CASE("marking leaves a frame that is good in every layer, and spares the sender's copy") {
  const bool capable = GENERATE(true, false);
  protocol::PacketHeaders headers;
  headers.source_gid = protocol::ipv4_gid(0xC0000201);
  headers.destination_gid = protocol::ipv4_gid(0xC0000202);
  headers.traffic_class = capable ? protocol::kEcnCapable0 : protocol::kEcnNotCapable;
  const FrameBytes payload(256, 7);
  const FrameBytes original = protocol::build_frame(headers, payload);
  if (capable) headers.traffic_class = protocol::kEcnCongested;

  Pair pair({.ecn = 1});
  sim::Slice kept;
  pair.a.mac.on_transmit.listen([&](const Frame& frame) { kept = frame.bytes; });
  pair.a.send(original);
  pair.bench.run();
  CHECK(pair.b.received.at(0).bytes == protocol::build_frame(headers, payload));
  CHECK(std::ranges::equal(kept.bytes(), with_fcs(original)));
  CHECK(pair.counter("a_to_b.ecn_marked") == (capable ? 1 : 0));
}

struct Outcome {
  std::vector<std::vector<Logged>> logs;
  std::map<std::string, std::uint64_t> counters;
  bool operator==(const Outcome&) const = default;
};

/// Mixed traffic both ways, with every fault, stalls and PFC.
Outcome mixed_run(std::uint32_t depth, bool beat_by_beat, std::uint64_t seed,
                  std::uint64_t shuffle) {
  Pair pair({.loss = 0.02, .corrupt = 0.02, .duplicate = 0.02, .reorder = 0.05, .reorder_ns = 100},
            {.mac = {.pause_quanta = 500, .xoff_bytes = 9000},
             .streams = {depth, sim::Probability(0.1), 5, beat_by_beat}},
            seed, shuffle);
  sim::Time latest = 0;
  bool in_order = true;
  for (Station* station : {&pair.a, &pair.b}) {
    sim::Random random(3);
    for (unsigned i = 0; i < 400; ++i) {
      const std::uint32_t length = 40 + random.below(2000);
      station->send(test_frame(length, random.below(3), i));
    }
    station->cycles_per_frame = 50;
    station->mac.on_transmit.listen([&](const Frame& frame) {
      in_order &= frame.first_bit >= latest && frame.first_bit == pair.bench.wheel.now();
      latest = frame.first_bit;
    });
  }
  pair.run();
  CHECK(in_order);
  CHECK(pair.a.counter("prio0.paused_ns") > 0);
  return {{pair.a.sent, pair.b.sent, pair.a.received, pair.b.received},
          sim::read_counters(pair.bench.wheel)};
}

TEST_CASE("only the seed changes the result") {
  const auto depth = GENERATE(2U, 7U, 128U);
  const Outcome plain = mixed_run(depth, false, 1, 0);
  CHECK((plain == mixed_run(depth, true, 1, 0)));
  for (const unsigned shuffle : {1U, 2U, 3U}) {
    CHECK((plain == mixed_run(depth, shuffle == 3, 1, shuffle)));
  }
  CHECK((plain != mixed_run(depth, false, 2, 0)));
  // The same traffic each way meets different faults.
  CHECK(serials(plain.logs[2]) != serials(plain.logs[3]));
}

TEST_CASE("a frame costs three wake-ups from stream to stream") {
  Pair pair;
  pair.a.send(1000, 1082);
  pair.run();
  // The test's own source wakes twice for each frame, and its reader once.
  CHECK(pair.bench.wheel.wake_ups() <= 1000 * (3 + 3) + 10);
}

}  // namespace
}  // namespace rnicsim::testing
