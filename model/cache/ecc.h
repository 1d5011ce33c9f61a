// The code that guards each 64-bit word of a cache: an extended Hamming code with 8 check bits,
// which corrects one wrong bit and detects two.
#pragma once

#include <cstdint>

namespace rnicsim {

enum class EccVerdict : std::uint8_t { kGood, kCorrected, kUncorrectable };

std::uint8_t ecc_check_bits(std::uint64_t word);
/// Judges a word by the check bits that were stored with it, and mends it if it can.
EccVerdict ecc_read(std::uint64_t& word, std::uint8_t check_bits);

}  // namespace rnicsim
