// What the kits of the builder, the parser and the ICRC blocks share.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "rtl-bridge/kits/kit.h"

namespace rnicsim::rtl {

/// A module on the core clock whose only parameter is the datapath's width.
class StageKit : public ModuleKit {
 public:
  explicit StageKit(std::string_view module) : module_(module) {}

  [[nodiscard]] const ModuleRules& rules() const override;
  [[nodiscard]] Geometry geometry(const NicParams& params) const override;
  [[nodiscard]] double clock_mhz(const NicParams& params) const override;

 private:
  std::string_view module_;
};

/// One whose only input, interface 0, takes frames.
class FrameStageKit : public StageKit {
 public:
  using StageKit::StageKit;

  [[nodiscard]] std::unique_ptr<Generator> make_generator(const NicParams& params,
                                                          const Limits& limits) const override;
  std::unique_ptr<CoverageModel> make_coverage(const NicParams& params, const Limits& limits,
                                               Coverage& coverage) const override;

 private:
  [[nodiscard]] bool takes_icrc() const;
};

/// A model whose records are structs, and the twin of its stream of packed ones. The twins are
/// written and read in the same cycles. The model is made last, beside this block, so that its
/// counters have the names that they have in a plain NIC.
template <class T>
class TypedStage final : public sim::Block {
 public:
  TypedStage(const sc_core::sc_module_name& name, sim::Clock& clock, RecordStream& packed)
      : Block(name, clock), items(*this, packed.name(), packed.config()) {}

  sim::ItemStream<T> items;
  std::unique_ptr<sim::Block> model;
};

}  // namespace rnicsim::rtl
