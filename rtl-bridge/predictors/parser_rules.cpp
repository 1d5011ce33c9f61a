#include <algorithm>

#include "model/protocol/frame.h"
#include "rtl-bridge/predictors/header_layout.h"
#include "rtl-bridge/predictors/modules.h"
#include "rtl-bridge/predictors/packet_stages.h"

namespace rnicsim::rtl {
namespace {

Edge parser_edge(const Geometry& /*geometry*/) {
  using enum Interface::Direction;
  return {{packets("frames", kInput, Interface::Content::kFrameWithIcrc),
           packets("payload", kOutput, Interface::Content::kBytes),
           {.name = "headers",
            .direction = kOutput,
            .layout = layout_of<ParsedFrame>(),
            .qp_field = "bth.destination_qp"}}};
}

bool deliverable(const protocol::ParsedFrame& parsed) {
  return parsed.ok() && parsed.headers.payload_length <= protocol::kMaxPathMtu;
}

FrameStatus verdict(const protocol::ParsedFrame& parsed, const Transaction& frame) {
  if (!parsed.roce) return FrameStatus::kNotRoce;
  if (frame.bad) return FrameStatus::kBadIcrc;
  const bool sound = deliverable(parsed) || parsed.status == protocol::ParseStatus::UnknownOpcode;
  if (!sound || frame.bytes.size() < parsed.end_offset()) return FrameStatus::kMalformed;
  return parsed.ok() ? FrameStatus::kGood : FrameStatus::kUnknownOpcode;
}

struct ParserPredictor final : Predictor {
  void input(const Transaction& taken, Expected& expected) override {
    const protocol::ParsedFrame parsed = protocol::parse_headers(taken.bytes);
    ParsedFrame result{.status = verdict(parsed, taken)};
    if (result.status == FrameStatus::kGood) result.headers = parsed.headers;
    if (deliverable(parsed)) {
      const protocol::Bytes rest = protocol::Bytes(taken.bytes).subspan(parsed.payload_offset);
      const protocol::Bytes payload =
          rest.first(std::min<std::size_t>(rest.size(), parsed.headers.payload_length));
      result.has_payload = !payload.empty();
      if (result.has_payload) {
        expected.push_back(
            {.interface = parser_port::kPayload, .bytes = {payload.begin(), payload.end()}});
      }
    }
    expected.push_back({.interface = parser_port::kHeaders, .bytes = packed(result)});
  }
};

}  // namespace

std::vector<ModuleRules> parser_rules() {
  return {packet_stage<ParserPredictor>("parser", "parser", parser_edge)};
}

}  // namespace rnicsim::rtl
