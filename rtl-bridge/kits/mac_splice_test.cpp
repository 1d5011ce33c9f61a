// A MAC whose decisions go through the modules' edges does exactly what a plain one does.
#include "model/mac/test_station.h"
#include "model/nic/nic_params.h"
#include "model/testing/catch.h"
#include "rtl-bridge/kits/mac_parts.h"

namespace rnicsim::testing {
namespace {

using sim::kMicrosecond;

struct GoldenSite final : rtl::Site {
  std::unique_ptr<sim::Block> place(const rtl::ModuleKit& /*module*/, sim::Clock& /*clock*/,
                                    rtl::EdgeStreams& streams,
                                    const rtl::MakeGolden& golden) override {
    return golden(streams);
  }
};

struct Outcome {
  std::vector<std::vector<Logged>> logs;
  std::map<std::string, std::uint64_t> counters;
};

NicParams random_params(sim::Random& random) {
  NicParams params;
  params.width_bits = 64U << random.below(4);
  params.core_mhz = std::array{250.0, 322.265625, 1000.0}.at(random.below(3));
  MacParams& mac = params.mac;
  mac.gbps = std::array{25U, 40U, 100U, 400U}.at(random.below(4));
  mac.clock_mhz = std::array{0.0, 0.0, 400.0, 1700.0}.at(random.below(4));
  mac.tx_latency_cycles = random.below(6);
  mac.rx_latency_cycles = 4 + random.below(3);
  mac.pause_quanta = 256;
  mac.xoff_bytes = 3000;
  mac.headroom_bytes = 8000;
  mac.pfc_priorities = random.below(256) | 0x0AU;
  mac.global_pause = random.below(4) == 0;
  mac.storm_timeout_us = 10 * random.below(2);
  for (std::uint32_t& weight : mac.ets_weights) weight = 20 * random.below(4);
  return params;
}

void send_traffic(Station& station, std::uint8_t own, sim::Random& random) {
  station.mac.set_address({2, 0, 0, 0, 0, own});
  for (unsigned serial = 0; serial < 300; ++serial) {
    const std::uint32_t length = 48 + random.below(random.below(8) == 0 ? 4000 : 150);
    FrameBytes frame = test_frame(length, random.below(4), serial);
    if (random.below(10) == 0) std::ranges::copy(std::array<int, 6>{2, 0, 0, 0, 0, own}, &frame[0]);
    station.send(std::move(frame));
  }
}

void reconfigure(Mac& mac, sim::Random& random) {
  MacParams params = random_params(random).mac.resolved(mac.clock().hertz());
  params.pause_quanta = 256 + random.below(100);
  params.xoff_bytes = 1000 + random.below(6000);
  params.xon_bytes = random.below(params.xoff_bytes);
  std::vector<MacWrite> writes;
  for (const rtl::mac::RegisterWrite& write : rtl::mac::register_writes(params)) {
    writes.push_back({write.address, write.data});
  }
  mac.configure(writes);
}

Outcome run(std::uint64_t seed, bool spliced) {
  sim::Random random(seed);
  const NicParams params = random_params(random);
  const StationOptions options{.mac = params.mac,
                               .core_hertz = sim::Clock::hertz_from_mhz(params.core_mhz),
                               .width = params.width_bits / 8,
                               .streams = {.depth = 8}};
  Bench bench;
  Station a("a", bench.wheel, options);
  Station b("b", bench.wheel, options);
  a.mac.connect(b.mac);
  b.mac.connect(a.mac);
  GoldenSite site;
  const auto logic_a = spliced ? rtl::mac::splice("logic_a", a.mac, params, site) : nullptr;
  const auto logic_b = spliced ? rtl::mac::splice("logic_b", b.mac, params, site) : nullptr;

  FrameBytes damaged = with_fcs(test_frame(300));
  damaged[70] ^= 1U;
  for (const FrameBytes& frame : {damaged, FrameBytes{1, 2}, pfc_frame(1, 100)}) {
    a.inject(frame, kMicrosecond / 2);
  }
  bench.wheel.run_until(kMicrosecond);
  b.mac.stall_receive(kMicrosecond, 25 * kMicrosecond);
  a.cycles_per_frame = 20;
  for (Station* station : {&a, &b}) {
    station->mac.set_carrier(false, 20 * kMicrosecond);
    station->mac.set_carrier(true, 20 * kMicrosecond + random.below(100'000));
  }
  send_traffic(a, 1, random);
  send_traffic(b, 2, random);
  for (sim::Time time = 2 * kMicrosecond; seed > 60 && time < 40 * kMicrosecond;
       time += random.below(2 * kMicrosecond)) {
    bench.wheel.run_until(time);
    reconfigure((random.below(2) == 0 ? a : b).mac, random);
  }
  bench.run();
  CHECK(sim::inspect(bench.wheel).text().empty());
  return {{a.sent, b.sent, a.received, b.received}, sim::read_counters(bench.wheel)};
}

TEST_CASE("splicing the MAC changes no frame, time or counter, also when its registers change") {
  std::map<std::string, std::uint64_t> totals;
  for (std::uint64_t seed = 1; seed <= 100; ++seed) {
    CAPTURE(seed);
    const Outcome plain = run(seed, false);
    const Outcome spliced = run(seed, true);
    CHECK(static_cast<bool>(plain.logs == spliced.logs));
    CHECK(static_cast<bool>(plain.counters == spliced.counters));
    for (const auto& [name, value] : plain.counters) totals[name] += value;
  }
  for (const char* name : {"a.prio3.rx_pauses", "b.tx_pause_storm_error_events", "b.rx_drops",
                           "a.loopback_frames", "a.rx_fcs_errors", "a.port_xmit_discards"}) {
    CAPTURE(name);
    CHECK(totals.at(name) > 0);
  }
}

}  // namespace
}  // namespace rnicsim::testing
