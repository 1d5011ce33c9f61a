#include <fmt/core.h>

#include <bit>

#include "model/nic/nic_params.h"
#include "model/sim/error.h"
#include "pcie/dma_engine.h"
#include "rtl-bridge/kits/dma_parts.h"
#include "rtl-bridge/predictors/modules.h"

namespace rnicsim::rtl {
namespace dma {
namespace {

/// With more, 16 bits would not tell the open requests apart.
constexpr std::uint32_t kDeepestQueue = 2048;
constexpr std::uint32_t kWidest = 1024;

class DmaKit final : public ModuleKit {
 public:
  [[nodiscard]] const ModuleRules& rules() const override { return *find_module("dma"); }

  [[nodiscard]] Geometry geometry(const NicParams& params) const override {
    if (params.width_bits > kWidest) {
      throw sim::InputError(fmt::format("nic.width_bits is {}, but the RTL of dma has at most {}",
                                        params.width_bits, kWidest));
    }
    if (params.dma_queue > kDeepestQueue) {
      throw sim::InputError(fmt::format("nic.dma_queue is {}, but the RTL of dma has at most {}",
                                        params.dma_queue, kDeepestQueue));
    }
    return {{"Width", params.width_bits},
            {"Channels", kChannels},
            {"Depth", std::bit_ceil(std::max(params.dma_queue, pcie::UrgentSender::kDepth))},
            {"Tags", std::max(params.pcie.tags, pcie::PcieParams::kEightBitTags)},
            {"Latency", pcie::DmaEngine::depth_for(params.pcie)}};
  }

  [[nodiscard]] double clock_mhz(const NicParams& params) const override { return params.core_mhz; }

  std::unique_ptr<sim::Block> make_golden(const char* name, sim::Clock& clock,
                                          const NicParams& params,
                                          EdgeStreams& streams) const override {
    return dma::make_golden(name, clock, geometry(params), streams, nullptr);
  }
  [[nodiscard]] std::unique_ptr<Generator> make_generator(const NicParams& params,
                                                          const Limits& limits) const override {
    return dma::make_generator(params, limits);
  }
  [[nodiscard]] std::unique_ptr<Environment> make_environment(const NicParams& params,
                                                              sim::Random random) const override {
    return make_host(params, random);
  }
  std::unique_ptr<CoverageModel> make_coverage(const NicParams& /*params*/, const Limits& limits,
                                               Coverage& coverage) const override {
    return dma::make_coverage(limits, coverage);
  }
};

}  // namespace

const ModuleKit& module_kit() {
  static const DmaKit kKit;
  return kKit;
}

Settings settings_record(const pcie::DmaSettings& settings, std::uint32_t transmit_buffer_bytes) {
  const auto code = [](std::uint32_t bytes) {
    return static_cast<std::uint64_t>(std::countr_zero(bytes / size_of_code(0)));
  };
  return {.bus_master = settings.bus_master ? 1U : 0U,
          .ten_bit_tags = settings.ten_bit_tags ? 1U : 0U,
          .max_payload = code(settings.mps),
          .max_read_request = code(settings.mrrs),
          .tags = settings.tags,
          .reserved_tags = settings.reserved_tags,
          .completion_buffer = settings.buffer_bytes,
          .reserved_bytes = settings.reserved_bytes,
          .transmit_buffer = transmit_buffer_bytes};
}

}  // namespace dma

BlockKit dma_kit() {
  return {.name = "dma",
          .description = "cuts requests into TLPs, and puts completions back together",
          .modules = {&dma::module_kit()},
          .splice = dma::splice};
}

}  // namespace rnicsim::rtl
