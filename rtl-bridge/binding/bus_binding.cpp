#include "rtl-bridge/binding/bus_binding.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>

#include "rtl-bridge/binding/expression.h"
#include "rtl-bridge/binding/interface_keys.h"
#include "traces/text/units.h"

namespace rnicsim::rtl {
namespace {

using Order = BusBinding::Order;
using Type = BusBinding::Type;
using Use = BusBinding::Use;
using Readers = std::map<std::string, std::function<void(const Entry&)>>;

bool flag(const Entry& entry) { return choice_of(entry, {"false", "true"}) == 1; }

/// Only those that mean something for this type and use of a bus.
Readers readers_for(BusBinding& bus) {
  Readers readers{
      {"type", [](const Entry& /*entry*/) {}},
      {"registers", [](const Entry& /*entry*/) {}},
      {"prefix", [&bus](const Entry& entry) { bus.prefix = plain(entry.quoted()); }},
      {"clock", [&bus](const Entry& entry) { bus.clock = entry.quoted(); }},
  };
  if (bus.use != Use::kHostMemory) {
    readers["base"] = [&bus](const Entry& entry) {
      bus.base = entry.read(parse_number, entry.single());
    };
  }
  if (bus.type == Type::kAxi && (bus.use == Use::kHostMemory || bus.use == Use::kCacheMemory)) {
    readers["in_order"] = [&bus](const Entry& entry) { bus.in_order = flag(entry); };
  }
  if (bus.use == Use::kCacheMemory) {
    readers["line_bytes"] = [&bus](const Entry& entry) {
      bus.line_bytes = count_of(entry, 1, 4096);
    };
  }
  if (bus.use == Use::kDoorbells) {
    readers["address"] = [&bus](const Entry& entry) { bus.address = assignment_of(entry, 2); };
    readers["value"] = [&bus](const Entry& entry) { bus.value = assignment_of(entry, 2); };
    readers["value_bytes"] = [&bus](const Entry& entry) {
      bus.value_bytes = count_of(entry, 1, 64);
    };
  }
  if (bus.type == Type::kTlp) {
    readers["header_order"] = [&bus](const Entry& entry) {
      bus.header_order = static_cast<Order>(1 + choice_of(entry, {"bytes", "dwords", "msb-first"}));
    };
    readers["payload_order"] = [&bus](const Entry& entry) {
      bus.payload_order = static_cast<Order>(1 + choice_of(entry, {"bytes", "dwords"}));
    };
  }
  return readers;
}

void choose_type_and_use(BusBinding& bus, const Table& table, std::string_view module) {
  const Entry* type = table.find(bus.section.key + ".type");
  if (type == nullptr) bus.section.refuse("needs type: axi4, axi4-lite or tlp");
  bus.type = static_cast<Type>(choice_of(*type, {"axi4", "axi4-lite", "tlp"}));
  const Entry* registers = table.find(bus.section.key + ".registers");
  if (registers == nullptr || !flag(*registers)) {
    bus.use = bus_use_of(module);
    if (bus.use == Use::kRegisters) {
      bus.section.refuse(fmt::format(
          "no interface of {} can be a bus; one for the set-up needs registers = true", module));
    }
  }
  if (bus.type == Type::kTlp && (bus.use == Use::kRegisters || bus.use == Use::kCacheMemory)) {
    type->refuse("only a DMA engine or a doorbell unit can have a TLP stream");
  }
}

BusBinding read_bus(const std::string& name, const Table& table, std::string_view module) {
  BusBinding bus{.name = name,
                 .section = {"bus." + name, "", Entry::Kind::kText, table.place},
                 .prefix = name + "_"};
  choose_type_and_use(bus, table, module);
  const Readers readers = readers_for(bus);
  for (const Entry& entry : table.entries) {
    const std::string key = entry.key.substr(bus.section.key.size() + 1);
    if (const auto reader = readers.find(key); reader != readers.end()) {
      reader->second(entry);
    } else if (key.starts_with("ports.")) {
      bus.ports.push_back(assignment_of(entry, 3));
    } else {
      std::vector<std::string> known{bus.section.key + ".ports.SIGNAL"};
      for (const auto& [other, unused] : readers) known.push_back(bus.section.key + "." + other);
      entry.refuse_key(known);
    }
  }
  if (bus.use == Use::kCacheMemory && bus.line_bytes == 0) {
    bus.section.refuse("needs line_bytes, the distance between two lines in memory");
  }
  if (bus.address.text.empty() != bus.value.text.empty()) {
    bus.section.refuse("address and value go together");
  }
  return bus;
}

}  // namespace

Use bus_use_of(std::string_view module) {
  if (module == "dma") return Use::kHostMemory;
  if (module == "qp_cache") return Use::kCacheMemory;
  return module == "doorbell" ? Use::kDoorbells : Use::kRegisters;
}

std::vector<std::string> interfaces_on(Use use) {
  if (use == Use::kHostMemory) return {"tx_header", "tx_payload", "rx_header", "rx_payload"};
  if (use == Use::kCacheMemory) return {"memory", "fill", "written"};
  if (use == Use::kDoorbells) return {"write"};
  return {};
}

std::vector<BusBinding> read_buses(const std::vector<Entry>& entries, std::string_view module) {
  constexpr std::string_view kHead = "bus.";
  std::map<std::string, Table> tables;
  for (const Entry& entry : entries) {
    if (!entry.key.starts_with(kHead)) continue;
    const std::size_t dot = entry.key.find('.', kHead.size());
    if (dot == std::string::npos) entry.refuse("a bus needs a name, as in [bus.m_axi]");
    Table& table = tables[entry.key.substr(kHead.size(), dot - kHead.size())];
    if (table.place.empty()) table.place = entry.place;
    table.entries.push_back(entry);
  }
  std::vector<BusBinding> buses;
  buses.reserve(tables.size());
  for (const auto& [name, table] : tables) buses.push_back(read_bus(name, table, module));
  return buses;
}

}  // namespace rnicsim::rtl
