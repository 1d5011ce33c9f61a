// Each algorithm against its published rules, computed in floating point with real timers.
#include <algorithm>
#include <bit>
#include <cmath>

#include "model/dcqcn/controllers.h"
#include "model/protocol/cc_algorithm.h"
#include "model/sim/random.h"
#include "model/testing/catch.h"

namespace rnicsim::testing {
namespace {

using protocol::FlowEvent;
using Kind = FlowEvent::Kind;

constexpr double kLine = 1e8;  // kb/s

struct Flow {
  Flow(const DcqcnParams& params, std::uint64_t hertz)
      : controller(make_controller(params, hertz, 100)) {}

  void tell(const FlowEvent& event) { controller->handle(event, state); }
  [[nodiscard]] protocol::AlgorithmState view() const {
    return std::bit_cast<protocol::AlgorithmState>(state);
  }
  [[nodiscard]] double rate() const { return view().rate == 0 ? kLine : view().rate; }

  std::unique_ptr<protocol::CongestionController> controller;
  protocol::FlowState state{};
};

/// Steps of 1 us, with the cards' defaults but a shorter timer and byte counter.
struct ConnectxFlow {
  ConnectxParams knobs;
  double top = knobs.max_rate_mbps == 0 ? kLine : knobs.max_rate_mbps * 1e3;
  bool active = false, was_cut = false, alpha_flag = false, cut_flag = false, counted = false;
  double current = kLine, target = kLine, alpha = 0;
  int age = 0, since_cut = 0, bytes = 0, stage = 0, releases = 0, hyper = 0;

  void cnp() {
    alpha_flag = active;
    cut_flag = true;
    if (std::exchange(active, true)) return;
    current = target = knobs.first_cnp_rate_mbps == 0 ? top : knobs.first_cnp_rate_mbps * 1e3;
    alpha = 1023;
    age = stage = 0;
    was_cut = counted = false;
  }
  void tick() {
    if (!active) return;
    alpha = std::min(1023.0, alpha * 1019 / 1024 + (alpha_flag ? 5 : 0));
    alpha_flag = false;
    if (was_cut && ++since_cut % 30 == 0) {
      increase();
      ++stage;
    }
    if (++age % 4 != 0 || !std::exchange(cut_flag, false)) return;
    if (knobs.clamp_target || counted || (stage != 0 && knobs.clamp_target_after_timer)) {
      target = current;
    }
    current -= current * std::min(alpha / std::pow(2, knobs.gd), 1 - knobs.min_dec_fac / 100.0);
    current = std::max(current, 1000.0);
    was_cut = true;
    counted = false;
    since_cut = bytes = stage = 0;
    release();
  }
  void send(int count) {
    if (!active || !was_cut || (bytes += count) < 20'000) return;
    bytes -= 20'000;
    counted = true;
    increase();
  }
  void increase() {
    hyper += stage > 1 ? 1 : 0;
    if (stage >= 1) target = std::min(top, target + (stage == 1 ? 5000 : 50'000));
    current = (current + target) / 2;
    release();
  }
  void release() {
    if (top - current >= 1 || cut_flag) return;
    active = false;
    current = kLine;
    ++releases;
  }
};

TEST_CASE("the ConnectX variant follows its rules within 0.01% of the line rate") {
  const ConnectxParams knobs = GENERATE(
      ConnectxParams{}, ConnectxParams{.gd = 9, .min_dec_fac = 70, .clamp_target = true},
      ConnectxParams{.gd = 12, .first_cnp_rate_mbps = 30'000, .clamp_target_after_timer = false},
      ConnectxParams{.max_rate_mbps = 60'000});
  Flow flow({.g = 5.0 / 1024,
             .alpha_period_ns = 1000,
             .cut_interval_ns = 4000,
             .increase_period_ns = 30'000,
             .increase_bytes = 20'000,
             .fast_recovery_stages = 1,
             .additive_mbps = 5,
             .hyper_mbps = 50,
             .variant = DcqcnVariant::kConnectx,
             .connectx = knobs},
            1'000'000);
  ConnectxFlow reference{knobs};
  sim::Random random(5);
  double error = 0;
  double lowest = kLine;
  for (std::uint64_t now = 1; now < 1'000'000; ++now) {
    reference.tick();
    if (now % 100'000 < 5000 && random.below(now % 200'000 < 5000 ? 3 : 150) == 0) {
      flow.tell({.kind = Kind::kCnp, .now = now});
      reference.cnp();
    }
    if (random.below(20) != 0) continue;
    flow.tell({.bytes = 4200, .now = now});
    reference.send(4200);
    // Rounding may end a recovery one increase earlier, so a released flow counts as at the top.
    error = std::max(error, std::abs(std::min(flow.rate(), reference.top) -
                                     std::min(reference.current, reference.top)));
    lowest = std::min(lowest, reference.current);
  }
  CHECK(error < 1e4);
  CHECK(lowest < 1e6);
  CHECK(reference.hyper > 1000);
  CHECK(reference.releases >= 3);
  CHECK(flow.state == protocol::FlowState{});
}

TEST_CASE("TIMELY follows its equations within 0.01% of the line rate") {
  Flow flow({.cc = CongestionControl::kTimely}, 1'000'000'000);
  sim::Random random(2);
  double rate = kLine, slope = 0, previous = 0, error = 0;
  std::uint64_t now = 0;
  int increases = 0;
  std::array<int, 4> cases{};
  for (int round = 0; round < 5000; ++round) {
    const int phase = round % 1000;
    const std::uint64_t floor = phase < 400 ? 30'000 : phase < 990 ? 100'000 : 499'000;
    const std::uint64_t rtt = floor + random.below(phase < 990 ? 300 : 20'000);
    now += rtt;
    flow.tell({.kind = Kind::kAck, .rtt = rtt, .now = now});
    // Neither a packet from before that update, nor an ACK without a time, counts.
    flow.tell({.kind = Kind::kAck, .rtt = 900'000, .now = now + 1});
    flow.tell({.kind = Kind::kAck, .now = now + 2});
    const auto sample = static_cast<double>(rtt);
    if (previous != 0) {
      slope = 0.125 * slope + 0.875 * (sample - previous);
      const int rule = rtt < 50'000 ? 0 : rtt > 500'000 ? 1 : slope <= 0 ? 2 : 3;
      ++cases.at(rule);
      if (rule % 2 == 0) rate += increases++ < 5 ? 1e5 : 5e5;
      if (rule % 2 == 1) increases = 0;
      if (rule == 1) rate *= 1 - 0.8 * (1 - 500'000 / sample);
      if (rule == 3) rate *= std::max(0.0, 1 - 0.8 * slope / 20'000);
      rate = std::clamp(rate, 1e5, kLine);
    }
    previous = sample;
    error = std::max(error, std::abs(flow.rate() - rate));
  }
  CHECK(error < 1e4);
  CHECK(std::ranges::min(cases) > 20);
}

/// At 100 Gb/s with a base round trip of 24 us, so that A = 2 and S = 2.
struct NsccFlow {
  static constexpr double kMss = 4096, kRtt = 24'000, kMost = 450'000;
  double window = kMost, average = 0, credit = 0, pending = 0, calm = 0, delivered = 0;
  double adjusted = 0, decreased = -kRtt, period = 0;
  bool lost = false;
  std::array<int, 6> cases{};

  bool quick_adapt(double now, bool delayed) {
    if (now - period < 2 * kRtt) return false;
    const bool collapse = (delayed || lost) && delivered < kMost / 8;
    if (collapse) {
      ++cases[0];
      window = std::max(kMss, delivered);
      credit = pending = 0;
      decreased = now;
    }
    delivered = 0;
    lost = false;
    period = now;
    return collapse;
  }
  void ack(double now, double delay, bool marked) {
    average += 0.0125 * (delay - average);
    delivered += kMss;
    pending += kMss;
    if (quick_adapt(now, delay > 4 * kRtt)) return;
    calm = !marked && delay < 1000 ? calm + kMss : 0;
    const int rule = marked ? (delay < kRtt ? 1 : 2) : calm > window ? 3 : delay < kRtt ? 4 : 5;
    ++cases.at(rule);
    if (rule == 2 && average > kRtt && now - decreased >= kRtt) {
      window = std::max(kMss, window * std::max(0.5, 1 - 0.8 * (average - kRtt) / average));
      decreased = now;
    }
    if (rule == 3) window += 0.25 * 2 * kMss;
    if (rule == 4) credit += 4 * kMss * 2 * 2 * (1 - delay / kRtt) * kMss;
    if (rule == 5) credit += 5 * kMss * 2 * kMss;
    if (pending >= 8 * kMss || now - adjusted >= kRtt) {
      window += credit / window;
      credit = pending = 0;
    }
    if (now - adjusted >= kRtt) {
      window += 0.15 * kMss * 2;
      adjusted = now;
    }
    window = std::min(window, kMost);
  }
};

TEST_CASE("NSCC follows its rules within 0.5% of the largest window") {
  Flow flow({.cc = CongestionControl::kNscc, .nscc = {.base_rtt_ns = 24'000}}, 1'000'000'000);
  NsccFlow reference;
  flow.tell({.bytes = 4096, .mtu = 4096});
  CHECK(flow.view().window == 450'000);
  sim::Random random(9);
  std::uint64_t now = 0;
  double error = 0;
  for (int ack = 0; ack < 20'000; ++ack) {
    const int phase = ack / 250 % 8;
    now += phase == 5 ? 10'000 : 400;
    const std::uint64_t delay = random.below(phase == 7 ? 900 : phase == 5 ? 150'000 : 60'000);
    const bool marked = phase != 7 && random.below(3) == 0;
    flow.tell({Kind::kAck, marked, 4096, 0, 4096, 24'000 + delay, now});
    reference.ack(static_cast<double>(now), static_cast<double>(delay), marked);
    if (random.below(50) == 0) {
      flow.tell({.kind = Kind::kLoss, .mtu = 4096, .now = now});
      reference.lost = true;
      reference.quick_adapt(static_cast<double>(now), false);
    }
    error = std::max(error, std::abs(flow.view().window - reference.window));
  }
  CHECK(error < 2250);
  CHECK(std::ranges::min(reference.cases) > 100);
  CHECK(flow.view().rate == 0);
}

}  // namespace
}  // namespace rnicsim::testing
