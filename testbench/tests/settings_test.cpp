// PFC, ETS and DCQCN settings that a driver changes while traffic runs.
#include <set>

#include "model/mac/mac.h"
#include "model/nic/nic.h"
#include "testbench/tests/common.h"

using namespace rnicsim;
using namespace rnicsim::testbench;

namespace {

constexpr sim::Time kChange = 400 * sim::kMicrosecond;

/// Calls `change` on a host at kChange.
void change_later(System& system, unsigned index, const std::function<void(Device&)>& change) {
  Host& host = system.host(index);
  host.spawn(
      "change",
      [&host, change] {
        Device& device = host.device();
        host.platform().sleep_ns(kChange / sim::kNanosecond - host.platform().now_ns());
        change(device);
      },
      3);
}

/// Gives `watch` each frame that a NIC sends, and whether that is after the change. It leaves out
/// the time that the command and the frames in the queues take.
void watch_frames(System& system, unsigned index,
                  const std::function<void(protocol::Bytes, bool)>& watch) {
  system.nic(index).mac().on_transmit.listen([watch](const Frame& frame) {
    if (frame.first_bit < kChange) watch(frame.without_fcs(), false);
    if (frame.first_bit > kChange + 20 * sim::kMicrosecond) watch(frame.without_fcs(), true);
  });
}

Settings slow_receiver() {
  return Settings()
      .set("host.cores", "4")
      .set("nic.receive.packet_cycles", "400")
      .set("nic.receive.packets", "2")
      .set("nic.stream_bytes", "1024")
      .set("nic.mac.xoff_bytes", "8000")
      .set("nic.mac.pause_quanta", "300");
}

}  // namespace

TEST_CASE("queries give the parameters, and a refused change leaves them") {
  PairOptions options;
  options.settings.set("nic.ets.prio3", "70").set("nic.mac.pfc_priorities", "9");
  options.settings.set("nic.dcqcn.g", "0.25").set("nic.dcqcn.min_rate_mbps", "10");
  Pair pair(options);
  std::vector<std::errc> refusals;
  rnic_pfc_settings pfc{};
  rnic_ets_settings ets{};
  rnic_dcqcn_settings dcqcn{};
  pair.run([&] {
    Device& device = *pair.a.device;
    const auto refused = [&](auto settings, auto set, auto spoil) {
      spoil(settings);
      try {
        (device.*set)(settings);
      } catch (const DriverError& error) {
        refusals.push_back(error.code());
      }
    };
    refused(device.query_pfc(), &Device::set_pfc, [](auto& s) { s.xon_bytes = s.xoff_bytes; });
    refused(device.query_pfc(), &Device::set_pfc, [](auto& s) { s.xoff_bytes = 107'052; });
    refused(device.query_pfc(), &Device::set_pfc, [](auto& s) { s.pause_quanta = 65'536; });
    refused(device.query_ets(), &Device::set_ets, [](auto& s) { s.weights[7] = 101; });
    refused(device.query_dcqcn(), &Device::set_dcqcn, [](auto& s) { s.alpha_period_ns = 0; });
    refused(device.query_dcqcn(), &Device::set_dcqcn, [](auto& s) { s.cnp_dscp = 64; });
    refused(device.query_dcqcn(), &Device::set_dcqcn, [](auto& s) { s.min_rate_mbps = 11; });
    refused(device.query_dcqcn(), &Device::set_dcqcn, [](auto& s) { s.hyper_mbps = 777; });
    pfc = device.query_pfc();
    ets = device.query_ets();
    dcqcn = device.query_dcqcn();
  });
  std::vector<std::errc> expected(6, std::errc::invalid_argument);
  expected.push_back(std::errc::device_or_resource_busy);
  CHECK(static_cast<bool>(refusals == expected));
  CHECK((pfc.enabled == 1 && pfc.priorities == 9 && pfc.pause_quanta == 65'535));
  CHECK((pfc.xoff_bytes == 64'000 && pfc.xon_bytes == 48'000));
  CHECK((ets.weights[3] == 70 && ets.weights[7] == 0));
  CHECK((dcqcn.g == 1U << 29U && dcqcn.min_rate_mbps == 10 && dcqcn.cnp_dscp == 48));
  CHECK(dcqcn.hyper_mbps == 777);
}

TEST_CASE("new ETS weights reach the MAC, the scheduler and the transmit queue") {
  const auto [key, value, qps] = GENERATE(
      table<const char*, const char*, std::uint32_t>({{"link.gbps", "25", 1},
                                                      {"nic.transmit.packet_cycles", "8000", 48},
                                                      {"pcie.lanes", "4", 2}}));
  CAPTURE(key);
  Settings settings;
  settings.set(key, value).set("host.cores", "4");
  settings.set("nic.transmit.engines", "18").set("nic.transmit.quantum_bytes", "8192");
  settings.set("nic.ets.prio1", "80").set("nic.ets.prio3", "20");
  System system(settings);
  for (const std::uint32_t priority : {1U, 3U}) {
    system.add_flow({.name = "flow" + std::to_string(priority),
                     .sizes = {65536},
                     .iterations = 192 / qps,
                     .qps = qps,
                     .priority = priority});
  }
  // From the first MiB on, the shares are counted over one more, before and after the change.
  std::array<std::array<double, protocol::kPriorities>, 2> bytes{};
  double all = 0;
  system.nic(0).mac().on_transmit.listen([&](const Frame& frame) {
    all += frame.bytes.length;
    const auto mebibyte = static_cast<unsigned>(all / (1 << 20));
    if (mebibyte != 1 && mebibyte != 4) return;
    bytes.at(mebibyte / 4).at(protocol::frame_priority(frame.bytes.bytes())) += frame.bytes.length;
  });
  Host& host = system.host(0);
  host.spawn(
      "change",
      [&] {
        while (all < 2 << 20) host.platform().sleep_ns(5000);
        host.device().set_ets({{0, 25, 0, 75}});
      },
      3);
  system.run();
  CHECK(bytes[0][1] / (bytes[0][1] + bytes[0][3]) == Approx(0.8).margin(0.03));
  CHECK(bytes[1][1] / (bytes[1][1] + bytes[1][3]) == Approx(0.25).margin(0.03));
}

TEST_CASE("new PFC settings change the pause frames and the level of the buffer") {
  System system(slow_receiver());
  system.add_flow({.sizes = {65536}, .iterations = 16, .mtu = 1024, .priority = 3});
  std::array<std::uint16_t, 2> quanta{};
  watch_frames(system, 1, [&](protocol::Bytes frame, bool after) {
    if (const auto request = protocol::parse_pause_frame(frame)) {
      quanta.at(after ? 1 : 0) = std::max(quanta.at(after ? 1 : 0), request->quanta[3]);
    }
  });
  std::uint64_t peak_before = 0;
  change_later(system, 1, [&](Device& device) {
    peak_before = system.counter("nic1.mac.prio3.rx_peak_bytes");
    device.set_pfc({1, 0xFF, 0, 0, 299, 30'000, 29'000, 0});
  });
  system.run();
  CHECK((quanta[0] == 300 && quanta[1] == 299));
  CHECK((peak_before >= 8000 && peak_before < 20'000));
  CHECK(system.counter("nic1.mac.prio3.rx_peak_bytes") >= 30'000);
  CHECK(system.counter("nic1.mac.rx_drops") == 0);
}

TEST_CASE("new DCQCN settings change the CNPs and the depth of a cut") {
  Settings settings;
  settings.set("host.cores", "4").set("link.ecn", "0.05").set("nic.dcqcn.g", "0");
  settings.set("nic.dcqcn.initial_alpha", "0").set("nic.dcqcn.cnp_interval_ns", "50000");
  System system(settings);
  const Flow& flow = system.add_flow({.sizes = {65536}, .iterations = 120});
  std::array<std::set<unsigned>, 2> dscps;
  watch_frames(system, 1, [&](protocol::Bytes frame, bool after) {
    if (frame[42] == 0x81) dscps.at(after ? 1 : 0).insert(frame[15] >> 2U);
  });
  std::uint64_t limited_before = 1;
  change_later(system, 0, [&](Device& device) {
    limited_before = system.counter("nic0.dcqcn.rp_limited_packets");
    rnic_dcqcn_settings dcqcn = device.query_dcqcn();
    dcqcn.g = RNIC_DCQCN_ONE / 2;
    device.set_dcqcn(dcqcn);
  });
  change_later(system, 1, [](Device& device) {
    rnic_dcqcn_settings dcqcn = device.query_dcqcn();
    dcqcn.cnp_dscp = 40;
    device.set_dcqcn(dcqcn);
  });
  system.run();
  CHECK(dscps[0] == std::set<unsigned>{48});
  CHECK(dscps[1] == std::set<unsigned>{40});
  // With alpha at zero a cut takes nothing off.
  CHECK(limited_before == 0);
  CHECK(system.counter("nic0.dcqcn.rp_limited_packets") > 100);
  CHECK(flow.results().size() == 1);
}

#ifdef RNICSIM_HAS_RTL
TEST_CASE("the RTL follows the firmware's writes in the same cycles as the model") {
  const auto digest = [](const char* blocks, std::uint64_t seed) {
    SystemOptions options;
    if (*blocks != 0) options.rtl_blocks = rtl::parse_blocks(blocks);
    System system(slow_receiver().set("link.ecn", "0.1").set("nic.dcqcn.cnp_interval_ns", "4000"),
                  options);
    for (const std::uint32_t priority : {0U, 3U}) {
      system.add_flow({.name = "flow" + std::to_string(priority),
                       .sizes = {9000},
                       .iterations = 12,
                       .mtu = 1024,
                       .bidirectional = true,
                       .priority = priority,
                       .ack_timeout = 5});
    }
    for (const unsigned index : {0U, 1U}) {
      Host& host = system.host(index);
      const auto stir = [&host, index, seed] {
        sim::Random random(2 * seed + index);
        const auto below = [&](std::uint32_t end) {
          return static_cast<std::uint32_t>(random.below(end));
        };
        const auto weight = [&] { return static_cast<std::uint8_t>(25 * below(4)); };
        Device& device = host.device();
        rnic_dcqcn_settings dcqcn = device.query_dcqcn();
        for (int round = 0; round < 25; ++round) {
          device.set_ets({{weight(), 0, 0, weight()}});
          device.set_pfc({1, static_cast<std::uint8_t>(below(256)), below(4) == 0, 0,
                          256 + below(100), 3000 + below(9000), below(3000), below(3)});
          dcqcn.g = below(RNIC_DCQCN_ONE);
          dcqcn.increase_period_ns = 1000 + below(5000);
          dcqcn.additive_mbps = 1000 + below(5000);
          device.set_dcqcn(dcqcn);
        }
      };
      host.spawn("stir", stir, 3);
    }
    system.run();
    CHECK(system.counter("nic0.dcqcn.rp_limited_packets") > 0);
    CHECK(system.counter("nic0.mac.rx_pause_frames") > 0);
    return system.digest();
  };
  const std::string plain = digest("", 1);
  CHECK(digest("mac,dcqcn", 1) == plain);
  CHECK(digest("", 2) != plain);
}
#endif
