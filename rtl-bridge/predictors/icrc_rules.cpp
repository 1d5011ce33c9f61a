#include "rtl-bridge/predictors/modules.h"
#include "rtl-bridge/predictors/packet_stages.h"
#include "rtl-bridge/predictors/with_icrc.h"

namespace rnicsim::rtl {
namespace {

using enum Interface::Content;
using enum Interface::Direction;

Edge insert_edge(const Geometry& /*geometry*/) {
  return {{packets("in", kInput, kFrame), packets("out", kOutput, kFrameWithIcrc)}};
}

Edge check_edge(const Geometry& /*geometry*/) {
  return {{packets("in", kInput, kFrameWithIcrc), packets("out", kOutput, kFrameWithIcrc)}};
}

struct InsertPredictor final : Predictor {
  void input(const Transaction& taken, Expected& expected) override {
    expected.push_back(
        {.interface = icrc_port::kOut, .bytes = with_icrc(taken.bytes), .bad = taken.bad});
  }
};

struct CheckPredictor final : Predictor {
  void input(const Transaction& taken, Expected& expected) override {
    const bool wrong = protocol::is_roce(taken.bytes) && !protocol::icrc_matches(taken.bytes);
    expected.push_back(
        {.interface = icrc_port::kOut, .bytes = taken.bytes, .bad = taken.bad || wrong});
  }
};

}  // namespace

std::vector<ModuleRules> icrc_rules() {
  return {packet_stage<InsertPredictor>("icrc_insert", "icrc", insert_edge),
          packet_stage<CheckPredictor>("icrc_check", "icrc", check_edge)};
}

}  // namespace rnicsim::rtl
