// Seeded random RC traffic on random hardware and a faulty link, judged by a plain untimed copy of
// both memories and of the completions that are due.
#pragma once

#include <cstdint>

namespace rnicsim::testbench {

struct RandomTrafficTotals {
  std::uint64_t messages = 0;  ///< that completed without error
  std::uint64_t failed_qps = 0;
  std::uint64_t resent_packets = 0;
  std::uint64_t placed_out_of_order = 0;
  std::uint64_t trimmed_packets = 0;

  RandomTrafficTotals& operator+=(const RandomTrafficTotals& other) {
    messages += other.messages;
    failed_qps += other.failed_qps;
    resent_packets += other.resent_packets;
    placed_out_of_order += other.placed_out_of_order;
    trimmed_packets += other.trimmed_packets;
    return *this;
  }
};

/// One system, with about `messages` requests in all. Throws sim::CheckFailure, naming the seed and
/// the settings, unless each happens exactly once and in order, or its QP fails as it should.
/// With `selective` recovery packets are also delayed, sprayed over a fabric and trimmed.
RandomTrafficTotals run_random_traffic(std::uint64_t seed, std::uint32_t messages,
                                       bool selective = false);

}  // namespace rnicsim::testbench
