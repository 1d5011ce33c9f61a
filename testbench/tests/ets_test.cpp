// ETS through a whole NIC, whichever resource runs out first.
#include "model/mac/mac.h"
#include "model/nic/nic.h"
#include "testbench/tests/common.h"

using namespace rnicsim;
using namespace rnicsim::testbench;

namespace {

struct Case {
  const char* bottleneck;
  const char* key;
  const char* value;
  std::uint32_t size;
  std::uint32_t qps;
  double least_gbps;  // on the wire
};

}  // namespace

TEST_CASE("ETS shares hold from the send engines to the wire") {
  const Case test =
      GENERATE(Case{"wire", "link.gbps", "100", 65536, 1, 97},
               Case{"wire, with more QPs than engines", "link.gbps", "25", 1024, 48, 24},
               Case{"engines", "nic.transmit.packet_cycles", "4000", 65536, 48, 50},
               Case{"datapath", "nic.width_bits", "128", 65536, 2, 38},
               Case{"PCIe", "pcie.lanes", "4", 65536, 2, 20});
  const unsigned heavy = GENERATE(1U, 3U);
  CAPTURE(test.bottleneck, heavy);
  Settings settings;
  settings.set(test.key, test.value);
  // Twenty engines in all, which change hands several times while bytes are counted.
  settings.set("nic.transmit.engines", "18").set("nic.transmit.quantum_bytes", "8192");
  settings.set("nic.ets.prio1", heavy == 1 ? "80" : "20");
  settings.set("nic.ets.prio3", heavy == 3 ? "80" : "20");
  System system(settings);
  for (const std::uint32_t priority : {1U, 3U}) {
    system.add_flow({.name = "flow" + std::to_string(priority),
                     .sizes = {test.size},
                     .iterations = (3U << 20U) / test.size / test.qps,
                     .qps = test.qps,
                     .priority = priority});
  }
  // Counted while both flows run: from the first MiB to the third.
  double all = 0;
  std::array<double, protocol::kPriorities> bytes{};
  sim::Time from = 0;
  sim::Time to = 0;
  system.nic(0).mac().on_transmit.listen([&](const Frame& frame) {
    all += frame.bytes.length + 20;
    if (all < 1 << 20) from = frame.last_bit;
    if (all < 1 << 20 || all > 3 << 20) return;
    bytes.at(protocol::frame_priority(frame.bytes.bytes())) += frame.bytes.length + 20;
    to = frame.last_bit;
  });
  system.run();
  CHECK(bytes.at(heavy) / (bytes[1] + bytes[3]) == Approx(0.8).margin(0.02));
  CHECK((bytes[1] + bytes[3]) * 8000 / static_cast<double>(to - from) > test.least_gbps);
}
