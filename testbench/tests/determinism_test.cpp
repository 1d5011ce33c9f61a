// Results depend on the seed and on nothing else.
#include "testbench/tests/common.h"

using namespace rnicsim;
using namespace rnicsim::testbench;

namespace {

/// Every operation at once in both directions, with marks, loss, pauses and cache misses.
std::string digest(const Settings& settings, const SystemOptions& options = {}) {
  System system(settings, options);
  const std::vector<std::uint32_t> sizes{1, 700, 9000};
  const FlowSpec base{.sizes = sizes, .iterations = 12, .qps = 3, .mtu = 1024, .ack_timeout = 6};
  for (const Test test : {Test::kWriteBw, Test::kReadBw, Test::kSendBw}) {
    FlowSpec spec = base;
    spec.name = name(test);
    spec.test = test;
    spec.bidirectional = spec.unaligned = true;
    spec.priority = static_cast<std::uint32_t>(test);
    system.add_flow(spec);
  }
  system.run();
  for (const auto& [block, totals] : system.cosim_totals()) REQUIRE(totals.compared > 0);
  REQUIRE(system.counter("nic1.mac.tx_pause_frames") > 0);
  REQUIRE(system.counter("nic0.transmit.resent_packets") > 0);
  REQUIRE(system.counter("nic0.dcqcn.rp_cnp_handled") > 0);
  REQUIRE(system.counter("nic0.qp_cache.evictions") > 0);
  return system.digest();
}

Settings busy(const char* stall) {
  return Settings()
      .set("sim.stall", stall)
      .set("link.loss", "0.005")
      .set("link.ecn", "0.005")
      .set("host.cores", "2")
      .set("pcie.lanes", "4")
      .set("nic.receive.packets", "2")
      .set("nic.stream_bytes", "1024")
      .set("nic.mac.xoff_bytes", "2048")
      .set("nic.mac.xon_bytes", "1024")
      .set("nic.qp_cache.entries", "4");
}

}  // namespace

TEST_CASE("one seed gives one digest, however the model is stepped") {
  const char* stall = GENERATE("0", "0.2");
  CAPTURE(stall);
  const std::string expected = digest(busy(stall));
  CHECK(digest(busy(stall)) == expected);
  CHECK(digest(busy(stall).set("sim.beat_by_beat", "true")) == expected);
  CHECK(digest(busy(stall).set("sim.lookahead_us", "0")) == expected);
  for (const char* order : {"1", "2", "3", "4"}) {
    CHECK(digest(busy(stall).set("sim.shuffle", order)) == expected);
  }
#ifdef RNICSIM_HAS_RTL
  CHECK(digest(busy(stall), {.rtl_blocks = rtl::parse_blocks("all")}) == expected);
  CHECK(digest(busy(stall), {.rtl_blocks = rtl::parse_blocks("icrc")}) == expected);
  CHECK(digest(busy(stall), {.rtl_blocks = rtl::parse_blocks("builder,parser")}) == expected);
#endif
}

#ifdef RNICSIM_HAS_RTL
TEST_CASE(
    "each block alone, as RTL, gives the model's digest under loss, pause, marks and thrash") {
  const std::string expected = digest(busy("0"));
  for (const rtl::BlockInfo& block : rtl::reference_blocks()) {
    CAPTURE(block.name);
    CHECK(digest(busy("0"), {.rtl_blocks = {std::string(block.name)}}) == expected);
  }
}
#endif

TEST_CASE("the digest tells apart runs that differ by a seed, a stall or a cycle") {
  const std::string expected = digest(busy("0"));
  Settings other_seed = busy("0");
  other_seed.seed = 2;
  CHECK(digest(other_seed) != expected);
  CHECK(digest(busy("0.01")) != expected);
  CHECK(digest(busy("0").set("nic.key_cache.hit_cycles", "3")) != expected);
}
