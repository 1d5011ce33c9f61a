#include "model/icrc/icrc_check.h"
#include "model/icrc/icrc_insert.h"
#include "rtl-bridge/kits/stage_kit.h"

namespace rnicsim::rtl {
namespace {

template <class Model>
struct IcrcKit final : FrameStageKit {
  using FrameStageKit::FrameStageKit;

  std::unique_ptr<sim::Block> make_golden(const char* name, sim::Clock& clock,
                                          const NicParams& /*params*/,
                                          EdgeStreams& streams) const override {
    return std::make_unique<Model>(
        name, clock, typename Model::Ports{streams.packets("in"), streams.packets("out")});
  }
};

}  // namespace

BlockKit icrc_kit() {
  static const IcrcKit<IcrcInsert> insert("icrc_insert");
  static const IcrcKit<IcrcCheck> check("icrc_check");
  return {.name = "icrc", .description = "ICRC inserter and checker", .modules = {&insert, &check}};
}

}  // namespace rnicsim::rtl
