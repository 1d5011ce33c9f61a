#include "rtl-bridge/predictors/dma_edge.h"
#include "rtl-bridge/predictors/modules.h"

namespace rnicsim::rtl {
namespace {

Edge dma_edge(const Geometry& /*geometry*/) {
  using flat::layout;
  using enum Interface::Kind;
  const auto input = [](const char* name, Interface::Kind kind, const ItemLayout& fields = {}) {
    return Interface{.name = name, .kind = kind, .layout = fields};
  };
  const auto output = [](const char* name, Interface::Kind kind, const ItemLayout& fields = {}) {
    return Interface{.name = name,
                     .direction = Interface::Direction::kOutput,
                     .kind = kind,
                     .layout = fields,
                     .judged = true};
  };
  return {{
      input("settings", kLevels, layout<dma::Settings>()),
      input("request", kRecords, layout<dma::Request>()),
      input("write_data", kPackets),
      input("rx_header", kRecords, layout<dma::RxHeader>()),
      input("rx_payload", kPackets),
      input("returned", kPulses, layout<dma::Returned>()),
      output("fetch", kPulses, layout<dma::Piece>()),
      output("place", kPulses, layout<dma::Piece>()),
      output("slot", kPulses, layout<dma::Slot>()),
      output("tx_header", kRecords, layout<dma::TxHeader>()),
      output("tx_payload", kPackets),
      output("read_data", kPackets),
      output("write_status", kPulses, layout<dma::Status>()),
      output("read_status", kPulses, layout<dma::Status>()),
  }};
}

}  // namespace

std::vector<ModuleRules> dma_rules() {
  return {{.name = "dma",
           .block = "dma",
           .geometry = {{"Width", 512},
                        {"Channels", dma::kChannels},
                        {"Depth", 64},
                        {"Tags", 256},
                        {"Latency", 3}},
           .edge = dma_edge,
           .predictor = dma::make_predictor}};
}

}  // namespace rnicsim::rtl
