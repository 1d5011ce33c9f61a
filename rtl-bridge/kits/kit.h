// All that the bridge needs to know about a block in order to test it alone, or to put RTL in its
// place in a NIC. The bridge itself knows no block by name.
#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "rtl-bridge/edge/predictor.h"
#include "rtl-bridge/edge/stimulus.h"
#include "rtl-bridge/kits/edge_streams.h"

namespace rnicsim {
struct NicParams;
struct WiredBlocks;
}  // namespace rnicsim

namespace rnicsim::rtl {

/// Makes the cycle-accurate model of a module on the given streams: it reads the inputs and writes
/// the outputs in exactly the cycles in which the reference RTL does.
using MakeGolden = std::function<std::unique_ptr<sim::Block>(EdgeStreams&)>;

/// One top module, on one clock.
class ModuleKit {
 public:
  virtual ~ModuleKit() = default;

  [[nodiscard]] virtual const ModuleRules& rules() const = 0;
  /// Throws sim::InputError, naming the setting, for what the RTL does not implement.
  [[nodiscard]] virtual Geometry geometry(const NicParams& params) const = 0;
  [[nodiscard]] virtual double clock_mhz(const NicParams& params) const = 0;

  // For the bench. `params` outlives what these return.
  virtual std::unique_ptr<sim::Block> make_golden(const char* name, sim::Clock& clock,
                                                  const NicParams& params,
                                                  EdgeStreams& streams) const = 0;
  [[nodiscard]] virtual std::unique_ptr<Generator> make_generator(const NicParams& params,
                                                                  const Limits& limits) const = 0;
  /// Null if nothing answers the module.
  [[nodiscard]] virtual std::unique_ptr<Environment> make_environment(
      const NicParams& /*params*/, sim::Random /*random*/) const {
    return nullptr;
  }
  virtual std::unique_ptr<CoverageModel> make_coverage(const NicParams& params,
                                                       const Limits& limits,
                                                       Coverage& coverage) const = 0;
};

/// Where a block's modules go in a running NIC.
class Site {
 public:
  virtual ~Site() = default;
  /// Puts the module on `streams`, as their inputs' reader and their outputs' writer: RTL with the
  /// golden model on shadow streams beside it, or the golden model alone if only a waveform or a
  /// recording is wanted. Call it from a constructor that runs inside the Nic's.
  virtual std::unique_ptr<sim::Block> place(const ModuleKit& module, sim::Clock& clock,
                                            EdgeStreams& streams, const MakeGolden& golden) = 0;
};

struct BlockKit {
  std::string_view name;
  std::string_view description;
  std::vector<const ModuleKit*> modules;
  /// Moves the block's work behind its modules' edges, without changing a cycle of it. Null for the
  /// packet stages, which BlockFactory makes on their streams in the first place.
  std::unique_ptr<sim::Block> (*splice)(const WiredBlocks& blocks, Site& site) = nullptr;
};

BlockKit doorbell_kit();
BlockKit dma_kit();
BlockKit wqe_fetcher_kit();
BlockKit qp_cache_kit();
BlockKit builder_kit();
BlockKit parser_kit();
BlockKit icrc_kit();
BlockKit mac_kit();
BlockKit dcqcn_kit();

/// In the order of the way of a message.
const std::vector<BlockKit>& all_kits();
/// By its top module's name. Throws sim::InputError if there is none.
const ModuleKit& module_kit(std::string_view name);

}  // namespace rnicsim::rtl
