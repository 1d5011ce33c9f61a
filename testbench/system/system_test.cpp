// Flows, faults and the live checker, on whole systems.
#include "testbench/system/system.h"

#include "model/nic/nic.h"
#include "model/protocol/frame.h"
#include "model/sim/error.h"
#include "model/testing/catch.h"
#include "testbench/host/host.h"

namespace rnicsim::testbench {
namespace {

using enum Test;
using enum Transport;

std::uint64_t bytes_of(const FlowSpec& spec) {
  std::uint64_t bytes = 0;
  for (const std::uint32_t size : spec.message_sizes()) bytes += size;
  if (spec.test == Test::kRpc) return (bytes + 64) * spec.messages_per_qp();  // with the answers
  return bytes * spec.messages_per_qp() * spec.qps * (spec.two_way() ? 2 : 1);
}

/// Each of perftest's tests on every transport that carries it, and those that can with an SRQ too.
std::vector<FlowSpec> every_kind() {
  std::vector<FlowSpec> kinds;
  for (std::size_t test = 0; test <= static_cast<std::size_t>(kAtomicLat); ++test) {
    kinds.push_back({.test = static_cast<Test>(test)});
  }
  for (const Test test : {kWriteBw, kWriteLat}) kinds.push_back({.test = test, .transport = kUc});
  for (const Test test : {kAtomicBw, kAtomicLat}) {
    kinds.push_back({.test = test, .atomic = Atomic::kCompareSwap});
  }
  for (const Test test : {kSendBw, kSendLat}) {
    kinds.push_back({.test = test, .use_srq = true});
    for (const Transport transport : {kUc, kUd}) {
      kinds.push_back({.test = test, .transport = transport});
      kinds.push_back({.test = test, .transport = transport, .use_srq = true});
    }
  }
  return kinds;
}

/// With every option that its kind allows.
FlowSpec hard(FlowSpec spec) {
  spec.iterations = 40;
  spec.rx_depth = 6;
  spec.mtu = 512;
  spec.first_psn = 0xFFFFF0;
  spec.ack_timeout = 4;
  if (!is_latency(spec.test)) {
    spec.qps = 3;
    spec.post_list = 4;
    spec.bidirectional = true;
  }
  if (is_atomic(spec.test)) return spec;
  spec.sizes = {16, spec.transport == kUd ? 511U : 1500U, 100};
  spec.gather = 3;
  spec.unaligned = true;
  return spec;
}

TEST_CASE("every pair of tests runs side by side") {
  for (std::size_t first = 0; first < test_names().size(); ++first) {
    for (std::size_t second = first; second < test_names().size(); ++second) {
      System system;
      std::uint64_t bytes = 0;
      for (const std::size_t test : {first, second}) {
        FlowSpec spec{
            .name = std::to_string(bytes), .test = static_cast<Test>(test), .iterations = 5};
        if (!is_atomic(spec.test)) spec.sizes = {300};
        system.add_flow(spec);
        bytes += bytes_of(spec);
      }
      CAPTURE(first, second);
      system.run();
      CHECK(system.workload().progress().bytes_verified == bytes);
    }
  }
}

TEST_CASE("every kind of flow loses nothing, between hosts or within one, in any order of blocks") {
  const bool loopback = GENERATE(false, true);
  std::vector<std::string> digests;
  for (const char* shuffle : {"0", "5"}) {
    System system(Settings().set("sim.shuffle", shuffle).set("host.cores", "2"));
    std::uint64_t bytes = 0;
    for (FlowSpec spec : every_kind()) {
      spec = hard(spec);
      spec.name = std::to_string(system.workload().flows().size());
      spec.immediates = !fetches(spec.test) && (is_send(spec.test) || !is_latency(spec.test));
      spec.events = spec.immediates && spec.use_srq;
      if (loopback) spec.server = 0;
      system.add_flow(spec);
      bytes += bytes_of(spec);
    }
    system.run();
    CHECK(system.workload().progress().bytes_verified == bytes);
    CHECK((system.counter("nic0.mac.port_xmit_packets") ==
           system.counter("nic0.mac.loopback_frames")) == loopback);
    digests.push_back(system.digest());
  }
  CHECK(digests[0] == digests[1]);
}

TEST_CASE("every kind of flow ends under every link fault, and only unreliable ones lose") {
  Settings settings;
  settings.link = {.loss = 0.02,
                   .corrupt = 0.01,
                   .duplicate = 0.02,
                   .reorder = 0.02,
                   .corrupt_before_fcs = 0.01};
  const bool immediates = GENERATE(false, true);
  for (FlowSpec spec : every_kind()) {
    spec = hard(spec);
    spec.immediates = immediates && !fetches(spec.test);
    CAPTURE(name(spec.test), name(spec.transport), spec.use_srq, immediates);
    System system(settings);
    const Flow& flow = system.add_flow(spec);
    system.run();
    std::uint64_t lost = 0;
    for (const SizeResult& result : flow.results()) lost += result.lost * result.bytes;
    CHECK((lost == 0) == spec.reliable());
    // A lost ping has no pong.
    if (!is_latency(spec.test) || spec.reliable()) {
      CHECK(flow.progress().bytes_verified + lost == bytes_of(spec));
    }
  }
}

TEST_CASE("exactly the messages that scripts drop count as lost") {
  const FlowSpec spec =
      GENERATE(FlowSpec{.test = kSendBw, .sizes = {64}, .iterations = 50, .transport = kUd},
               FlowSpec{.test = kSendLat, .sizes = {64}, .iterations = 50, .transport = kUd},
               FlowSpec{.test = kWriteLat, .sizes = {64}, .iterations = 50, .transport = kUc},
               FlowSpec{.test = kWriteBw, .sizes = {9000}, .iterations = 50, .transport = kUc});
  System system;
  const Flow& flow = system.add_flow(spec);
  system.add_fault({.from = 0, .nth = 5, .every = 9, .count = 3});
  system.add_fault({.action = FaultAction::kDuplicate, .from = 0, .nth = 40});
  system.run();
  CHECK(flow.results().at(0).lost == 3);
}

TEST_CASE("a message that is very late is waited for") {
  System system;
  const Flow& flow =
      system.add_flow({.test = kSendBw, .sizes = {64, 128}, .iterations = 9, .transport = kUd});
  system.add_fault({.action = FaultAction::kDelay, .nth = 2, .duration = 50 * sim::kMillisecond});
  system.run();
  CHECK(flow.progress().bytes_verified == std::uint64_t{9} * (64 + 128));
}

TEST_CASE("a fault finds one QP of one flow") {
  System system;
  system.add_flow({.name = "other", .test = kReadBw, .sizes = {8192}, .iterations = 9, .qps = 2});
  system.add_flow({.name = "reads", .test = kReadBw, .sizes = {8192}, .iterations = 3, .qps = 3});
  const ScriptedFault& fault =
      system.add_fault({.action = FaultAction::kDuplicate, .flow = "reads", .qp = 1, .nth = 3});
  CHECK_THROWS_AS(system.add_fault({.flow = "none"}), sim::InputError);
  system.run();
  CHECK(fault.matched == 3 + 6);  // requests and responses
  CHECK(fault.fired == 2);        // the third of each
}

TEST_CASE("a link that stays down uses up the retries") {
  System system;
  system.add_flow({.ack_timeout = 3});
  system.add_fault({.action = FaultAction::kDown, .start = 50 * sim::kMicrosecond});
  CHECK_THROWS_WITH(system.run(), Catch::Contains("retries exceeded"));
  CHECK(system.workload().progress().bytes_verified > 0);
  CHECK(system.counter("nic0.mac.port_xmit_discards") > 0);
}

TEST_CASE("a wrong atomic is caught, even the last") {
  const std::uint32_t victim = GENERATE(3U, 9U);
  // It adds one too many, and has an ICRC to match.
  struct Meddler : FrameSink {
    void receive(Frame frame) override {
      protocol::PacketHeaders headers = protocol::parse_frame(frame.without_fcs()).headers;
      if (headers.psn.value() == psn) ++headers.swap_add;
      protocol::build_frame(headers, frame.bytes.data(), frame.bytes.data());
      write_fcs(frame);
      far_end->receive(std::move(frame));
    }
    std::uint32_t psn = 0;
    FrameSink* far_end = nullptr;
  } meddler;
  System system;
  meddler.psn = victim;
  meddler.far_end = &system.nic(1).mac();
  system.nic(0).mac().connect(meddler);
  system.add_flow({.test = kAtomicBw, .iterations = 10, .first_psn = 0});
  CHECK_THROWS_WITH(system.run(), Catch::Contains(victim == 9 ? "the final word" : "message 4"));
}

TEST_CASE("the live checker names the frame and the rule") {
  const bool check = GENERATE(true, false);
  Settings settings;
  settings.sim.check = check;
  System system(settings);
  Mac& mac = system.nic(0).mac();
  protocol::PacketHeaders headers;
  headers.opcode = protocol::Opcode::RcWriteOnly;
  const std::vector<std::uint8_t> bytes = protocol::build_frame(headers, {});
  const Frame frame{mac.buffers().packet(static_cast<std::uint32_t>(bytes.size()) + 4)};
  std::ranges::copy(bytes, frame.bytes.data());
  frame.without_fcs().back() ^= 1U;
  write_fcs(frame);
  if (check) {
    CHECK_THROWS_WITH(mac.on_transmit(frame),
                      Catch::Contains("frame 1,") && Catch::Contains("icrc"));
  } else {
    CHECK_NOTHROW(mac.on_transmit(frame));
  }
}

TEST_CASE("resending for ever is a stall") {
  System system(Settings().set("sim.watchdog_us", "1000"));
  // A SEND into an empty queue, with unlimited RNR retries.
  Host& host = system.host(0);
  host.spawn("main", [&host] {
    Device& device = host.device();
    Cq& cq = device.create_cq();
    Qp& qp = device.create_qp({.pd = device.alloc_pd(), .send_cq = &cq, .receive_cq = &cq});
    device.connect_qp(
        qp, {.destination = host.address(), .destination_qp = qp.number(), .min_rnr_timer = 1});
    qp.post_send(SendRequest{});
  });
  const auto within_reason = [&] { return system.wheel().now() < 100 * sim::kMillisecond; };
  CHECK_THROWS_WITH(system.run(within_reason), Catch::StartsWith("stall"));
  CHECK(system.data_packets() > 20);
}

}  // namespace
}  // namespace rnicsim::testbench
