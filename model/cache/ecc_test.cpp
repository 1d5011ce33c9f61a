#include "model/cache/ecc.h"

#include "model/testing/catch.h"

namespace rnicsim {
namespace {

TEST_CASE("the code mends any one of its 72 bits, and detects any two") {
  const std::uint64_t word = GENERATE(as<std::uint64_t>(), 0, ~0ULL, 0x0123'4567'89AB'CDEF);
  unsigned wrong = 0;
  for (unsigned first = 0; first < 72; ++first) {
    for (unsigned second = first; second < 72; ++second) {
      const __uint128_t flips = __uint128_t{1} << first | __uint128_t{1} << second;
      std::uint64_t stored = word ^ static_cast<std::uint64_t>(flips);
      const EccVerdict verdict =
          ecc_read(stored, static_cast<std::uint8_t>(ecc_check_bits(word) ^ (flips >> 64U)));
      const bool right = first == second ? verdict == EccVerdict::kCorrected && stored == word
                                         : verdict == EccVerdict::kUncorrectable;
      if (!right) ++wrong;
    }
  }
  CHECK(wrong == 0);
  std::uint64_t stored = word;
  CHECK(ecc_read(stored, ecc_check_bits(word)) == EccVerdict::kGood);
}

}  // namespace
}  // namespace rnicsim
