// usage: soak MESSAGES [FIRST_SEED [selective]]
// Runs the random test, seed after seed, until that many messages have completed.
#include <fmt/format.h>

#include <cstdlib>
#include <exception>
#include <string>

#include "testbench/tests/random_traffic.h"

int main(int argc, char** argv) {
  constexpr std::uint32_t kMessagesPerSeed = 6000;
  const std::uint64_t wanted = argc > 1 ? std::strtoull(argv[1], nullptr, 10) : 0;
  const std::uint64_t first = argc > 2 ? std::strtoull(argv[2], nullptr, 10) : 1;
  const bool selective = argc == 4 && std::string(argv[3]) == "selective";
  if (wanted == 0 || argc > (selective ? 4 : 3)) {
    std::fputs("usage: soak MESSAGES [FIRST_SEED [selective]]\n", stderr);
    return 2;
  }
  try {
    rnicsim::testbench::RandomTrafficTotals totals;
    for (std::uint64_t seed = first; totals.messages < wanted; ++seed) {
      totals += rnicsim::testbench::run_random_traffic(seed, kMessagesPerSeed, selective);
      if (seed % 100 != 0 && totals.messages < wanted) continue;
      fmt::print("seeds {} to {}: {} messages, {} QPs failed properly, {} packets resent\n", first,
                 seed, totals.messages, totals.failed_qps, totals.resent_packets);
      std::fflush(stdout);
    }
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
  }
  return 0;
}
