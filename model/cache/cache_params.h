#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "model/sim/params.h"

namespace rnicsim {

struct CacheParams {
  enum class Policy : std::uint8_t { kLru, kFifo, kRandom, kPlru, kRrip };

  std::uint32_t entries = 1024;  // lines
  std::uint32_t ways = 8;        // 0: fully associative
  Policy policy = Policy::kLru;
  std::uint32_t hit_cycles = 2;
  std::uint32_t misses = 16;
  std::uint32_t per_line = 1;
  bool blocking = false;
  bool prefetch = false;
  /// Not a setting. The cache is a block of its own, whose users check lines out and in: a release
  /// takes a port cycle, and what leaves the cache takes two cycles more.
  bool checks_in = false;

  [[nodiscard]] std::uint32_t ways_in_set() const {
    return ways == 0 ? entries : std::min(ways, entries);
  }
  [[nodiscard]] std::uint32_t sets() const { return entries / ways_in_set(); }
  /// Reads and write-backs that can be queued or in flight.
  [[nodiscard]] std::uint32_t transfers() const { return std::max(64U, 4 * misses); }
  /// From a port cycle to its answer.
  [[nodiscard]] std::uint32_t latency() const { return hit_cycles + (checks_in ? 2 : 0); }

  /// `prefix` is like "nic.qp_cache", and `contents` like "QP contexts". `per_line` is a setting if
  /// it has a unit, and `prefetch` if it has a meaning.
  void declare(sim::ParamSet& params, const std::string& prefix, const std::string& contents,
               const char* per_line_unit = nullptr, const char* prefetch_meaning = nullptr);
  /// Throws InputError if the entries do not divide into sets.
  void validate(const std::string& prefix) const;
};

struct SramBits {
  std::uint64_t data = 0;
  std::uint64_t tags = 0;  // with a valid and a dirty bit each
  std::uint64_t replacement = 0;

  [[nodiscard]] std::uint64_t total() const { return data + tags + replacement; }
};

/// The arrays of a cache whose lines hold `per_line` entries of `entry_bytes`. `key_bits` name an
/// entry: by default a function and a 24-bit number.
SramBits sram_bits(const CacheParams& params, std::uint32_t entry_bytes,
                   std::uint32_t key_bits = 40);

}  // namespace rnicsim
