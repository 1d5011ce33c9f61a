#include "model/cache/cache_params.h"

#include <bit>

#include "model/sim/error.h"

namespace rnicsim {
namespace {

std::uint64_t replacement_bits_of_a_set(CacheParams::Policy policy, std::uint64_t ways) {
  const std::uint64_t way_bits = std::bit_width(ways - 1);
  switch (policy) {
    case CacheParams::Policy::kLru:
      return ways * way_bits;
    case CacheParams::Policy::kFifo:
      return way_bits;
    case CacheParams::Policy::kPlru:
      return ways - 1;
    case CacheParams::Policy::kRrip:
      return ways == 1 ? 0 : 2 * ways;
    case CacheParams::Policy::kRandom:
      break;
  }
  return 0;
}

}  // namespace

void CacheParams::declare(sim::ParamSet& params, const std::string& prefix,
                          const std::string& contents, const char* per_line_unit,
                          const char* prefetch_meaning) {
  params.integer(prefix + ".entries", entries, {1, 1U << 22U}, "lines",
                 "capacity of the cache of " + contents);
  params.integer(prefix + ".ways", ways, {0, 1U << 22U}, "lines",
                 "lines in a set; 0, or more than the entries, is fully associative");
  params.choice(prefix + ".policy", policy, {"lru", "fifo", "random", "plru", "rrip"},
                "which line of a full set is replaced");
  params.integer(prefix + ".hit_cycles", hit_cycles, {1, 1000}, "core cycles", "latency of a hit");
  params.integer(prefix + ".misses", misses, {1, 1024}, "reads",
                 "misses that can be in flight at once");
  params.flag(prefix + ".blocking", blocking, "a miss holds up every later lookup");
  if (per_line_unit != nullptr) {
    params.power_of_two(prefix + ".per_line", per_line, {1, 64}, per_line_unit,
                        "what a line holds, and so what a miss brings");
  }
  if (prefetch_meaning != nullptr) params.flag(prefix + ".prefetch", prefetch, prefetch_meaning);
}

void CacheParams::validate(const std::string& prefix) const {
  if (entries % ways_in_set() != 0) {
    throw sim::InputError(prefix + ".entries (" + std::to_string(entries) +
                          ") is not a multiple of " + prefix + ".ways (" + std::to_string(ways) +
                          ")");
  }
}

SramBits sram_bits(const CacheParams& params, std::uint32_t entry_bytes, std::uint32_t key_bits) {
  const std::uint64_t lines = params.entries;
  // An entry's set and its place in the line give this much of its key away.
  const std::uint32_t implied = std::bit_width(params.sets() * params.per_line) - 1;
  return {lines * params.per_line * entry_bytes * 8,
          lines * (key_bits - std::min(key_bits, implied) + 2),
          params.sets() * replacement_bits_of_a_set(params.policy, params.ways_in_set())};
}

}  // namespace rnicsim
