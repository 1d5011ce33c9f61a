#include "model/nic/nic_params.h"
#include "model/registers/contexts.h"
#include "model/sim/error.h"
#include "rtl-bridge/kits/qp_cache_parts.h"
#include "rtl-bridge/predictors/modules.h"

namespace rnicsim::rtl {

std::uint32_t cache::line_bytes(const CacheParams& params) {
  return params.per_line * static_cast<std::uint32_t>(sizeof(rnic_qp_context));
}

namespace {

void require(bool implemented, const std::string& setting) {
  if (!implemented) throw sim::InputError("the RTL of qp_cache needs nic.qp_cache." + setting);
}

class QpCacheKit final : public ModuleKit {
 public:
  [[nodiscard]] const ModuleRules& rules() const override { return *find_module("qp_cache"); }
  [[nodiscard]] double clock_mhz(const NicParams& params) const override { return params.core_mhz; }

  [[nodiscard]] Geometry geometry(const NicParams& params) const override {
    const CacheParams& cache = params.qp_cache;
    const bool fifo = cache.policy == CacheParams::Policy::kFifo;
    require(fifo || cache.policy == CacheParams::Policy::kLru, "policy of lru or fifo");
    require(cache.ways_in_set() <= 64, "ways of 1 to 64");
    require(cache.sets() <= 8192, "entries of at most 8192 sets");
    require(cache.per_line <= 2, "per_line of 1 or 2");
    require(cache.misses <= 128, "misses of at most 128");
    // Each engine holds one context, and so does the command processor.
    const std::uint32_t holders =
        protocol::kPriorities + params.transmit.engines + params.receive.engines + 1;
    return {{"Entries", cache.entries},
            {"Ways", cache.ways_in_set()},
            {"LineBits", 8 * cache::line_bytes(cache)},
            {"Fifo", fifo ? 1 : 0},
            {"Blocking", cache.blocking ? 1 : 0},
            {"Misses", cache.misses},
            {"Transfers", cache.transfers()},
            {"Holders", holders}};
  }

  std::unique_ptr<sim::Block> make_golden(const char* name, sim::Clock& clock,
                                          const NicParams& params,
                                          EdgeStreams& streams) const override {
    return cache::make_golden(name, clock, params.qp_cache, streams);
  }
  [[nodiscard]] std::unique_ptr<Generator> make_generator(const NicParams& params,
                                                          const Limits& limits) const override {
    return cache::make_generator(params.qp_cache, limits);
  }
  [[nodiscard]] std::unique_ptr<Environment> make_environment(const NicParams& params,
                                                              sim::Random random) const override {
    return cache::make_memory(params.qp_cache, random);
  }
  std::unique_ptr<CoverageModel> make_coverage(const NicParams& params, const Limits& limits,
                                               Coverage& coverage) const override {
    return cache::make_coverage(params.qp_cache, limits, coverage);
  }
};

const QpCacheKit kKit;

}  // namespace

BlockKit qp_cache_kit() {
  return {.name = "qp_cache",
          .description = "the write-back cache of QP contexts",
          .modules = {&kKit},
          .splice = [](const WiredBlocks& blocks, Site& site) {
            return cache::splice(kKit, blocks, site);
          }};
}

}  // namespace rnicsim::rtl
