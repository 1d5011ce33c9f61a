#include "testbench/tests/random_traffic.h"

#include "model/testing/catch.h"

using namespace rnicsim::testbench;

TEST_CASE("random requests each happen once and in order, or fail properly") {
  RandomTrafficTotals totals;
  for (std::uint64_t seed = 1; seed <= 100; ++seed) totals += run_random_traffic(seed, 1200);
  CHECK(totals.messages > 80'000);
  CHECK(totals.failed_qps > 10);
  CHECK(totals.resent_packets > 10'000);
}

TEST_CASE("selective: so they do when packets are placed out of order, sprayed and trimmed") {
  RandomTrafficTotals totals;
  for (std::uint64_t seed = 1; seed <= 80; ++seed) totals += run_random_traffic(seed, 800, true);
  CHECK(totals.messages > 45'000);
  CHECK(totals.placed_out_of_order > 3000);
  CHECK(totals.trimmed_packets > 300);
}
