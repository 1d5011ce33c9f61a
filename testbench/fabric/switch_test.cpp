#include <algorithm>
#include <set>

#include "model/protocol/frame.h"
#include "model/protocol/icrc.h"
#include "model/testing/bench.h"
#include "model/testing/catch.h"
#include "testbench/fabric/fabric.h"

namespace rnicsim::testbench {
namespace {

using protocol::Encapsulation;
using protocol::PacketHeaders;
using Shape = FabricParams::Shape;

constexpr sim::Time kByte = 80;  // at 100 Gb/s
constexpr std::uint32_t kEct = 2;

/// Sends at 100 Gb/s whatever it is told, and keeps what arrives.
struct Station final : WirePort {
  struct Received {
    std::vector<std::uint8_t> bytes;
    protocol::ParsedFrame parsed;
    sim::Time last_bit;
  };

  void connect(FrameSink& sink) override { wire = &sink; }
  void receive(Frame frame) override {
    REQUIRE(has_good_fcs(frame));
    const auto bytes = frame.without_fcs();
    if (const auto request = protocol::parse_pause_frame(bytes)) {
      pauses.push_back(*request);
    } else {
      got.push_back({{bytes.begin(), bytes.end()}, protocol::parse_frame(bytes), frame.last_bit});
    }
  }

  FrameSink* wire = nullptr;
  sim::Time free = 0;
  std::vector<Received> got;
  std::vector<protocol::PauseRequest> pauses;
};

protocol::MacAddress mac_of(std::uint32_t host) {
  return {2, 0, 0, 0, 0, static_cast<std::uint8_t>(host + 1)};
}

struct Rig : testing::Bench {
  explicit Rig(const FabricParams& params, const SwitchParams& switches = {},
               std::uint64_t shuffle = 0, Encapsulation kind = Encapsulation::V2Ipv4)
      : Bench(1, shuffle), encapsulation(kind), stations(params.hosts) {
    std::vector<Fabric::HostPort> ports;
    for (std::uint32_t i = 0; i < params.hosts; ++i) {
      ports.push_back({&stations[i], mac_of(i), gid_of(i)});
    }
    fabric = std::make_unique<Fabric>("fabric", wheel,
                                      Topology(params, {}, [](std::uint32_t) { return Cable(); }),
                                      params, switches, ports);
  }

  [[nodiscard]] protocol::Gid gid_of(std::uint32_t host) const {
    protocol::Gid gid = protocol::ipv4_gid(0xC0000201 + host);
    if (encapsulation != Encapsulation::V2Ipv4) gid[0] = 0x20;
    return gid;
  }
  [[nodiscard]] PacketHeaders packet(std::uint32_t from, std::uint32_t to,
                                     unsigned priority = 3) const {
    PacketHeaders headers;
    headers.encapsulation = encapsulation;
    headers.source_mac = mac_of(from);
    headers.destination_mac = mac_of(to);
    headers.source_gid = gid_of(from);
    headers.destination_gid = gid_of(to);
    headers.traffic_class = static_cast<std::uint8_t>(priority << 5U | kEct);
    headers.opcode = protocol::Opcode::RcWriteOnly;
    headers.destination_qp = from;
    return headers;
  }
  void send(std::uint32_t from, protocol::Bytes bytes) {
    Station& station = stations[from];
    const auto length = static_cast<std::uint32_t>(bytes.size());
    station.free = std::max(station.free, wheel.now());
    Frame frame{wheel.buffers().packet(length + 4), station.free,
                station.free + (length + 12) * kByte};
    station.free += (length + 24) * kByte;
    std::ranges::copy(bytes, frame.bytes.data());
    write_fcs(frame);
    station.wire->receive(std::move(frame));
  }
  /// Frames of 1,000 bytes with their FCS, if they are IPv4 and have no tag.
  void send(const PacketHeaders& headers, unsigned count = 1, std::uint32_t payload = 920) {
    const auto bytes = protocol::build_frame(headers, std::vector<std::uint8_t>(payload, 0x5A));
    for (unsigned i = 0; i < count; ++i) send(headers.source_mac[5] - 1U, bytes);
  }
  void pause(std::uint32_t from, std::uint8_t priorities, std::uint16_t quanta) {
    protocol::PauseRequest request{priorities};
    request.quanta.fill(quanta);
    std::array<std::uint8_t, protocol::kPauseFrameBytes> bytes{};
    protocol::build_pfc_frame(mac_of(from), request, bytes.data());
    send(from, bytes);
  }
  [[nodiscard]] const SwitchCounters& totals() const { return fabric->totals(); }

  Encapsulation encapsulation;
  std::vector<Station> stations;
  std::unique_ptr<Fabric> fabric;
};

constexpr std::uint64_t kFrame = 920 + 74 + 4;

FabricParams star(std::uint32_t hosts) { return {.topology = Shape::kStar, .hosts = hosts}; }
FabricParams two_leaves() {
  return {.topology = Shape::kLeafSpine, .hosts = 8, .hosts_per_leaf = 4};
}

TEST_CASE("a switch stores a frame, waits its latency and bridges it unchanged") {
  Rig rig(star(3));
  rig.send(rig.packet(0, 1));
  rig.run();
  const Station::Received& got = rig.stations[1].got.at(0);
  CHECK(got.bytes == protocol::build_frame(rig.packet(0, 1), std::vector<std::uint8_t>(920, 0x5A)));
  const sim::Time least = 2 * ((kFrame + 8) * kByte + 160'000) + 400'000;
  CHECK(got.last_bit >= least);
  CHECK(got.last_bit <= least + 1000 + kByte);
  CHECK(rig.stations[2].got.empty());

  PacketHeaders to_all = rig.packet(0, 1);
  to_all.destination_mac.fill(0xFF);
  rig.send(to_all);
  rig.run();
  CHECK(rig.stations[0].got.empty());
  CHECK((rig.stations[1].got.size() == 2 && rig.stations[2].got.size() == 1));
}

TEST_CASE("each routed hop takes one off the TTL and leaves the ICRC valid") {
  const auto kind = GENERATE(Encapsulation::V2Ipv4, Encapsulation::V2Ipv6);
  Rig rig({.topology = Shape::kClos, .hosts = 8, .hosts_per_leaf = 2, .leaves_per_pod = 2}, {}, 0,
          kind);
  for (const std::uint32_t to : {1, 2, 7}) rig.send(rig.packet(0, to));
  PacketHeaders short_lived = rig.packet(0, 6);
  short_lived.hop_limit = 5;
  rig.send(short_lived);
  rig.send(rig.packet(0, 99));
  rig.run();
  for (const auto& [host, ttl] : {std::pair(1, 64), {2, 61}, {7, 59}}) {
    const Station::Received& got = rig.stations[host].got.at(0);
    CHECK(got.parsed.ok());
    CHECK(protocol::icrc_matches(got.bytes));
    CHECK(got.parsed.headers.hop_limit == ttl);
    CHECK(got.parsed.headers.destination_mac == mac_of(host));
    CHECK((got.parsed.headers.source_mac == mac_of(0)) == (host == 1));
  }
  CHECK(rig.totals().route_drops.value() == 2);
}

TEST_CASE("RoCEv1 is not routed, and a link's MTU holds") {
  FabricParams params = two_leaves();
  params.links = {{"host2", "leaf0", {{"link.mtu_bytes", "1500"}}}};
  Rig rig(params, {}, 0, Encapsulation::V1);
  rig.send(rig.packet(0, 1));
  rig.send(rig.packet(0, 4));
  rig.send(rig.packet(0, 2), 1, 1500 - 72);
  rig.send(rig.packet(0, 2), 1, 1504 - 72);
  rig.run();
  CHECK((rig.stations[1].got.size() == 1 && rig.stations[2].got.size() == 1));
  CHECK(rig.stations[4].got.empty());
  CHECK((rig.totals().route_drops.value() == 1 && rig.totals().mtu_drops.value() == 1));
}

TEST_CASE("ECMP keeps a flow on one path and spreads flows; adaptive routing spreads one flow") {
  const auto shares = [](const SwitchParams& params, unsigned flows) {
    Rig rig(two_leaves(), params);
    for (unsigned i = 0; i < 800; ++i) {
      PacketHeaders headers = rig.packet(0, 4);
      headers.udp_source_port = static_cast<std::uint16_t>(0xC000 + i % flows);
      headers.psn = protocol::Psn(i);
      rig.send(headers);
    }
    rig.run();
    std::multiset<std::uint64_t> frames;
    for (const char* spine : {"spine0", "spine1", "spine2", "spine3"}) {
      frames.insert(rig.fabric->port("leaf0", spine).counters().packet_hops.value());
    }
    return frames;
  };
  const auto adaptive = SwitchParams::Routing::kAdaptive;
  CHECK(shares({}, 1).count(800) == 1);
  CHECK(*shares({}, 800).begin() > 160);
  CHECK(*shares({.routing = adaptive}, 1).begin() > 160);
  CHECK(shares({.routing = adaptive, .flowlet_ns = 1000}, 1).count(800) == 1);
}

TEST_CASE("two identical senders lose evenly, whatever their phase and the order of blocks") {
  const sim::Time lag = GENERATE(0, 7'000);
  const auto delivered = [lag](std::uint64_t shuffle) {
    Rig rig(star(3), {.queue_bytes = 65536, .pfc = false}, shuffle);
    rig.stations[1].free = lag;
    for (const std::uint32_t from : {0, 1}) rig.send(rig.packet(from, 2), 2000);
    rig.run();
    CHECK(rig.totals().queue_drops.value() == 4000 - rig.stations[2].got.size());
    std::vector<std::uint32_t> senders;
    for (const auto& got : rig.stations[2].got)
      senders.push_back(got.parsed.headers.destination_qp);
    return senders;
  };
  const std::vector<std::uint32_t> senders = delivered(0);
  CHECK(senders.size() < 2100);
  CHECK(std::ranges::count(senders, 0U) == Approx(senders.size() / 2.0).epsilon(0.08));
  CHECK(senders == delivered(5));
}

TEST_CASE("n congested ports each get alpha / (1 + n alpha) of the pool") {
  const unsigned senders = GENERATE(1U, 4U);
  Rig rig(star(5), {.pfc_alpha = 1.0 / 64, .headroom_bytes = 10'000});
  rig.pause(4, 0xFF, 0xFFFF);
  for (unsigned from = 0; from < senders; ++from) rig.send(rig.packet(from, 4), 300);
  rig.run(100 * sim::kMicrosecond);
  const IngressUse& use = rig.fabric->port("switch0", "host0").ingress(3);
  CHECK(use.shared == Approx((16 << 20) / (64.0 + senders)).margin(kFrame));
  CHECK(use.headroom == 10 * kFrame);
  CHECK(rig.totals().headroom_drops.value() > 0);
  REQUIRE(rig.stations[0].pauses.size() == 1);
  CHECK(
      (rig.stations[0].pauses[0].priorities == 8 && rig.stations[0].pauses[0].quanta[3] == 0xFFFF));
  CHECK(rig.stations[4].got.empty());

  rig.run();
  CHECK(rig.stations[0].pauses.back().quanta[3] == 0);
  CHECK(rig.stations[4].got.size() + rig.totals().drops.value() == 300 * senders);
  CHECK(rig.totals().paused_ns.value() == 8 * 0xFFFFULL * 512 / 100);
  CHECK(sim::inspect(rig.wheel).text().empty());
}

TEST_CASE("RED marks none up to Kmin, a rising share up to Kmax, and all above") {
  Rig rig(star(2), {.pfc = true,
                    .ecn_kmin_bytes = 200 * kFrame,
                    .ecn_kmax_bytes = 1200 * kFrame,
                    .ecn_pmax = 0.5});
  rig.pause(1, 8, 0xFFFF);
  rig.send(rig.packet(0, 1), 1500);
  rig.run();
  const auto& got = rig.stations[1].got;
  REQUIRE(got.size() == 1500);
  const auto marked = [&](int first, int last) {
    return std::count_if(got.begin() + first, got.begin() + last, [](const auto& one) {
      REQUIRE((one.parsed.ok() && protocol::icrc_matches(one.bytes)));
      return (one.parsed.headers.traffic_class & 3U) == 3;
    });
  };
  CHECK(marked(0, 299) == 299);
  CHECK(marked(299, 799) == Approx(500 * 0.375).margin(35));
  CHECK(marked(799, 1299) == Approx(500 * 0.125).margin(25));
  CHECK(marked(1299, 1500) == 0);
}

TEST_CASE("a strict priority goes first, and the others share by weight") {
  Rig rig(star(2), {.ets = {0, 25, 75}});
  rig.pause(1, 0xFF, 0xFFFF);
  for (const unsigned priority : {1, 2, 0}) rig.send(rig.packet(0, 1, priority), 400);
  rig.run();
  std::array<int, 3> counts{};
  for (std::size_t i = 0; i < 800; ++i) {
    ++counts.at(protocol::priority_of(rig.stations[1].got.at(i).parsed.headers));
    if (i == 399) CHECK(counts[0] == 400);
  }
  CHECK(counts[1] == Approx(100).margin(1));
}

TEST_CASE("the priority comes from the tag or the DSCP, as trusted") {
  using Trust = SwitchParams::Trust;
  for (const auto& [trust, tagged, untagged] :
       {std::tuple(Trust::kAuto, 5U, 3U), {Trust::kDscp, 3U, 3U}, {Trust::kVlan, 5U, 0U}}) {
    Rig rig(star(2), {.trust = trust}, 0, Encapsulation::V2Ipv6);
    rig.pause(1, 0xFF, 0xFFFF);
    PacketHeaders headers = rig.packet(0, 1);
    rig.send(headers);
    headers.has_vlan = true;
    headers.vlan_tci = protocol::vlan_tci(5, 7);
    rig.send(headers);
    rig.run(10 * sim::kMicrosecond);
    const SwitchPort& port = rig.fabric->port("switch0", "host1");
    CHECK(port.packets(tagged).size() == (tagged == untagged ? 2 : 1));
    CHECK_FALSE(port.packets(untagged).empty());
  }
}

TEST_CASE("a full queue trims packets to their headers, with an inverted ICRC") {
  Rig rig(star(3), {.queue_bytes = 65536, .pfc = false, .trim = true});
  for (const std::uint32_t from : {0, 1}) {
    PacketHeaders headers = rig.packet(from, 2);
    headers.dma_length = 920;
    rig.send(headers, 300);
  }
  rig.run();
  CHECK(rig.stations[2].got.size() == 600);
  std::uint64_t trimmed = 0;
  for (Station::Received& got : rig.stations[2].got) {
    REQUIRE(got.parsed.ok());
    if (got.parsed.headers.payload_length != 0) continue;
    ++trimmed;
    REQUIRE((got.bytes.size() == 74 && got.parsed.headers.traffic_class >> 2U == 62));
    REQUIRE(got.parsed.headers.dma_length == 920);
    for (std::size_t i = 70; i < 74; ++i) got.bytes[i] ^= 0xFFU;
    REQUIRE(protocol::icrc_matches(got.bytes));
  }
  CHECK(trimmed > 200);
  CHECK(trimmed == rig.totals().trimmed.value());
}

TEST_CASE("the watchdog shuts a stuck queue, and opens it when the pauses have ended") {
  Rig rig(star(2), {.watchdog_us = 100});
  rig.pause(1, 8, 0xFFFF);  // 336 us
  rig.send(rig.packet(0, 1), 5);
  rig.run(100 * sim::kMicrosecond);
  CHECK(rig.totals().drops.value() == 0);
  rig.run(2 * sim::kMicrosecond);
  CHECK(rig.totals().watchdog_drops.value() == 5);
  for (const sim::Time start : {430, 440}) {
    rig.stations[0].free = start * sim::kMicrosecond;
    rig.send(rig.packet(0, 1));
  }
  rig.run();
  CHECK((rig.totals().watchdog_drops.value() == 6 && rig.stations[1].got.size() == 1));
}

}  // namespace
}  // namespace rnicsim::testbench
