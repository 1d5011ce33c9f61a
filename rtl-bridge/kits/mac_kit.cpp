#include <fmt/core.h>

#include "model/nic/block_factory.h"
#include "model/nic/nic_params.h"
#include "model/sim/error.h"
#include "rtl-bridge/kits/mac_parts.h"
#include "rtl-bridge/predictors/modules.h"

namespace rnicsim::rtl {
namespace mac {
namespace {

constexpr std::uint32_t kWidestRtl = 512;
/// From a pause frame's last beat to the wire: two words in mac_rx and two in mac_arbiter.
constexpr std::uint32_t kLeastReceiveLatency = 4;

class MacKit final : public ModuleKit {
 public:
  MacKit(Module module, std::string_view name) : module_(module), name_(name) {}

  [[nodiscard]] const ModuleRules& rules() const override { return *find_module(name_); }

  [[nodiscard]] Geometry geometry(const NicParams& params) const override {
    if (module_ == Module::kTx && params.width_bits > kWidestRtl) {
      throw sim::InputError(fmt::format(
          "the RTL of mac_tx is 64, 128, 256 or 512 bits wide, but nic.width_bits is {}",
          params.width_bits));
    }
    if (module_ == Module::kTx) return {{"Width", params.width_bits}};
    if (params.mac.rx_latency_cycles < kLeastReceiveLatency) {
      throw sim::InputError(
          fmt::format("the RTL of the MAC needs nic.mac.rx_latency_cycles of {} or more, not {}",
                      kLeastReceiveLatency, params.mac.rx_latency_cycles));
    }
    return {{"Width", kWidestRtl}, {"WordBytes", resolved_params(params).word_bytes()}};
  }

  [[nodiscard]] double clock_mhz(const NicParams& params) const override {
    if (module_ == Module::kTx) return params.core_mhz;
    return params.mac.gbps * 125.0 / resolved_params(params).word_bytes();
  }

  std::unique_ptr<sim::Block> make_golden(const char* name, sim::Clock& clock,
                                          const NicParams& params,
                                          EdgeStreams& streams) const override {
    return mac::make_golden(module_, name, clock, resolved_params(params).word_bytes(), streams);
  }
  [[nodiscard]] std::unique_ptr<Generator> make_generator(const NicParams& params,
                                                          const Limits& limits) const override {
    return mac::make_generator(module_, resolved_params(params), Allowed(limits));
  }
  [[nodiscard]] std::unique_ptr<Environment> make_environment(const NicParams& /*params*/,
                                                              sim::Random random) const override {
    return mac::make_environment(module_, random);
  }
  std::unique_ptr<CoverageModel> make_coverage(const NicParams& params, const Limits& limits,
                                               Coverage& coverage) const override {
    return mac::make_coverage(module_, resolved_params(params), Allowed(limits), coverage);
  }

 private:
  Module module_;
  std::string_view name_;
};

}  // namespace

const ModuleKit& kit_of(Module module) {
  static const std::array<MacKit, 3> kKits{
      {{Module::kTx, "mac_tx"}, {Module::kRx, "mac_rx"}, {Module::kArbiter, "mac_arbiter"}}};
  return kKits.at(static_cast<std::size_t>(module));
}

MacParams resolved_params(const NicParams& params) {
  return params.mac.resolved(sim::Clock::hertz_from_mhz(params.core_mhz));
}

std::vector<RegisterWrite> register_writes(const MacParams& params) {
  const PauseAnnouncer::Settings announcer = announcer_settings(params);
  const PauseTimers::Settings timers = timer_settings(params);
  const BufferWatch::Settings watch = watch_settings(params);
  std::vector<RegisterWrite> writes{
      {MacWrite::kObey, timers.pfc | (timers.global ? MacWrite::kObeyGlobal : 0)},
      {MacWrite::kQuanta, announcer.quanta},
      {MacWrite::kRefresh, announcer.refresh_cycles},
      {MacWrite::kGlobal, announcer.global ? 1U : 0},
      {MacWrite::kLossless, watch.lossless},
      {MacWrite::kXoff, params.xoff_bytes},
      {MacWrite::kXon, params.xon_bytes},
      {MacWrite::kStorm, watch.storm_cycles}};
  for (unsigned priority = 0; priority < protocol::kPriorities; ++priority) {
    writes.push_back({static_cast<std::uint8_t>(MacWrite::kCost0 + priority),
                      EtsArbiter::cost_of(params.ets_weights[priority])});
  }
  return writes;
}

}  // namespace mac

BlockKit mac_kit() {
  using enum mac::Module;
  return {.name = "mac",
          .description = "padding and FCS, ETS and gap timing, PFC and PAUSE sent and obeyed",
          .modules = {&mac::kit_of(kTx), &mac::kit_of(kRx), &mac::kit_of(kArbiter)},
          .splice = [](const WiredBlocks& blocks, Site& site) {
            return mac::splice("mac_logic", blocks.mac, blocks.params, site);
          }};
}

}  // namespace rnicsim::rtl
