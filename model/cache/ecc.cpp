#include "model/cache/ecc.h"

#include <algorithm>
#include <array>
#include <bit>

namespace rnicsim {
namespace {

constexpr unsigned kParityBit = 0x80;

/// The place of each data bit in the code word. The check bits have the powers of two.
constexpr auto kPlaces = [] {
  std::array<unsigned, 64> places{};
  unsigned place = 2;
  for (unsigned& one : places) {
    place += std::has_single_bit(place + 1) ? 2 : 1;
    one = place;
  }
  return places;
}();

}  // namespace

std::uint8_t ecc_check_bits(std::uint64_t word) {
  unsigned sum = 0;
  for (std::uint64_t left = word; left != 0; left &= left - 1)
    sum ^= kPlaces[std::countr_zero(left)];
  const bool odd = (std::popcount(word) + std::popcount(sum)) % 2 != 0;
  return static_cast<std::uint8_t>(sum | (odd ? kParityBit : 0));
}

EccVerdict ecc_read(std::uint64_t& word, std::uint8_t check_bits) {
  const unsigned syndrome = ecc_check_bits(word) ^ check_bits;
  if (syndrome == 0) return EccVerdict::kGood;
  if (std::popcount(syndrome) % 2 == 0) return EccVerdict::kUncorrectable;
  // If it is no data bit's place, a check bit was wrong.
  const auto* const wrong = std::ranges::find(kPlaces, syndrome & ~kParityBit);
  if (wrong != kPlaces.end()) word ^= std::uint64_t{1} << (wrong - kPlaces.begin());
  return EccVerdict::kCorrected;
}

}  // namespace rnicsim
