#include "model/mac/test_station.h"
#include "model/sim/error.h"
#include "model/testing/catch.h"
#include "model/testing/outside_data.h"
#include "traces/capture_reader.h"

namespace rnicsim::testing {
namespace {

using sim::kMicrosecond;

std::string refusal(const std::vector<std::pair<const char*, const char*>>& settings) {
  MacParams params;
  sim::ParamSet set;
  params.declare(set);
  try {
    for (const auto& [key, value] : settings) set.set(key, value);
    params.validate();
  } catch (const sim::InputError& error) {
    return error.what();
  }
  return {};
}

bool mentions(const std::string& text, const char* part) {
  return text.find(part) != std::string::npos;
}

TEST_CASE("frames leave at exactly the line rate") {
  const auto gbps = GENERATE(25U, 40U, 50U, 56U, 100U, 200U, 400U, 800U);
  const auto length = GENERATE(58U, 60U, 65U, 1082U, 4154U, 4210U);
  CAPTURE(gbps, length);
  Bench bench;
  Station a("a", bench.wheel, StationOptions::at(gbps));
  a.inject(pfc_frame(0, 400), 0);  // so that a queue has formed when the first frame leaves
  a.send(600, length);
  bench.run();

  // A frame holds the wire for 8 (preamble) + 60 or more + 4 (FCS) + 12 (gap) bytes of 8000 / gbps
  // ps. At 56 Gb/s that is no whole number, and each time is within 1 ps of the exact one.
  const double byte_ps = 8000.0 / gbps;
  const double bytes = 8 + std::max(length, 60U) + 4;
  REQUIRE(a.sent.size() == 600);
  double worst = 0;
  for (unsigned i = 0; i < 600; ++i) {
    const double start = static_cast<double>(a.sent[0].first) + i * (bytes + 12) * byte_ps;
    worst = std::max({worst, std::abs(static_cast<double>(a.sent[i].first) - start),
                      std::abs(static_cast<double>(a.sent[i].last) - start - bytes * byte_ps)});
  }
  CHECK(worst < 1);
  CHECK(a.counter("tx_bytes") == 600 * (std::max(length, 60U) + 4));
  CHECK(sim::inspect(bench.wheel).text().empty());
}

TEST_CASE("latency follows the contract") {
  Bench bench;
  StationOptions options;
  options.core_hertz = 250'000'000;
  options.mac.clock_mhz = 400;
  options.pipeline_cycles = 9;
  Station a("a", bench.wheel, options);
  a.mac.connect(a.mac);
  a.send(1, 200);
  bench.run();

  // Credits in core cycle 1; 4 beats written in 10..13, the last taken in 14, at 56 ns. The next
  // MAC edge is 57.5, and 2 + 4 cycles later is 72.5; the next word of 16 bytes starts at 72.96.
  REQUIRE(a.sent.size() == 1);
  CHECK(a.sent[0].first == 72'960);
  // 212 bytes end at 89.92 ns. MAC edge 90, + 4 cycles = 100; core edge 104 (cycle 26), + 2 = 28.
  // What is written in 28 is taken in 29.
  REQUIRE(a.received.size() == 1);
  CHECK(a.received[0] == Logged{test_frame(200), 29, 32});
}

TEST_CASE("short frames are padded with zeros and get a real FCS") {
  Bench bench;
  Station a("a", bench.wheel);
  std::ranges::fill(a.mac.buffers().packet(100).bytes(), 0xEE);  // the next buffer is dirty
  a.send(1, 58);
  bench.run();
  FrameBytes padded = test_frame(58);
  padded.resize(60);
  CHECK(a.sent.at(0).bytes == with_fcs(padded));
}

TEST_CASE("captured PAUSE frames have our FCS, and are obeyed") {
  const auto path = outside_data("captures/eth_pause_8023x.pcap");
  if (!path) return;
  Bench bench;
  Station a("a", bench.wheel);
  traces::CaptureReader capture(*path);
  while (const auto frame = capture.next()) {
    const FrameBytes captured(frame->bytes.begin(), frame->bytes.end());
    a.send({captured.begin(), captured.end() - 4});
    bench.run();
    CHECK(a.sent.back().bytes == captured);
    a.inject(captured, bench.wheel.now() + kMicrosecond);
    bench.run();
  }
  CHECK(a.counter("rx_pause_frames") == 2);
  CHECK(a.counter("prio5.paused_ns") == 335'539);  // 0xFFFF x 5.12 ns
}

TEST_CASE("a buffer that is shared or full is copied, and a bad frame gets a bad FCS") {
  Bench bench;
  Station a("a", bench.wheel);
  const sim::Slice shared = a.slice_of(test_frame(200));
  sim::Slice full = a.mac.buffers().slice(sim::BufferPool::kCapacities[0]);
  std::ranges::copy(test_frame(full.length), full.data());
  a.transmit.write({shared.buffer, shared.offset, 0, 100, {1, 2}, true, false});
  a.transmit.write({std::move(full.buffer), 0, 0, full.length, {3, 5}, true, false});
  a.transmit.write({shared.buffer, shared.offset, 0, 100, {8, 2}, true, true});
  bench.run();

  CHECK(std::ranges::equal(shared.bytes(), test_frame(200)));
  REQUIRE(a.sent.size() == 3);
  CHECK(a.sent[0].bytes == with_fcs(test_frame(100)));
  CHECK(a.sent[1].bytes == with_fcs(test_frame(full.length)));
  CHECK(a.sent[2].bytes != a.sent[0].bytes);
  CHECK(a.counter("tx_aborted") == 1);
}

TEST_CASE("bad frames are counted and dropped") {
  Bench bench;
  Station a("a", bench.wheel);
  FrameBytes damaged = with_fcs(test_frame(100));
  damaged[70] ^= 1U;
  FrameBytes damaged_pause = pfc_frame(0, 100);
  damaged_pause[40] ^= 1U;
  FrameBytes unknown = pfc_frame(0, 100);
  unknown.resize(60);
  unknown[15] = 0x77;
  for (const FrameBytes& frame : {damaged, damaged_pause, with_fcs(unknown), FrameBytes{1, 2},
                                  with_fcs(test_frame(59)), with_fcs(test_frame(60))}) {
    a.inject(frame, kMicrosecond);
  }
  unsigned probed = 0;
  a.mac.on_receive.listen([&](const Frame&) { ++probed; });
  bench.run();

  REQUIRE(a.received.size() == 1);
  CHECK(a.received[0].bytes == test_frame(60));
  CHECK(probed == 6);
  CHECK(a.counter("rx_fcs_errors") == 2);
  CHECK(a.counter("rx_runts") == 2);
  CHECK(a.counter("port_rcv_errors") == 4);
  CHECK(a.counter("rx_unknown_control") == 1);
  CHECK(a.counter("prio0.rx_pauses") == 0);
  CHECK(sim::inspect(bench.wheel).text().empty());
}

constexpr protocol::MacAddress kOwn{2, 0, 0, 0, 0, 7};
constexpr protocol::MacAddress kGroup{1, 0, 0x5E, 0, 0, 1};

FrameBytes addressed(FrameBytes frame, const protocol::MacAddress& to) {
  std::ranges::copy(to, frame.begin());
  return frame;
}

FrameBytes plain_frame(std::uint32_t length, unsigned serial = 0) {
  FrameBytes frame = test_frame(length, 0, serial);
  frame[23] = 6;  // TCP
  return frame;
}

TEST_CASE("frames that are not RoCE have streams of their own, or are dropped") {
  const auto gbps = GENERATE(25U, 100U);
  Bench bench;
  Station a("a", bench.wheel, StationOptions::at(gbps));
  Station b("b", bench.wheel, StationOptions::at(gbps));
  Script user("user", a.clock);
  sim::ByteStream out(user, "out", 64, {.depth = 8});
  sim::ByteStream in(user, "in", 64, {.depth = 8});
  out.connect_writer(user);
  in.connect_reader(user);
  a.mac.connect_plain(out, in);
  a.mac.connect(b.mac);
  b.mac.connect(a.mac);

  const FrameBytes jumbo = plain_frame(9216);
  sim::PacketWriter writer(out);
  unsigned to_send = 3;
  std::vector<FrameBytes> got;
  user.on_step = [&] {
    while (const sim::Burst* burst = in.peek()) {
      if (burst->last) got.emplace_back(burst->packet(), burst->packet() + burst->end);
      in.take({std::max(burst->run.first, user.now()), burst->run.beats});
    }
    while (writer.advance() && to_send != 0 &&
           a.mac.transmit_credits(0).take(user, Mac::credits_for(9216))) {
      writer.start(a.slice_of(jumbo), user.now());
      --to_send;
    }
  };
  user.wake_next();
  a.send(20, 1000);
  for (const FrameBytes& frame : {test_frame(100), jumbo, test_frame(200), plain_frame(60)}) {
    b.send(frame);
  }
  bench.run();

  CHECK(got == std::vector{jumbo, plain_frame(60)});
  CHECK(a.received.size() == 2);
  CHECK(std::ranges::count(a.sent, with_fcs(jumbo), &Logged::bytes) == 3);
  CHECK(b.received.size() == 20);
  CHECK(b.counter("rx_plain_drops") == 3);
  // RoCE alone counts: 20 x (1000 + 4) / 4, and (104 + 204) / 4.
  CHECK(a.counter("port_xmit_packets") == 20);
  CHECK(a.counter("port_xmit_data") == 5020);
  CHECK(a.counter("port_rcv_data") == 77);
  CHECK(sim::inspect(bench.wheel).text().empty());
}

TEST_CASE("frames for the port itself loop back at the line rate, and none is lost") {
  const bool pfc = GENERATE(true, false);
  const bool slow = GENERATE(true, false);
  Bench bench;
  Station a("a", bench.wheel, {.mac = {.pfc = pfc, .xoff_bytes = 9000, .headroom_bytes = 300}});
  a.mac.set_address(kOwn);
  if (slow) a.cycles_per_frame = 500;
  std::vector<sim::Time> starts;
  a.mac.on_loopback.listen([&](const Frame& frame) { starts.push_back(frame.first_bit); });
  for (unsigned i = 0; i < 100; ++i) a.send(addressed(test_frame(4096, 3, i), kOwn));
  bench.run();

  REQUIRE(a.received.size() == 100);
  for (unsigned i = 0; i < 100; ++i) CHECK(a.received[i].serial() == i);
  CHECK(std::ranges::none_of(
      a.sent, [](const Logged& frame) { return !frame.is_pause() && frame.priority() == 3; }));
  // XOFF, the frame that crosses it, and the two that start before that is known.
  CHECK(a.counter("prio3.rx_peak_bytes") < 9000 + 3 * 4096);
  if (!slow) CHECK(starts[99] - starts[9] == sim::Time{90} * (4096 + 24) * 80);
  CHECK(a.counter("unicast_rcv_packets") == 100);
  CHECK(a.counter("rx_frames") == 0);
  CHECK(sim::inspect(bench.wheel).text().empty());
}

TEST_CASE("a multicast frame goes both ways if it is RoCE") {
  Bench bench;
  Station a("a", bench.wheel);
  const FrameBytes frame = addressed(test_frame(100), kGroup);
  a.send(frame);
  bench.run();
  CHECK(a.sent.at(0).bytes == with_fcs(frame));
  CHECK(a.counter("loopback_frames") == 1);
  CHECK(a.received.at(0).bytes == frame);
  CHECK(a.counter("multicast_xmit_packets") == 1);
  CHECK(a.counter("multicast_rcv_packets") == 1);
  CHECK(a.counter("unicast_xmit_packets") == 0);
}

TEST_CASE("without a carrier, frames are discarded and pauses forgotten") {
  Bench bench;
  Station a("a", bench.wheel, {.mac = {.xoff_bytes = 2000}, .streams = {.depth = 2}});
  std::vector<bool> changes;
  a.mac.on_link.listen([&](bool up) { changes.push_back(up); });
  a.read_from = a.clock.at_or_after(20 * kMicrosecond);
  a.inject(pfc_frame(3, 0xFFFF), 0);
  a.inject(with_fcs(test_frame(4000)), 0);
  a.send(5, 1000, 3);
  a.mac.set_carrier(false, 2 * kMicrosecond);
  a.inject(pfc_frame(3, 0xFFFF), 3 * kMicrosecond);
  a.inject(with_fcs(test_frame(100)), 4 * kMicrosecond);
  a.mac.set_carrier(true, 5 * kMicrosecond);
  bench.wheel.run_until(6 * kMicrosecond);
  a.send(1, 1000, 3);
  bench.run();

  CHECK(changes == std::vector{false, true});
  CHECK(a.counter("link_downed") == 1);
  CHECK(a.counter("port_xmit_discards") == 5);
  CHECK(a.counter("rx_link_down_drops") == 2);
  CHECK(a.received.size() == 1);
  // XOFF, XOFF again for a peer that has forgotten it, the data, XON.
  REQUIRE(a.sent.size() == 4);
  CHECK(a.sent[1].bytes == pfc_frame(0, 0xFFFF));
  CHECK(a.sent[2].first < 7 * kMicrosecond);
  CHECK(sim::inspect(bench.wheel).text().empty());
}

TEST_CASE("the datapath follows the line rate, or is refused") {
  for (std::uint32_t gbps = 25; gbps <= 800; ++gbps)
    CHECK_NOTHROW(MacParams{.gbps = gbps}.validate());
  CHECK(MacParams{.gbps = 400}.resolved(1'000'000'000).width_bits == 1024);
  CHECK(MacParams{.gbps = 400, .width_bits = 512}.resolved(1'000'000'000).clock_mhz == 781.25);
  // (301 + 15) x 100 + 2.72 x 4210
  CHECK(MacParams{}.resolved(1'000'000'000).headroom_bytes == 43'051);

  const std::string slow = refusal(
      {{"link.gbps", "200"}, {"nic.mac.width_bits", "512"}, {"nic.mac.clock_mhz", "322.265625"}});
  for (const char* part : {"link.gbps", "nic.mac.width_bits", "nic.mac.clock_mhz", "165 Gb/s"}) {
    CHECK(mentions(slow, part));
  }
  CHECK(mentions(refusal({{"nic.mac.clock_mhz", "1e-9"}}), "nic.mac.clock_mhz"));
  CHECK(mentions(refusal({{"nic.mac.tx_queue_bytes", "4096"}}), "nic.mac.tx_queue_bytes"));
  CHECK(mentions(refusal({{"nic.mac.xon_bytes", "64000"}}), "nic.mac.xoff_bytes"));
  CHECK(mentions(refusal({{"nic.mac.xoff_bytes", "2000"}, {"nic.mac.headroom_bytes", "1"}}),
                 "nic.mac.headroom_bytes"));
}

}  // namespace
}  // namespace rnicsim::testing
