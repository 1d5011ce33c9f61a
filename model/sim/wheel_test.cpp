#include "model/sim/wheel.h"

#include <algorithm>
#include <deque>
#include <memory>
#include <string>

#include "model/sim/error.h"
#include "model/testing/bench.h"
#include "model/testing/catch.h"

using namespace rnicsim;
using testing::Bench;
using testing::Script;

TEST_CASE("clock edges are exact and never drift") {
  Bench bench;
  // 322.265625 MHz has a period of 102400/33 ps.
  CHECK(bench.clock.time_of(1) == 3103);
  CHECK(bench.clock.time_of(33) == 102400);
  CHECK(bench.clock.time_of(322'265'625ULL * 3600) == 3600 * sim::kSecond);

  sim::Random random(7);
  for (int i = 0; i < 20000; ++i) {
    const sim::Clock clock(bench.wheel, 1'000'000 + random.next() % 200'000'000'000ULL);
    const sim::Cycle cycle = random.next() >> (22 + random.below(40));
    const auto exact = static_cast<sim::Time>(__uint128_t{cycle} * sim::kSecond / clock.hertz());
    REQUIRE(clock.time_of(cycle) == exact);
    REQUIRE(clock.at_or_after(exact) == cycle);
    REQUIRE(clock.after(exact) == cycle + 1);
  }
}

TEST_CASE("clock edges stay exact where the short arithmetic gives out") {
  Bench bench;
  sim::Random random(8);
  for (int i = 0; i < 20000; ++i) {
    // Round frequencies have small denominators, and so use the short arithmetic for longest.
    const std::uint64_t hertz = (1 + random.below(4000)) * (1ULL << random.below(26));
    const sim::Clock clock(bench.wheel, hertz);
    const sim::Time time = random.next() >> (1 + random.below(40));
    const auto edge = static_cast<sim::Cycle>(__uint128_t{time} * hertz / sim::kSecond);
    const auto edge_time = static_cast<sim::Time>(__uint128_t{edge} * sim::kSecond / hertz);
    REQUIRE(clock.time_of(edge) == edge_time);
    REQUIRE(clock.at_or_after(edge_time) == edge);
    REQUIRE(clock.after(edge_time) == edge + 1);
  }
}

TEST_CASE("a follower runs once, as soon as its leader returns, and is no wake-up") {
  Bench bench;
  Script leader("leader", bench.clock);
  Script rival("rival", bench.clock);
  Script follower("follower", bench.clock);
  std::string order;
  const auto note = [&order](const Script& block) {
    order.append(block.name()).append(std::to_string(block.now())).append(" ");
  };
  leader.on_step = [&] {
    follower.follow(7);
    follower.follow(8);
    note(leader);
  };
  rival.on_step = [&] { note(rival); };
  follower.on_step = [&] { note(follower); };
  leader.wake_at(5);
  rival.wake_at(5);
  follower.follow(2);  // with no leader, it is woken
  bench.run();
  CHECK(order == "follower2 leader5 follower5 rival5 ");
  CHECK(bench.wheel.wake_ups() == 3);
}

TEST_CASE("a follower that an exception left waiting can be destroyed") {
  Bench bench;
  Script leader("leader", bench.clock);
  auto follower = std::make_unique<Script>("follower", bench.clock);
  leader.on_step = [&] {
    if (!follower) return;
    follower->follow(9);
    throw sim::CheckFailure("wrong");
  };
  leader.wake_at(5);
  CHECK_THROWS_AS(bench.run(), sim::CheckFailure);
  CHECK_FALSE(bench.clock.is_running());
  follower.reset();
  leader.wake_at(6);
  bench.run();
  CHECK(leader.now() == 6);
}

TEST_CASE("processes run when they asked, in order of time and then phase") {
  const sim::Time lookahead = GENERATE(sim::Time{0}, sim::kMillisecond);
  // So many that the wheel changes to its calendar, with wake-ups pending.
  const std::uint32_t count = GENERATE(24U, 1200U);
  const sim::Kernel kernel;
  sim::Wheel wheel({1, lookahead, 0});
  sim::Clock fast(wheel, 1'000'000'000);
  sim::Clock slow(wheel, 250'000'000);
  sim::Random random(3);
  std::deque<Script> blocks;
  std::vector<sim::Cycle> due;
  std::vector<std::pair<sim::Time, int>> order;

  const auto ask = [&](std::size_t i) {
    // From the next cycle to far beyond the wheel's horizon.
    const sim::Cycle cycle = blocks[i].now() + 1 + random.below(1U << random.below(16));
    due[i] = std::min(due[i], cycle);
    blocks[i].wake_at(cycle);
  };
  for (std::size_t i = 0; i < count; ++i) {
    const int phase = static_cast<int>(random.below(8));
    blocks.emplace_back(("b" + std::to_string(i)).c_str(), i % 2 != 0 ? fast : slow,
                        static_cast<sim::Phase>(phase));
    due.push_back(sim::kNever);
    blocks[i].on_step = [&, i, phase] {
      REQUIRE(blocks[i].now() == std::exchange(due[i], sim::kNever));
      order.emplace_back(wheel.now(), phase);
      if (order.size() > 20000) return;
      ask(i);
      if (random.below(4) == 0) ask(random.below(count));
    };
    ask(i);
  }
  while (!wheel.idle()) wheel.run_until(wheel.now() + 7 * sim::kMicrosecond);

  CHECK(order.size() > 20000);
  CHECK(std::is_sorted(order.begin(), order.end()));
  CHECK(std::count(due.begin(), due.end(), sim::kNever) == count);
}

TEST_CASE("an idle second is one wake-up") {
  Bench bench;
  Script block("block", bench.clock);
  block.wake_at(322'265'625);
  bench.run(2 * sim::kSecond);
  CHECK(bench.wheel.now() == sim::kSecond);
  CHECK(bench.wheel.wake_ups() == 1);
}

TEST_CASE("stop and exceptions end a run, and it can go on") {
  Bench bench;
  Script block("block", bench.clock);
  block.on_step = [&] {
    if (block.now() < 30) block.wake_at(block.now() + 10);
    if (block.now() == 10) bench.wheel.stop();
    if (block.now() == 20) throw sim::CheckFailure("wrong");
  };
  block.wake_at(10);
  bench.run();
  CHECK(block.now() == 10);
  CHECK_THROWS_AS(bench.run(), sim::CheckFailure);
  CHECK(block.now() == 20);
  bench.run();
  CHECK(block.now() == 30);
}
