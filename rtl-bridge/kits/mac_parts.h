// The pieces of the MAC's kit.
#pragma once

#include <memory>
#include <vector>

#include "model/mac/mac_params.h"
#include "rtl-bridge/kits/kit.h"
#include "rtl-bridge/predictors/mac_ports.h"

namespace rnicsim {
class Mac;
}

namespace rnicsim::rtl::mac {

enum class Module : std::uint8_t { kTx, kRx, kArbiter };

const ModuleKit& kit_of(Module module);
MacParams resolved_params(const NicParams& params);
/// What puts the registers of all three modules at these resolved settings, but for the address.
std::vector<RegisterWrite> register_writes(const MacParams& params);

std::unique_ptr<sim::Block> make_golden(Module module, const char* name, sim::Clock& clock,
                                        std::uint32_t word_bytes, EdgeStreams& streams);
std::unique_ptr<sim::Block> splice(const char* name, Mac& mac, const NicParams& params, Site& site);

/// What a binding's limits leave of the stimulus.
struct Allowed {
  /// Throws sim::InputError for a key or a value that means nothing to the MAC.
  explicit Allowed(const Limits& limits);

  /// The allowed length nearest to `wanted`.
  [[nodiscard]] std::uint32_t length(std::uint32_t wanted) const;

  std::uint32_t beat_bytes;
  std::uint32_t multiple;
  std::uint32_t shortest;
  std::uint32_t longest;
  bool marked = true;
  bool bad_fcs = true;
  bool other_control = true;
  bool pfc = true;
  bool global = true;
  bool random_settings = true;
};

std::unique_ptr<Generator> make_generator(Module module, const MacParams& params,
                                          const Allowed& allowed);
std::unique_ptr<Environment> make_environment(Module module, sim::Random random);
std::unique_ptr<CoverageModel> make_coverage(Module module, const MacParams& params,
                                             const Allowed& allowed, Coverage& coverage);

}  // namespace rnicsim::rtl::mac
