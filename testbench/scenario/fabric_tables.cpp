#include "testbench/scenario/fabric_tables.h"

#include <fmt/core.h>

#include <algorithm>

#include "testbench/scenario/table_reader.h"
#include "testbench/system/system.h"
#include "traces/text/units.h"

namespace rnicsim::testbench {
namespace {

using sim::InputError;

const Entry& required(const Table& table, const char* key, const char* example) {
  if (const Entry* entry = table.find(key)) return *entry;
  throw InputError(
      fmt::format("{0}: the table needs `{1}`, as in {1} = {2}", table.place, key, example));
}

std::vector<std::string> read_names(const Entry& entry) {
  std::vector<std::string> names = entry.values();
  if (names.empty()) entry.refuse("the list is empty");
  std::ranges::transform(names, names.begin(), plain);
  return names;
}

/// The entries of `table` other than `subject`, as settings of a Target without their `prefix`.
template <class Target>
std::vector<Assignment> read_settings(const Table& table, const Entry& subject,
                                      const std::string& prefix) {
  Target target;
  sim::ParamSet params;
  target.declare(params);
  std::vector<std::string> keys{subject.key};
  for (const sim::Param& param : params.all()) keys.push_back(param.key.substr(prefix.size()));
  std::vector<Assignment> settings;
  for (const Entry& entry : table.entries) {
    if (&entry == &subject) continue;
    if (std::ranges::find(keys, entry.key) == keys.end()) entry.refuse_key(keys);
    const std::string key = prefix + entry.key;
    const std::string& text = entry.single();
    try {
      set_parameter(params, key, text);
    } catch (const InputError& error) {
      throw InputError(entry.place + ": " + error.what());
    }
    settings.push_back({key, params.find(key).text()});
  }
  return settings;
}

LinkSpec read_link(const Table& table) {
  const Entry& between = required(table, "between", R"(["host0", "leaf0"])");
  const std::vector<std::string> ends = read_ends(between);
  return {ends[0], ends[1], read_settings<Cable>(table, between, "link."), between.place};
}

std::vector<std::uint32_t> sorted(std::vector<std::uint32_t> hosts) {
  std::ranges::sort(hosts);
  return hosts;
}

RouteSpec read_route(const Table& table) {
  static const Keys<RouteSpec> keys{
      {"at", [](RouteSpec& route, const Entry& entry) { route.at = plain(entry.quoted()); }},
      {"to", [](RouteSpec& route, const Entry& entry) { route.to = sorted(read_hosts(entry)); }},
      {"via", [](RouteSpec& route, const Entry& entry) { route.via = read_names(entry); }},
  };
  RouteSpec route = keys.assemble(table);
  required(table, "at", R"("leaf0")");
  required(table, "to", "[2, 3]");
  required(table, "via", R"("spine1")");
  route.place = table.place;
  return route;
}

HostSpec read_host(const Table& table) {
  const Entry& numbers = required(table, "numbers", R"("0-3")");
  return {sorted(read_hosts(numbers)), read_settings<HostSettings>(table, numbers, ""),
          table.place};
}

}  // namespace

std::vector<std::string> read_ends(const Entry& entry) {
  std::vector<std::string> ends = read_names(entry);
  if (ends.size() != 2) entry.refuse(R"(must name two ends, as in ["leaf0", "spine1"])");
  return ends;
}

std::vector<std::uint32_t> read_hosts(const Entry& entry) {
  std::vector<std::uint32_t> hosts;
  for (const std::string& item : read_names(entry)) {
    const std::size_t dash = item.find('-', 1);
    const std::uint32_t first = entry.read(to_host, item.substr(0, dash));
    const std::uint32_t last =
        dash == std::string::npos ? first : entry.read(to_host, item.substr(dash + 1));
    if (last < first) entry.refuse(fmt::format("the range '{}' runs backwards", item));
    for (std::uint32_t host = first; host <= last; ++host) hosts.push_back(host);
    if (hosts.size() > FabricParams::kMostHosts) break;
  }
  const std::vector<std::uint32_t> in_order = sorted(hosts);
  if (const auto twice = std::ranges::adjacent_find(in_order); twice != in_order.end()) {
    entry.refuse(fmt::format("host {} is given twice", *twice));
  }
  return hosts;
}

void read_fabric(const Document& document, Settings& settings) {
  for (const Table& table : document.lists.at("link")) {
    settings.fabric.links.push_back(read_link(table));
  }
  for (const Table& table : document.lists.at("route")) {
    settings.fabric.routes.push_back(read_route(table));
  }
  for (const Table& table : document.lists.at("hosts")) settings.hosts.push_back(read_host(table));
}

void check_ends(const Table& table, const FlowSpec& flow, const Settings& settings,
                const Topology* topology) {
  const std::uint32_t hosts = topology != nullptr ? topology->hosts() : System::kHosts;
  for (const auto& [key, host] : {std::pair("client", flow.client), {"server", flow.server}}) {
    if (host < hosts) continue;
    const Entry* entry = table.find(key);
    throw InputError(fmt::format("{}: {}: host{} is unreachable: the hosts are 0 to {}",
                                 entry != nullptr ? entry->place : table.place, key, host,
                                 hosts - 1));
  }
  try {
    FlowSpec way = flow;
    for (const FlowEnd& end : flow.ends()) {
      way.server = end.host;
      check_path(way, settings, topology);
    }
  } catch (const InputError& error) {
    throw InputError(table.place + ": " + error.what());
  }
}

}  // namespace rnicsim::testbench
