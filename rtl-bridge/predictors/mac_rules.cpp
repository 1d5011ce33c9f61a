#include "rtl-bridge/predictors/mac_predictors.h"
#include "rtl-bridge/predictors/modules.h"

namespace rnicsim::rtl {
namespace mac {
namespace {

using enum Interface::Content;
using enum Interface::Direction;
using enum Interface::Kind;
using Fields = std::vector<std::pair<std::string, std::uint32_t>>;

Interface input(std::string name, Interface::Kind kind, const Fields& fields) {
  return {.name = std::move(name), .kind = kind, .layout = ItemLayout::of(fields)};
}

Interface frames(std::string name, Interface::Content content) {
  return {.name = std::move(name), .kind = kPackets, .content = content};
}

Interface output(Interface interface, bool judged = true) {
  interface.direction = kOutput;
  interface.judged = judged;
  return interface;
}

Interface registers() { return input("registers", kPulses, {{"address", 8}, {"data", 48}}); }
Interface link_down() { return input("link_down", kLevels, {{"down", 1}}); }
Interface paused() { return input("paused", kLevels, {{"priorities", 8}}); }

}  // namespace

Edge tx_edge(const Geometry& /*geometry*/) {
  return {{registers(), input("pause_request", kLevels, {{"priorities", 8}}),
           frames("in", kFrameWithIcrc), output(frames("out", kFrameWithFcs))}};
}

Edge rx_edge(const Geometry& /*geometry*/) {
  return {{registers(), link_down(), frames("in", kFrameWithFcs),
           output(frames("out", kFrameWithIcrc)),
           output(input("verdict", kPulses, {{"kind", 3}}), false), output(paused())}};
}

Edge arbiter_edge(const Geometry& /*geometry*/) {
  Fields levels;
  for (unsigned priority = protocol::kPriorities; priority-- > 0;) {
    levels.emplace_back("bytes" + std::to_string(priority), 32);
  }
  Edge edge{{registers(), link_down(), paused(), input("levels", kLevels, levels)}};
  for (unsigned priority = 0; priority < protocol::kPriorities; ++priority) {
    edge.interfaces.push_back(
        input("queue" + std::to_string(priority), kRecords, {{"loops", 1}, {"length", 16}}));
  }
  edge.interfaces.push_back(
      output(input("grant", kPulses, {{"pause", 1}, {"priority", 3}, {"lane", 5}})));
  edge.interfaces.push_back(output(frames("control", kFrameWithFcs)));
  return edge;
}

}  // namespace mac

std::vector<ModuleRules> mac_rules() {
  const Geometry on_words{{"Width", 512}, {"WordBytes", 32}};
  return {{"mac_tx", "mac", {{"Width", 512}}, mac::tx_edge, mac::make_tx_predictor},
          {"mac_rx", "mac", on_words, mac::rx_edge, mac::make_rx_predictor},
          {"mac_arbiter", "mac", on_words, mac::arbiter_edge, mac::make_arbiter_predictor}};
}

}  // namespace rnicsim::rtl
