// Whole systems on a fabric, from scenario text.
#include "testbench/fabric/fabric.h"

#include "model/testing/catch.h"
#include "testbench/scenario/scenario.h"
#include "testbench/system/system.h"

namespace rnicsim::testbench {
namespace {

using Assignments = std::vector<std::string>;

constexpr const char* kFlow = "[[flow]]\ntest = 'write_bw'\n";
constexpr const char* kLeaves =
    "[settings]\nfabric.topology = 'leaf-spine'\nfabric.hosts = 4\nfabric.hosts_per_leaf = 2\n";

Scenario from_text(const std::string& text, const Assignments& assignments = {}) {
  return build_scenario({parse_document(text, "s.toml", scenario_lists())},
                        {.assignments = assignments});
}

std::string writes(unsigned client, unsigned server, const std::string& more = "iterations = 20") {
  return kFlow + ("client = " + std::to_string(client) + "\nserver = " + std::to_string(server)) +
         "\n" + more + "\n";
}

struct Run : System {
  explicit Run(const Scenario& scenario) : System(scenario.settings) {
    for (const FlowSpec& flow : scenario.flows) add_flow(flow);
    for (const FaultSpec& fault : scenario.faults) add_fault(fault);
    try {
      run();
    } catch (const sim::CheckFailure& error) {
      failure = error.what();
    }
  }
  Run(const std::string& bundled, const Assignments& assignments)
      : Run(load_scenario(bundled, {.assignments = assignments})) {}

  [[nodiscard]] const SizeResult& result(std::size_t flow) const {
    return workload().flows().at(flow)->results().at(0);
  }

  std::string failure;
};

bool contains(const std::string& text, const std::string& part) {
  UNSCOPED_INFO(text);
  return text.find(part) != std::string::npos;
}

std::string refusal(const std::string& text) {
  try {
    from_text(text + "\n" + kFlow);
  } catch (const sim::InputError& error) {
    return error.what();
  }
  return "accepted";
}

TEST_CASE("pfc-deadlock names its cycle, and the watchdog breaks it") {
  {
    const Run run("pfc-deadlock", {});
    CHECK(contains(run.failure, "PFC deadlock on priority 3"));
    for (const char* port : {"a.to_b holds", "b.to_c holds", "c.to_a holds"}) {
      CHECK(contains(run.failure, port));
    }
    CHECK(run.counter("fabric.drops") == 0);
  }
  const Run run("pfc-deadlock", {"switch.watchdog_us=200"});
  CHECK(run.failure.empty());
  CHECK(run.counter("fabric.deadlocks") > 0);
  CHECK(run.counter("fabric.watchdog_drops") > 0);
  CHECK(contains(run.warnings().at(0), "PFC deadlock"));
}

TEST_CASE("pfc-storm stops a victim, and the watchdog frees it") {
  const auto victim_time = [](const Assignments& assignments, std::uint64_t events) {
    const Run run("pfc-storm", assignments);
    CHECK(run.failure.empty());
    CHECK(run.counter("fabric.deadlocks") == 0);
    CHECK(run.counter("fabric.watchdog_events") == events);
    CHECK((run.counter("fabric.drops") == 0) == (events == 0));
    return run.result(1).end - run.result(1).start;
  };
  CHECK(victim_time({}, 0) > 5 * sim::kMillisecond);
  CHECK(victim_time({"switch.watchdog_us=100"}, 1) < 3 * sim::kMillisecond / 2);
}

TEST_CASE("long-haul is lossless with the calculated headroom, and lossy below it") {
  {
    const Run run("long-haul", {});
    CHECK((run.failure.empty() && run.warnings().empty()));
    CHECK(run.counter("fabric.east.to_west.pause_frames") > 0);
    CHECK(run.counter("fabric.drops") == 0);
  }
  const Run run("long-haul", {"switch.headroom_bytes=4MiB"});
  CHECK(run.failure.empty());
  CHECK(run.counter("fabric.headroom_drops") > 0);
  // 1 ms there and back at 100 Gb/s, and a little more.
  CHECK(contains(run.warnings().at(0), "has 4194304 bytes of headroom, and needs 125"));
}

TEST_CASE("the calculated headroom holds when a port cannot send at all") {
  const std::string gbps = GENERATE("25", "100");
  const std::string metres = GENERATE("0", "2000");
  const Run run(from_text(writes(0, 1, "iterations = 30\nbidirectional = true") +
                              "[[fault]]\naction = 'stall'\nhost = 1\nduration = '300us'",
                          {"fabric.topology=star", "switch.xoff_bytes=20000", "link.gbps=" + gbps,
                           "link.length_m=" + metres}));
  CHECK((run.failure.empty() && run.warnings().empty()));
  CHECK(run.counter("fabric.switch0.to_host0.pause_frames") > 0);
  CHECK(run.counter("fabric.drops") + run.counter("nic1.mac.rx_drops") == 0);
}

TEST_CASE("an incast over a Clos is lossless, and no setting of the simulator changes it") {
  std::string text =
      "[settings]\nfabric = { topology = 'clos', hosts = 24, hosts_per_leaf = 3, leaves_per_pod = "
      "2 }\nswitch = { xoff_bytes = '32KiB', ecn_kmax_bytes = '64KiB' }\n";
  for (unsigned client = 1; client < 24; ++client) text += writes(client, 0, "iterations = 3");
  const auto digest = [&](const Assignments& assignments) {
    const Run run(from_text(text, assignments));
    CHECK(run.failure.empty());
    CHECK(run.counter("fabric.drops") + run.counter("fabric.deadlocks") == 0);
    CHECK((run.counter("fabric.pause_frames") > 0 && run.counter("fabric.ecn_marked") > 0));
    return run.digest();
  };
  const std::string plain = digest({});
  CHECK(plain == digest({"sim.shuffle=3", "sim.lookahead_us=0"}));
  CHECK(plain == digest({"sim.shuffle=4", "sim.beat_by_beat=true"}));
  CHECK(plain != digest({"switch.latency_ns=401"}));
}

TEST_CASE("oversubscription, a slow link and a slow host each set the rate") {
  const std::string flows = writes(0, 2, "iterations = 40") + writes(1, 3, "iterations = 40");
  const auto gbps = [&](const std::string& more, const char* assignment) {
    const Run run(from_text(kLeaves + flows + more, {"switch.ecn=false", assignment}));
    return run.result(0).gbps;
  };
  CHECK(gbps("", "fabric.oversubscription=2") == Approx(49).margin(2));
  CHECK(gbps("", "fabric.uplink_gbps=400") > 85);
  CHECK(gbps("[[link]]\nbetween = ['leaf1', 'host2']\ngbps = 25", "fabric.uplink_gbps=400") ==
        Approx(24).margin(1));
  CHECK(gbps("[[hosts]]\nnumbers = '0-1'\npcie.lanes = 2", "fabric.uplink_gbps=400") < 16);
}

TEST_CASE("routes go round a link that fails, and come back with it") {
  const std::string text = kLeaves + writes(0, 2, "iterations = 100\nack_timeout = 5") + R"(
      [[route]]
      at = "leaf0"
      to = "2-3"
      via = "spine1"
      [[fault]]
      action = "down"
      link = ["spine1", "leaf0"]
      start = "30us"
      duration = "300us")";
  const auto digest = [&](const char* shuffle) {
    const Run run(from_text(text, {shuffle}));
    CHECK(run.failure.empty());
    CHECK(run.counter("fabric.reroutes") == 2);
    CHECK(run.counter("fabric.down_drops") > 0);
    CHECK(run.counter("fabric.leaf0.to_spine0.packet_hops") > 300);
    CHECK(run.counter("fabric.leaf0.to_spine1.packet_hops") > 300);
    return run.digest();
  };
  CHECK(digest("sim.shuffle=0") == digest("sim.shuffle=9"));
}

TEST_CASE("faults strike the chosen flow, sender and link") {
  const Run run(from_text(kLeaves + writes(3, 0, "name = 'w'\niterations = 4") + writes(2, 1) + R"(
      [[link]]
      between = ["host2", "leaf1"]
      corrupt = 0.02
      [[fault]]
      action = "drop"
      flow = "w"
      from = 3
      nth = 2
      [[fault]]
      action = "duplicate"
      link = ["host0", "leaf0"]
      from = 3
      count = 3)"));
  CHECK(run.failure.empty());
  CHECK(run.counter("fabric.host3-leaf1.a_to_b.lost") == 1);
  CHECK(run.counter("fabric.host2-leaf1.a_to_b.lost") == 0);
  CHECK(run.counter("fabric.host0-leaf0.b_to_a.duplicated") == 3);
  CHECK(run.counter("fabric.leaf1.to_host2.fcs_drops") > 0);
}

TEST_CASE("a mistake in a fabric is named with its line and cause") {
  const auto link = [](const std::string& a, const std::string& b) {
    return "[[link]]\nbetween = ['" + a + "', '" + b + "']\n";
  };
  const auto route = [](const std::string& at, const std::string& via) {
    return "[[route]]\nat = '" + at + "'\nto = 2\nvia = '" + via + "'\n";
  };
  const std::string pair = link("host0", "s") + link("host1", "s");
  const std::string leaves = kLeaves;
  const std::vector<std::pair<std::string, std::string>> cases{
      {link("host0", "s") + link("host1", "t"), "s.toml:4: host1 is unreachable"},
      {pair + link("host3", "s"), "s.toml:6: host2 is unreachable"},
      {pair + link("s", "S"), "s.toml:6: a loop: s is linked to itself"},
      {pair + link("s", "t") + link("t", "s"), "s.toml:8: a loop: t and s are linked at s.toml:6"},
      {pair + link("host1", "t"), "s.toml:6: host1 has one port"},
      {link("host0", "host1"), "s.toml:2: a host must be linked to a switch"},
      {link("host0", "a.b"), "s.toml:2: 'a.b' is no name"},
      {link("host01", "s"), "s.toml:2: 'host01' is no host"},
      {pair + "length_m = 100001", "s.toml:5: link.length_m: '100001' is out of range"},
      {pair + "gpbs = 25", "s.toml:5: unknown key 'gpbs'; the nearest is 'gbps'"},
      {pair + "gbps = 10", "s.toml:4: a NIC runs at 25 to 800"},
      {"[[link]]\ngbps = 25", "s.toml:1: the table needs `between`"},
      {leaves + route("spine0", "leaf0"),
       "s.toml:5: a routing loop: packets for host2 go leaf0 -> spine0 -> leaf0"},
      {leaves + route("leaf0", "leaf1"), "s.toml:5: no link joins leaf0 and leaf1"},
      {leaves + route("lef0", "spine0"), "s.toml:5: no host or switch is called 'lef0'"},
      {route("a", "b"), "s.toml:1: a route needs a fabric"},
      {leaves + writes(0, 4), "s.toml:8: server: host4 is unreachable"},
      {leaves + "nic.roce = 'v1'\n" + writes(0, 2), "s.toml:6: host2 is unreachable from host0"},
      {leaves + "switch.xoff_bytes = '17MiB'", "switch.xoff_bytes = 17825792 comes from s.toml:5"},
      {leaves + "switch.buffer_bytes = '2MiB'\nswitch.ecn_kmax_bytes = '2MiB'",
       "switch.ecn_kmax_bytes = 2097152 comes from s.toml:6"},
      {leaves + "switch.buffer_bytes = '64KiB'", "switch.buffer_bytes = 65536 comes from s.toml:5"},
      {leaves + "[[fault]]\naction = 'down'", "s.toml:5: say which link goes down"},
      {leaves + "[[fault]]\naction = 'stall'\nhost = 4", "s.toml:7: host: '4' is out of range"},
      {leaves + "[[hosts]]\nnumbers = 4", "s.toml:5: there is no host4"},
      {leaves + "[[hosts]]\nnumbers = '3-1'", "s.toml:6: numbers: the range '3-1' runs backwards"},
      {leaves + "[[hosts]]\nnumbers = 1\nswitch.pfc = false", "s.toml:7: unknown key 'switch.pfc'"},
  };
  for (const auto& [text, message] : cases) {
    CHECK(contains(refusal(text), message));
  }
}

}  // namespace
}  // namespace rnicsim::testbench
