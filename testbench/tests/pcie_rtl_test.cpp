// The DMA engine and the doorbell unit as RTL, where PCIe's own resources are scarce.
#include "testbench/tests/common.h"

#ifdef RNICSIM_HAS_RTL

namespace rnicsim::testbench {
namespace {

using Counters = std::map<std::string, std::uint64_t>;

/// Bulk traffic both ways, beside small pushed messages whose completions are interrupts.
std::pair<std::string, Counters> outcome_of(const Settings& settings, const char* blocks) {
  SystemOptions options;
  if (blocks != nullptr) options.rtl_blocks = rtl::parse_blocks(blocks);
  System system(settings, options);
  for (const Test test : {Test::kWriteBw, Test::kReadBw}) {
    system.add_flow({.name = std::string(name(test)),
                     .test = test,
                     .sizes = {3, 9000},
                     .iterations = 10,
                     .qps = 3,
                     .bidirectional = true,
                     .unaligned = true});
  }
  for (const char* flow : {"ping", "pong"}) {
    system.add_flow(
        {.name = flow, .test = Test::kSendLat, .sizes = {2, 200}, .iterations = 6, .events = true});
  }
  system.run();
  Counters counters = system.counters();
  std::erase_if(counters, [](const auto& one) { return !one.first.starts_with("nic0.pcie."); });
  return {system.digest(), counters};
}

TEST_CASE("the RTL of dma and doorbell changes no cycle and no counter when PCIe is short") {
  Settings settings;
  settings.set("host.cores", "4").set("host.memory_jitter_ns", "300");
  std::vector<const char*> wanted{"dma.interrupts", "doorbell.pushed"};
  SECTION("of tags, completion buffer and push buffers") {
    settings.set("pcie.tags", "9")
        .set("pcie.dma.reserved_tags", "2")
        .set("pcie.dma.completion_buffer_bytes", "3000")
        .set("pcie.dma.reserved_bytes", "512")
        .set("pcie.completion_split", "rcb")
        .set("pcie.doorbell.push_buffers", "1");
    wanted.insert(wanted.end(), {"dma.tag_stalls", "dma.buffer_stalls", "doorbell.no_buffer"});
  }
  SECTION("of credits and patience") {
    settings.set("pcie.root.posted_headers", "3")
        .set("pcie.root.posted_data", "40")
        .set("pcie.root.non_posted_headers", "3")
        .set("pcie.root.completion_headers", "1")
        .set("pcie.doorbell.push_timeout_ns", "3");
    wanted.insert(wanted.end(),
                  {"dma.read_credit_stalls", "dma.write_credit_stalls", "doorbell.broken"});
  }
  SECTION("of lanes") {
    settings.set("pcie.gen", "6")
        .set("pcie.lanes", "1")
        .set("pcie.dma.transmit_buffer_bytes", "300");
  }
  const auto [digest, counters] = outcome_of(settings, nullptr);
  for (const char* counter : wanted) {
    CAPTURE(counter);
    CHECK(counters.at(std::string("nic0.pcie.") + counter) > 0);
  }
  const auto [rtl_digest, rtl_counters] = outcome_of(settings, "dma,doorbell");
  CHECK(rtl_digest == digest);
  CHECK(rtl_counters == counters);
}

}  // namespace
}  // namespace rnicsim::testbench

#endif
