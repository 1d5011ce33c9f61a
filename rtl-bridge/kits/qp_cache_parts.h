// The pieces of the QP cache's kit.
#pragma once

#include "model/cache/cache_params.h"
#include "rtl-bridge/kits/kit.h"
#include "rtl-bridge/predictors/qp_cache_edge.h"

namespace rnicsim {
class CacheCore;
}

namespace rnicsim::rtl::cache {

/// The bench's memory refuses every other read of this function.
inline constexpr std::uint16_t kUnreliableFunction = 0xBAD;

std::uint32_t line_bytes(const CacheParams& params);

/// With no `core` it makes one of its own.
std::unique_ptr<sim::Block> make_golden(const char* name, sim::Clock& clock,
                                        const CacheParams& params, EdgeStreams& streams,
                                        CacheCore* core = nullptr);
std::unique_ptr<sim::Block> splice(const ModuleKit& kit, const WiredBlocks& blocks, Site& site);

/// The requests that a binding's limits allow.
class RequestLimits {
 public:
  /// Throws sim::InputError for an unknown key or a bad value.
  explicit RequestLimits(const Limits& limits);

  [[nodiscard]] bool allows(Kind kind) const {
    return (kinds_ >> static_cast<unsigned>(kind) & 1U) != 0;
  }

  struct Range {
    /// `value` itself if it is in the range.
    [[nodiscard]] std::uint32_t fit(std::uint32_t value) const {
      return least <= value && value <= most ? value : least + value % (most - least + 1);
    }

    std::uint32_t least = 0;
    std::uint32_t most = 0;
  };
  Range tag{0, kTags - 1};
  Range function{0, 0xFFFF};
  Range index{0, 0xFFFFFF};
  std::uint32_t data_bits = UINT32_MAX;

 private:
  void read(const std::string& key, const std::vector<std::string>& words);

  unsigned kinds_ = ~0U;
};

std::unique_ptr<Generator> make_generator(const CacheParams& params, const Limits& limits);
std::unique_ptr<Environment> make_memory(const CacheParams& params, sim::Random random);
std::unique_ptr<CoverageModel> make_coverage(const CacheParams& params, const Limits& limits,
                                             Coverage& coverage);

}  // namespace rnicsim::rtl::cache
