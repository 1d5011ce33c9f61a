// The MAC's RTL in a running system.
#include "testbench/tests/common.h"

using namespace rnicsim;
using namespace rnicsim::testbench;

#ifdef RNICSIM_HAS_RTL
namespace {

struct Outcome {
  std::string digest;
  std::map<std::string, std::uint64_t> mac_counters;

  bool operator==(const Outcome&) const = default;
};

/// Three priorities both ways into a slow receiver, with an outage.
Outcome run(const Settings& settings, const SystemOptions& options = {}) {
  System system(settings, options);
  for (const std::uint32_t priority : {0U, 3U, 5U}) {
    system.add_flow({.name = "flow" + std::to_string(priority),
                     .sizes = {3, 9000},
                     .iterations = 12,
                     .qps = 2,
                     .mtu = 1024,
                     .bidirectional = true,
                     .priority = priority,
                     .ack_timeout = 5});
  }
  system.add_fault(
      {.action = FaultAction::kDown, .start = 90 * sim::kMicrosecond, .duration = 900'000});
  system.run();
  Outcome outcome{system.digest(), system.counters()};
  std::erase_if(outcome.mac_counters, [](const auto& counter) {
    return counter.first.find(".mac.") == std::string::npos;
  });
  return outcome;
}

}  // namespace

TEST_CASE("the MAC's RTL changes no cycle and no counter") {
  const auto [key, value, counter] = GENERATE(table<const char*, const char*, const char*>({
      {"nic.mac.pfc_priorities", "9", "nic1.mac.prio3.tx_pauses"},
      {"nic.mac.global_pause", "true", "nic1.mac.prio7.rx_pauses"},
      {"nic.mac.storm_timeout_us", "1", "nic1.mac.tx_pause_storm_error_events"},
      {"cosim.scoreboard", "false", "nic1.mac.link_downed"},
  }));
  CAPTURE(key);
  const Settings settings = Settings()
                                .set(key, value)
                                .set("host.cores", "4")
                                .set("nic.receive.packet_cycles", "400")
                                .set("nic.receive.packets", "2")
                                .set("nic.stream_bytes", "1024")
                                .set("nic.mac.xoff_bytes", "2048")
                                .set("nic.mac.pause_quanta", "256")
                                .set("nic.ets.prio0", "30")
                                .set("nic.ets.prio3", "70");
  const Outcome plain = run(settings);
  const Outcome with_rtl = run(settings, {.rtl_blocks = rtl::parse_blocks("mac")});
  CHECK(plain.mac_counters.at(counter) > 0);
  CHECK(with_rtl.digest == plain.digest);
  CHECK(static_cast<bool>(with_rtl == plain));
}
#endif
