// What the rules of the builder, the parser and the ICRC blocks share.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "rtl-bridge/edge/predictor.h"

namespace rnicsim::rtl {

// The places of the interfaces in each edge.
namespace builder_port {
enum : std::uint32_t { kHeaders, kPayload, kFrames };
}
namespace icrc_port {
enum : std::uint32_t { kIn, kOut };
}
namespace parser_port {
enum : std::uint32_t { kFrames, kPayload, kHeaders };
}

inline Interface packets(std::string name, Interface::Direction direction,
                         Interface::Content content) {
  return {.name = std::move(name),
          .direction = direction,
          .kind = Interface::Kind::kPackets,
          .content = content,
          .qp_field = content == Interface::Content::kBytes ? "" : "bth.destination_qp"};
}

/// A module whose only parameter is its width, on which its predictor does not depend.
template <class StagePredictor>
ModuleRules packet_stage(std::string_view name, std::string_view block,
                         Edge (*edge)(const Geometry&)) {
  return {.name = name,
          .block = block,
          .geometry = {{"Width", 512}},
          .edge = edge,
          .predictor = [](const Geometry&) -> std::unique_ptr<Predictor> {
            return std::make_unique<StagePredictor>();
          }};
}

}  // namespace rnicsim::rtl
