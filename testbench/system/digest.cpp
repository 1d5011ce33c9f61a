#include "testbench/system/digest.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace rnicsim::testbench {
namespace {

static_assert(std::endian::native == std::endian::little, "digests must not depend on the host");

constexpr std::size_t kStride = 16;
constexpr std::size_t kIcrcBytes = 4;

/// A bijection (SplitMix64's), so a difference that has entered a state is never lost.
constexpr std::uint64_t scramble(std::uint64_t value) {
  value += 0x9e3779b97f4a7c15;
  value = (value ^ (value >> 30U)) * 0xbf58476d1ce4e5b9;
  value = (value ^ (value >> 27U)) * 0x94d049bb133111eb;
  return value ^ (value >> 31U);
}

/// One key for each 8-byte position, so that moving bytes changes the hash.
constexpr auto kKeys = [] {
  std::array<std::uint64_t, Digest::kBulkBytes / 8> keys{};
  for (std::size_t i = 0; i < keys.size(); ++i) keys[i] = scramble(i);
  return keys;
}();

std::uint64_t hash_stride(std::uint64_t low, std::uint64_t high, std::size_t offset) {
  const __uint128_t product = __uint128_t{low ^ kKeys[offset / 8]} * (high ^ kKeys[offset / 8 + 1]);
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64U);
}

std::uint64_t load_word(const std::uint8_t* bytes) {
  std::uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

/// Fewer than eight bytes.
std::uint64_t load_part(Digest::Bytes bytes) {
  std::uint32_t low = 0;
  if (bytes.size() == sizeof low) {  // the usual case, as TLPs and RoCE packets are whole words
    std::memcpy(&low, bytes.data(), sizeof low);
    return low;
  }
  std::uint64_t word = 0;
  for (const std::uint8_t byte : bytes) word = word << 8U | byte;
  return word;
}

/// The length and the bytes. The products are independent, so they pipeline.
[[gnu::always_inline]] inline std::uint64_t hash(Digest::Bytes bytes) {
  std::uint64_t sum = bytes.size();
  std::size_t at = 0;
#pragma GCC unroll 8
  for (; at + kStride <= bytes.size(); at += kStride) {
    sum += hash_stride(load_word(&bytes[at]), load_word(&bytes[at + 8]), at);
  }
  const Digest::Bytes rest = bytes.subspan(at);
  if (rest.empty()) return sum;
  if (rest.size() < 8) return sum + hash_stride(load_part(rest), 0, at);
  return sum + hash_stride(load_word(rest.data()), load_part(rest.subspan(8)), at);
}

[[gnu::noinline]] std::uint64_t hash_all(Digest::Bytes bytes) { return hash(bytes); }

/// From a length of `least` on, only the length and the first kBytes count.
template <std::size_t kBytes>
inline std::uint64_t hash_start(Digest::Bytes whole, std::size_t least) {
  if (whole.size() < least) return hash_all(whole);
  return hash(whole.first<kBytes>()) + whole.size() - kBytes;
}

inline std::uint64_t chain(std::uint64_t state, sim::Time time, std::uint64_t head,
                           std::uint64_t body) {
  return scramble(scramble(state + time) + head + std::rotl(body, 29));
}

}  // namespace

void Digest::Source::add_frame(sim::Time time, Bytes frame) {
  const Bytes icrc = frame.last(std::min(frame.size(), kIcrcBytes));
  state_ = chain(state_, time, hash_start<kFrameBytes>(frame, kFrameBytes), load_part(icrc));
}

void Digest::Source::add_tlp(sim::Time time, Bytes header, Bytes payload) {
  // A constant length leaves no loop and no branch in the hash.
  const std::uint64_t head = header.size() == 16   ? hash(header.first<16>())
                             : header.size() == 12 ? hash(header.first<12>())
                                                   : hash_all(header);
  const std::uint64_t body =
      payload.empty() ? 0 : hash_start<kBulkSampleBytes>(payload, kBulkBytes);
  state_ = chain(state_, time, head, body);
}

std::string Digest::text() const {
  std::uint64_t state = 0;
  for (const auto& [name, source] : sources_) {
    for (const char letter : name) state = scramble(state + static_cast<std::uint8_t>(letter));
    state = scramble(state + source.state_);
  }
  return fmt::format("{:016x}", state);
}

}  // namespace rnicsim::testbench
