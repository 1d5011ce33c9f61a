#include "model/dcqcn/dcqcn.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "model/sim/error.h"
#include "model/sim/params.h"
#include "model/testing/bench.h"
#include "model/testing/catch.h"

namespace rnicsim::testing {
namespace {

using protocol::DcqcnConfig;
using protocol::DcqcnRules;
using protocol::DcqcnState;
using protocol::kDcqcnOne;

/// The paper's values at 100 Gb/s, with a tick of 1 us and a byte counter that often runs out.
constexpr DcqcnConfig kPaper = {.ticks_per_second = 1'000'000,
                                .line_rate = 100'000'000,
                                .min_rate = 1000,
                                .additive_step = 40'000,
                                .hyper_step = 200'000,
                                .gain = kDcqcnOne / 256,
                                .initial_alpha = kDcqcnOne,
                                .fast_recovery_stages = 5,
                                .increase_bytes = 100'000,
                                .increase_period = 55,
                                .alpha_period = 55};

/// The paper's sender in floating point, with real timers.
struct PaperFlow {
  double current = 1e8;
  double target = 1e8;
  double alpha = 1;
  int timer = 0;
  int bytes = 0;
  int timer_stage = 0;
  int byte_stage = 0;
  int hyper_increases = 0;

  void cnp() {
    target = current;
    current = std::max(1000.0, current * (1 - alpha / 2));
    alpha = alpha * 255 / 256 + 1.0 / 256;
    timer = bytes = timer_stage = byte_stage = 0;
  }
  void tick() {
    if (++timer % 55 != 0) return;
    alpha = alpha * 255 / 256;
    increase(timer_stage);
  }
  void send(int count) {
    bytes += count;
    for (; bytes >= 100'000; bytes -= 100'000) increase(byte_stage);
  }
  void increase(int& stage) {
    const bool hyper = std::min(timer_stage, byte_stage) > 5;
    hyper_increases += hyper ? 1 : 0;
    if (std::max(timer_stage, byte_stage) >= 5) target += hyper ? 200'000 : 40'000;
    target = std::min(target, 1e8);
    current = (target + current) / 2;
    ++stage;
  }
};

TEST_CASE("rates follow the published equations within 0.01% of the line rate") {
  const DcqcnRules rules(kPaper);
  sim::Random random(7);
  DcqcnState flow;
  PaperFlow paper;
  rules.on_cnp(flow, 0);
  paper.cnp();
  double rate_error = 0;
  double alpha_error = 0;
  double lowest = 1e8;
  int ticks_at_line_rate = 0;
  for (std::uint64_t now = 1; now < 600'000; ++now) {
    paper.tick();
    const bool congested = now % 150'000 < 40'000;
    if (congested && random.below(now < 300'000 ? 100 : 4000) == 0) {
      rules.on_cnp(flow, now);
      paper.cnp();
    }
    if (random.below(4) == 0) {
      rules.on_send(flow, now, 4200);
      paper.send(4200);
      rate_error = std::max(rate_error, std::abs(rules.rate(flow) - paper.current));
      const double alpha = static_cast<double>(rules.alpha(flow, now)) / kDcqcnOne;
      alpha_error = std::max(alpha_error, std::abs(alpha - paper.alpha));
      lowest = std::min(lowest, paper.current);
      ticks_at_line_rate += flow.limited() ? 0 : 1;
    }
  }
  CAPTURE(rate_error, alpha_error);
  CHECK(rate_error < 1e4);
  CHECK(alpha_error < 1e-6);
  // The run went through every phase.
  CHECK(lowest < 1e6);
  CHECK(paper.hyper_increases > 1000);
  CHECK(ticks_at_line_rate > 1000);
}

TEST_CASE("a flow ends in the same state however often it is looked at") {
  sim::Random random(3);
  int still_limited = 0;
  for (int round = 0; round < 400; ++round) {
    DcqcnConfig config = kPaper;
    config.increase_period = 1;
    config.fast_recovery_stages = random.below(60);
    config.additive_step = random.below(1U << random.below(24));
    config.hyper_step = random.below(1U << random.below(24));
    const DcqcnRules rules(config);
    DcqcnState watched;
    for (std::uint32_t cuts = 1 + random.below(20); cuts != 0; --cuts) rules.on_cnp(watched, 0);
    rules.on_send(watched, 0, config.increase_bytes * random.below(80));
    DcqcnState ignored = watched;
    const std::uint64_t end = random.below(1U << random.below(12));
    for (std::uint64_t now = 0; now <= end; ++now) rules.catch_up(watched, now);
    rules.catch_up(ignored, end);
    REQUIRE(watched == ignored);
    still_limited += watched.limited() ? 1 : 0;
  }
  CHECK(still_limited > 100);
  CHECK(still_limited < 380);
}

TEST_CASE("catching up does not step through the periods that passed") {
  DcqcnConfig config = kPaper;
  config.additive_step = 0;
  const DcqcnRules rules(config);
  DcqcnState flow;
  rules.on_cnp(flow, 0);
  rules.on_cnp(flow, 0);
  constexpr std::uint64_t kAges = std::uint64_t{1} << 62U;
  rules.catch_up(flow, kAges);
  CHECK(rules.rate(flow) == 50'000'000);  // the target, after the first of two halvings
  CHECK(rules.alpha(flow, kAges) == 0);
}

struct Rig {
  explicit Rig(const DcqcnParams& params) : dcqcn("dcqcn", bench.clock, params, 100) {
    dcqcn.on_rate_change.listen(
        [this](const rnic_qp_context&, std::uint32_t rate) { rates.push_back(rate); });
  }

  void go_to(sim::Cycle cycle) {
    if (cycle <= bench.clock.now()) return;
    alarm.wake_at(cycle);
    bench.run();
    REQUIRE(bench.clock.now() == cycle);
  }
  [[nodiscard]] std::uint64_t counter(const std::string& name) const {
    return sim::read_counters(bench.wheel).at("dcqcn." + name);
  }

  Bench bench;
  Script alarm{"alarm", bench.clock};
  Dcqcn dcqcn;
  rnic_qp_context qp{};
  std::vector<std::uint32_t> rates;
};

TEST_CASE("gaps are bits divided by rate, within a cycle and with no build-up") {
  const std::uint32_t mbps = GENERATE(1, 99'000);
  const bool late = GENERATE(false, true);
  Rig rig({.increase_period_ns = 1'000'000'000, .additive_mbps = 0, .min_rate_mbps = mbps});
  for (int cut = 0; cut < 20; ++cut) rig.dcqcn.on_cnp(rig.qp);
  REQUIRE(rig.rates.back() == mbps * 1000);

  constexpr std::uint32_t kWireBytes = 1106;  // 1,024 of payload, 58 of headers, 24 on the wire
  const double gap = kWireBytes * 8 * 322.265625 / mbps;
  rig.go_to(100);
  for (int packet = 0; packet < (mbps == 1 ? 3 : 1000); ++packet) {
    rig.dcqcn.on_send(rig.qp, kWireBytes);
    const sim::Cycle due = rig.dcqcn.earliest_send(rig.qp);
    REQUIRE(std::abs(static_cast<double>(due - 100) - (packet + 1) * gap) < 1);
    rig.go_to(due + (late ? packet % 20 : 0));
  }
}

TEST_CASE("an idle flow saves up no credit") {
  Rig rig({});
  rig.dcqcn.on_cnp(rig.qp);
  rig.dcqcn.on_send(rig.qp, 1000);
  rig.go_to(5000);
  rig.dcqcn.on_send(rig.qp, 1000);
  CHECK(rig.dcqcn.earliest_send(rig.qp) == 5051);  // 8,000 bits at 50 Gb/s: 51.6 cycles
}

TEST_CASE("a flow at line rate is never held back, before a cut or after recovery") {
  Rig rig({});
  for (int packet = 0; packet < 100; ++packet) rig.dcqcn.on_send(rig.qp, 4200);
  CHECK(rig.dcqcn.earliest_send(rig.qp) == 0);
  CHECK(std::ranges::count(rig.qp.congestion, 0U) == 9);

  rig.dcqcn.on_cnp(rig.qp);
  rig.go_to(17'725);  // 55 us
  rig.dcqcn.on_send(rig.qp, 4200);
  CHECK(rig.dcqcn.earliest_send(rig.qp) > 17'725);
  rig.go_to(1'000'000);
  rig.dcqcn.on_send(rig.qp, 4200);
  CHECK(rig.dcqcn.earliest_send(rig.qp) == 1'000'000);
  CHECK(rig.rates == std::vector<std::uint32_t>{50'000'000, 75'000'000, 100'000'000});
  CHECK(rig.counter("rp_limited_packets") == 1);
  CHECK(rig.counter("rp_recoveries") == 1);
}

TEST_CASE("each QP answers its first mark at once, and then at most one in an interval") {
  Rig rig({.cnp_interval_ns = 4000});  // 1,289.06 cycles
  rnic_qp_context other{};
  CHECK(rig.dcqcn.on_marked_packet(rig.qp));
  CHECK_FALSE(rig.dcqcn.on_marked_packet(rig.qp));
  rig.go_to(1289);
  CHECK_FALSE(rig.dcqcn.on_marked_packet(rig.qp));
  CHECK(rig.dcqcn.on_marked_packet(other));
  rig.go_to(1290);
  CHECK(rig.dcqcn.on_marked_packet(rig.qp));
  CHECK(rig.counter("np_ecn_marked_roce_packets") == 5);
  CHECK(rig.counter("np_cnp_sent") == 3);
  CHECK(rig.rates.empty());
}

TEST_CASE("CNPs that come too soon after a cut are ignored") {
  Rig rig({.initial_alpha = 0.5, .cut_interval_ns = 4000});
  for (const sim::Cycle cycle : {0, 1289, 1290}) {
    rig.go_to(cycle);
    rig.dcqcn.on_cnp(rig.qp);
  }
  // Alpha is 1/2 and then 257/512, so the second cut leaves 767/1024 of 75 Gb/s.
  CHECK(rig.rates == std::vector<std::uint32_t>{75'000'000, 56'176'758});
  CHECK(rig.counter("rp_cnp_handled") == 2);
  CHECK(rig.counter("rp_cnp_ignored") == 1);
}

TEST_CASE("with nic.cc = none, marks and CNPs are only counted") {
  DcqcnParams params;
  sim::ParamSet set;
  params.declare(set);
  set.set("nic.cc", "none");
  Rig rig(params);
  CHECK_FALSE(rig.dcqcn.on_marked_packet(rig.qp));
  rig.dcqcn.on_cnp(rig.qp);
  CHECK(std::ranges::count(rig.qp.congestion, 0U) == 9);
  CHECK(rig.counter("np_ecn_marked_roce_packets") == 1);
  CHECK(rig.counter("rp_cnp_ignored") == 1);
}

TEST_CASE("QPs share a CNP interval as its scope says") {
  const auto [scope, cnps] =
      GENERATE(std::pair(CnpScope::kQp, 3U), std::pair(CnpScope::kDestination, 2U),
               std::pair(CnpScope::kPort, 1U));
  Rig rig({.cnp_scope = scope});
  std::array<rnic_qp_context, 3> qps{};
  qps[2].path.destination_gid[15] = 1;
  for (rnic_qp_context& qp : qps) rig.dcqcn.on_marked_packet(qp);
  CHECK(rig.counter("np_cnp_sent") == cnps);
}

TEST_CASE("each role is switched on for each priority") {
  Rig rig({.rp_priorities = 1U << 3U, .np_priorities = 1U << 5U});
  for (unsigned priority = 0; priority < 8; ++priority) {
    rnic_qp_context qp{};
    qp.path.traffic_class = static_cast<std::uint8_t>(priority << 5U);
    CHECK(rig.dcqcn.on_marked_packet(qp) == (priority == 5));
    rig.dcqcn.on_cnp(qp);
    CHECK(rig.dcqcn.meters(qp) == (priority == 3));
    CHECK(rig.dcqcn.ecn_capable(priority) == (priority == 3));
  }
}

TEST_CASE("events are served in turn, and none outlives its QP") {
  using Kind = protocol::FlowEvent::Kind;
  Rig rig({});
  rig.qp.config.state = RNIC_QP_RTS;
  std::array<Dcqcn::Call, 3> calls;
  rig.dcqcn.submit(calls[0], rig.qp, 1, {.kind = Kind::kMark});  // 4 cycles and 1 step
  rig.dcqcn.submit(calls[1], rig.qp, 1, {.kind = Kind::kCnp});   // 4 and 3
  rig.dcqcn.submit(calls[2], rig.qp, 1, {.bytes = 1000});        // 4 and 2
  rig.bench.run();
  CHECK(rig.bench.clock.now() == 18);
  CHECK(rig.dcqcn.earliest_send(rig.qp) == 12 + 51);

  for (Dcqcn::Call& call : calls) rig.dcqcn.submit(call, rig.qp, 1, {.kind = Kind::kCnp});
  rig.qp = {.config = {.generation = 1, .state = RNIC_QP_RTS}};
  rig.bench.run();
  CHECK(std::ranges::count(rig.qp.congestion, 0U) == 9);
  CHECK(std::ranges::none_of(calls, [](const Dcqcn::Call& call) { return call.done.pending(); }));
}

TEST_CASE("a round trip is measured once, and never for a packet that was sent twice") {
  DepartureTimes times(4);
  times.note({1, 1, 10}, 100);
  times.note({1, 1, 11}, 101);
  times.note({1, 1, 11}, 150);
  times.note({1, 1, 12}, 151);
  times.note({1, 1, 16}, 152);
  CHECK(times.take_round_trip({1, 2, 10}, 300) == 0);
  CHECK(times.take_round_trip({1, 1, 10}, 300) == 200);
  CHECK(times.take_round_trip({1, 1, 10}, 300) == 0);
  CHECK(times.take_round_trip({1, 1, 11}, 300) == 0);
  CHECK(times.take_round_trip({1, 1, 12}, 300) == 0);
}

TEST_CASE("settings that disagree are refused") {
  CHECK_THROWS_WITH(Rig({.connectx = {.gd = 10}}),
                    "the settings nic.dcqcn.connectx.* need nic.dcqcn.variant = connectx");
  CHECK_THROWS_AS(Rig({.min_rate_mbps = 100'001}), sim::InputError);
}

}  // namespace
}  // namespace rnicsim::testing
