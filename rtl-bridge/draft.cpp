// A first binding for some RTL.
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "rtl-bridge/binding/binding.h"
#include "rtl-bridge/binding/draft_buses.h"
#include "rtl-bridge/binding/source_list.h"
#include "rtl-bridge/design.h"
#include "rtl-bridge/predictors/modules.h"
#include "rtl-bridge/verilate/verilate.h"

namespace rnicsim::rtl {
namespace {

namespace fs = std::filesystem;

std::pair<std::string, std::string> name_and_value(const std::string& parameter) {
  const std::size_t sign = parameter.find('=');
  if (sign == std::string::npos)
    throw sim::InputError("parameter '" + parameter + "' is not NAME=VALUE");
  return {parameter.substr(0, sign), parameter.substr(sign + 1)};
}

SourceList sources_of(const DraftRequest& request) {
  SourceList sources;
  for (const std::string& source : request.sources) sources.add_source(".", source);
  for (const std::string& folder : request.include_dirs) sources.add_include(".", folder);
  for (const std::string& define : request.defines) sources.add_flags(".", {"-D" + define});
  for (const std::string& parameter : request.parameters) {
    const auto [name, value] = name_and_value(parameter);
    sources.add_flags(".", {parameter_flag(name, value)});
  }
  if (sources.files().empty()) throw sim::InputError("a draft needs the RTL's source files");
  return sources;
}

std::string find_top(const SourceList& sources) {
  std::vector<SourceFile> files;
  for (const std::string& path : sources.files()) files.push_back({path, read_text(path)});
  const std::vector<std::string> tops = top_modules(files);
  if (tops.size() == 1) return tops.front();
  throw sim::InputError(tops.empty() ? "the sources have no top module"
                                     : "name the top module, one of " + listed(tops));
}

/// What the top module's name says for a golden module.
int kinship(const std::string& top, const ModuleRules& rules) {
  const std::string name = sim::lower_case(top);
  const auto has = [&name](std::string_view word) { return name.find(word) != std::string::npos; };
  const bool receives = has("rx") || has("check") || has("pars") || has("recv");
  if (has(rules.name)) return 100;
  if (rules.block == "icrc") return has("crc") && receives == (rules.name == "icrc_check") ? 50 : 0;
  if (rules.block == "mac" && (has("pause") || has("pfc") || has("fcs") || has("mac"))) {
    return rules.name == (receives ? "mac_rx" : "mac_tx") ? 40 : 20;
  }
  if (rules.name == (receives ? "parser" : "builder") && !has("crc") &&
      (has("roce") || has("rdma") || has("bth"))) {
    return 30;
  }
  return has(rules.block) ? 20 : 0;
}

std::vector<std::string> seen_from(const std::string& folder, std::vector<std::string> paths) {
  for (std::string& path : paths) {
    if (path.starts_with('$')) continue;
    path = fs::absolute(path).lexically_normal().lexically_proximate(
        fs::absolute(folder.empty() ? "." : folder).lexically_normal());
  }
  return paths;
}

/// A builder that has no port for one of these bits sends 0.
std::string missing_bits(const ModuleRules& rules, const std::string& tables) {
  if (rules.name != "builder" || tables.find("[headers.fields]") == std::string::npos) return {};
  std::string text;
  for (const char* field : {"bth.solicited", "bth.transport_version", "bth.fecn", "bth.becn",
                            "bth.reserved6", "bth.reserved7"}) {
    if (tables.find(field) == std::string::npos) text += fmt::format("\"{}\" = 0\n", field);
  }
  return text;
}

/// A block without pause ports is taken to handle the FCS alone.
std::string mac_limits(const std::string& tables) {
  const bool pauses = tables.find("\n[pause") != std::string::npos;
  return fmt::format(R"(
# What the block accepts. Remove a line to test it harder.
[limits]
pause = ["{}"]  # pfc, global or none
min_length = 60  # remove it if the block pads short frames, or drops runts
)",
                     pauses ? "pfc" : "none");
}

std::string limits_for(const ModuleRules& rules, const std::string& tables) {
  if (rules.name == "mac_tx" || rules.name == "mac_rx") return mac_limits(tables);
  if (rules.block != "builder" && rules.block != "icrc" && rules.block != "parser") return {};
  return R"(
# What the block accepts. Remove a line to test it harder.
[limits]
frames = ["good"]
roce = ["v2-ipv4"]
vlan = false
# length_multiple = 4
# min_length = 4
# "bth.opcode" = ["0x06..0x0b"]
)";
}

}  // namespace

std::string draft_binding(const DraftRequest& request) {
  const SourceList sources = sources_of(request);
  const std::string top = request.top.empty() ? find_top(sources) : request.top;
  const std::string wanted = request.module.empty() ? "" : golden_module(request.module);
  std::vector<NamedPort> ports;
  for (const PortInfo& port : ports_of({top, {"the given sources"}, sources.arguments()})) {
    ports.push_back({as_written(port.name), port.bits, port.output});
  }

  const ModuleRules* best = &all_modules().front();
  PortDraft draft{.fit = INT32_MIN};
  for (const ModuleRules& rules : all_modules()) {
    if (!wanted.empty() && rules.name != wanted) continue;
    PortDraft candidate = draft_with_buses(ports, rules);
    candidate.fit += kinship(top, rules);
    if (candidate.fit <= draft.fit) continue;
    draft = std::move(candidate);
    best = &rules;
  }

  std::string text = fmt::format(
      "# Drafted from the names of the ports: check every line against docs/bindings.md.\n"
      "format = 1\nblock = \"{}\"{}\ntop = {}\nsources = {}\n",
      best->name, wanted.empty() ? "  # a guess; --module drafts for another" : "", as_toml(top),
      as_toml(seen_from(request.folder, request.sources)));
  if (!request.include_dirs.empty()) {
    text += "include = " + as_toml(seen_from(request.folder, request.include_dirs)) + "\n";
  }
  if (!request.defines.empty()) text += "defines = " + as_toml(request.defines) + "\n";
  text += draft.keys + "compare = \"in-order\"  # or exact, latency LEAST..MOST, per-qp\n";
  if (!request.parameters.empty()) text += "\n[parameters]\n";
  for (const std::string& parameter : request.parameters) {
    const auto [name, value] = name_and_value(parameter);
    text += fmt::format("{} = {}\n", name, as_toml(value));
  }
  return text + limits_for(*best, draft.tables) + missing_bits(*best, draft.tables) + draft.tables;
}

}  // namespace rnicsim::rtl
