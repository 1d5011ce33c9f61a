// Puts Verilated RTL in the place of a NIC's blocks, and records their pins. See docs/cosim.md.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "rtl-bridge/cosim_params.h"

namespace rnicsim {
class BlockFactory;
struct NicParams;
}  // namespace rnicsim
namespace rnicsim::sim {
class Wheel;
}

namespace rnicsim::rtl {

struct Transaction;

struct BlockInfo {
  std::string_view name;
  std::string_view description;
};

/// The blocks that have reference RTL.
std::span<const BlockInfo> reference_blocks();

/// The blocks that "all" or "a,b" names, each once, in the order of reference_blocks(), and then
/// the binding files that it names. Throws
/// InputError for an empty or unknown name.
std::vector<std::string> parse_blocks(std::string_view list);

struct CosimOptions {
  std::vector<std::string> blocks;  ///< from parse_blocks(); the others stay models
  std::uint32_t width_bits = 512;
  std::string source_dir;  ///< a folder of .sv files; empty for the reference RTL
  std::string wave_path;   ///< a .fst or .vcd file; empty for no waveform
  /// The NICs' parameters; if null, the default ones at `width_bits`. They are copied.
  const NicParams* nic = nullptr;
  /// A top module, model or RTL, whose transactions go to `tap` in every NIC: an input once it is
  /// taken whole, an output once it is written whole. `subject` is such as "nic0.builder".
  std::string tapped_module;
  std::function<void(const std::string& subject, const Transaction&)> tap;
  bool quiet = false;  ///< keep notes, such as what a binding leaves out, off standard error
};

/// What happened to one block, over all NICs.
struct BlockTotals {
  std::uint64_t compared = 0;  ///< whole packets and header items that matched the model's
  std::uint64_t mismatches = 0;
  std::uint64_t beats = 0;                      ///< transfers on all its interfaces
  std::uint64_t cycles = 0;                     ///< clock cycles evaluated; idle ones are skipped
  std::map<std::string, std::uint64_t> waived;  ///< differences let pass, by the waiver's name
  /// Transactions by interface that a binding leaves out: dropped inputs, outputs from the model.
  std::map<std::string, std::uint64_t> unmapped;

  void operator+=(const BlockTotals& other);
};

/// Make it after the wheel and before the NICs, and destroy it after them. A mismatch, a broken
/// handshake or a hang comes out of Wheel::run_until() as sim::CheckFailure.
class Cosim {
 public:
  /// Runs Verilator if no cached build fits. Throws InputError for a width that the RTL does not
  /// implement, RTL that does not build or load, or a waveform that cannot be written.
  Cosim(sim::Wheel& wheel, const CosimParams& params, const CosimOptions& options);
  ~Cosim();
  Cosim(const Cosim&) = delete;
  Cosim& operator=(const Cosim&) = delete;

  /// For every NIC. With no blocks chosen and no waveform it makes the plain models.
  BlockFactory& factory();

  /// Call it once the run is over, however it ended, while the NICs still exist. Completes the
  /// waveform; then, unless a failure was thrown already, throws CheckFailure if the model has
  /// committed a transfer that the RTL still owes, as it may have in a run that was cut short, or
  /// if nothing that a bound block put out was compared.
  void finish();

  /// By block name, for the chosen blocks. Needs the NICs to exist still.
  [[nodiscard]] std::map<std::string, BlockTotals> totals() const;

 private:
  class Factory;
  std::unique_ptr<Factory> factory_;
};

}  // namespace rnicsim::rtl
