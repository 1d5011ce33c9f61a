#include "rtl-bridge/binding/draft_buses.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "rtl-bridge/binding/bus_binding.h"
#include "rtl-bridge/binding/bus_signals.h"

namespace rnicsim::rtl {
namespace {

using Type = BusBinding::Type;
using Use = BusBinding::Use;

constexpr const char* kDmaLimits = R"(
# What the block accepts: see docs/blocks/dma.md.
[limits]
"request.kind" = "0..1"
"request.channel" = 1
"request.function" = 0
min_length = 1
fetch = false
vary_settings = false
)";

struct Found {
  Type type = Type::kAxi;
  bool master = false;
};

/// By prefix.
std::map<std::string, Found> find_buses(const std::vector<NamedPort>& ports) {
  const auto has = [&ports](const std::string& name) {
    return std::ranges::any_of(ports,
                               [&](const NamedPort& port) { return bare_name(port.name) == name; });
  };
  std::map<std::string, Found> buses;
  for (const NamedPort& port : ports) {
    const std::string name = bare_name(port.name);
    if (name.ends_with("awvalid") || name.ends_with("arvalid")) {
      const std::string prefix = name.substr(0, name.size() - 7);
      const bool bursts = has(prefix + "awlen") || has(prefix + "arlen");
      buses[prefix] = {bursts ? Type::kAxi : Type::kAxiLite, port.output};
    } else if (name.ends_with("valid") && name.find("tlp") != std::string::npos) {
      buses[name.substr(0, name.size() - (name.ends_with("_tvalid") ? 6 : 5))] = {Type::kTlp,
                                                                                  port.output};
    }
  }
  return buses;
}

bool fits(const Found& bus, Use use) {
  if (bus.type == Type::kTlp) {
    return use == Use::kHostMemory || (use == Use::kDoorbells && !bus.master);
  }
  return bus.master ? use == Use::kHostMemory || use == Use::kCacheMemory : use == Use::kDoorbells;
}

std::string table_of(const std::string& prefix, const Found& bus, Use use) {
  const bool named = prefix.size() > 1 && prefix.ends_with('_');
  const char* axi = bus.type == Type::kAxi ? "axi4" : "axi4-lite";
  const char* type = bus.type == Type::kTlp ? "tlp" : axi;
  std::string text = fmt::format("\n[bus.{}]\ntype = \"{}\"\n",
                                 named ? prefix.substr(0, prefix.size() - 1) : prefix + type, type);
  if (!named) text += "prefix = " + as_toml(prefix) + "\n";
  if (use == Use::kRegisters) text += "registers = true  # for write in [[setup]]\n";
  if (use == Use::kCacheMemory) text += "line_bytes = 64  # a guess\n";
  return text;
}

}  // namespace

PortDraft draft_with_buses(std::vector<NamedPort> ports, const ModuleRules& rules) {
  const Use use = bus_use_of(rules.name);
  std::string tables;
  bool serves = false;
  for (const auto& found : find_buses(ports)) {
    const Found& bus = found.second;
    if (!fits(bus, use) && (bus.master || bus.type == Type::kTlp)) continue;
    serves = serves || fits(bus, use);
    tables += table_of(found.first, bus, fits(bus, use) ? use : Use::kRegisters);
    for (const BusSignal& signal : signals_of(bus.type)) {
      std::erase_if(ports,
                    [&](const NamedPort& port) { return signal.names(port.name, found.first); });
    }
  }
  Edge edge = rules.edge(rules.geometry);
  for (const std::string& name : interfaces_on(serves ? use : Use::kRegisters)) {
    std::erase_if(edge.interfaces, [&name](const Interface& each) { return each.name == name; });
  }
  // Settings and credits are the reference's own, and would only claim the ports of others.
  std::erase_if(edge.interfaces, [serves](const Interface& each) {
    return serves && each.direction == Interface::Direction::kInput &&
           (each.kind == Interface::Kind::kLevels || each.kind == Interface::Kind::kPulses);
  });
  PortDraft draft = draft_ports(ports, edge);
  draft.tables = (serves && use == Use::kHostMemory ? kDmaLimits : "") + tables + draft.tables;
  if (serves) draft.fit += 30;
  return draft;
}

}  // namespace rnicsim::rtl
