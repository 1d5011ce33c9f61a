#include "rtl-bridge/kits/stage_kit.h"

#include <fmt/core.h>

#include "model/nic/nic_params.h"
#include "model/sim/error.h"
#include "rtl-bridge/kits/frame_coverage.h"
#include "rtl-bridge/kits/random_frames.h"
#include "rtl-bridge/predictors/modules.h"
#include "rtl-bridge/predictors/with_icrc.h"

namespace rnicsim::rtl {
namespace {

constexpr std::uint32_t kWidestRtl = 512;

class FrameGenerator final : public Generator {
 public:
  FrameGenerator(const Limits& limits, bool has_icrc) : frames_(limits), has_icrc_(has_icrc) {
    FrameLimits::check_keys(limits);
  }

  Action next(sim::Random& random) override {
    const bool marked = frames_.limits().allows(FrameKind::kMarked) && one_in(random, 12);
    return action_of(frames_.frame(random), marked);
  }

  [[nodiscard]] std::vector<Action> simpler(const Action& action) const override {
    if (action.inputs.size() != 1) return {};
    const Transaction& input = action.inputs.front();
    std::vector<Action> forms;
    if (input.bad) forms.push_back({.inputs = {{.bytes = input.bytes}}});
    const Octets whole = has_icrc_ ? input.bytes : with_icrc(input.bytes);
    for (Octets& frame : frames_.simpler(whole)) {
      forms.push_back(action_of(std::move(frame), input.bad));
    }
    return forms;
  }

 private:
  [[nodiscard]] Action action_of(Octets frame, bool marked) const {
    if (!has_icrc_) frame = without_icrc(std::move(frame));
    Action action;
    action.inputs.push_back({.bytes = std::move(frame), .bad = marked});
    return action;
  }

  RandomFrames frames_;
  bool has_icrc_;
};

}  // namespace

const ModuleRules& StageKit::rules() const { return *find_module(module_); }

Geometry StageKit::geometry(const NicParams& params) const {
  if (params.width_bits > kWidestRtl) {
    throw sim::InputError(fmt::format(
        "the RTL is 64, 128, 256 or 512 bits wide, but nic.width_bits (from the profile, or --set) "
        "is {}",
        params.width_bits));
  }
  return {{"Width", params.width_bits}};
}

double StageKit::clock_mhz(const NicParams& params) const { return params.core_mhz; }

bool FrameStageKit::takes_icrc() const {
  return rules().edge(rules().geometry).interfaces.front().content != Interface::Content::kFrame;
}

std::unique_ptr<Generator> FrameStageKit::make_generator(const NicParams& /*params*/,
                                                         const Limits& limits) const {
  return std::make_unique<FrameGenerator>(limits, takes_icrc());
}

std::unique_ptr<CoverageModel> FrameStageKit::make_coverage(const NicParams& /*params*/,
                                                            const Limits& limits,
                                                            Coverage& coverage) const {
  return std::make_unique<FrameCoverage>(limits, takes_icrc(), coverage);
}

}  // namespace rnicsim::rtl
