#include "rtl-bridge/binding/binding.h"

#include <fmt/core.h>

#include <algorithm>

#include "rtl-bridge/predictors/modules.h"
#include "traces/text/units.h"

namespace rnicsim::rtl {
namespace {

PortRef port(std::string name) { return {.text = std::move(name)}; }

InterfaceBinding reference_ports(const Interface& interface, std::uint32_t width) {
  using Kind = Interface::Kind;
  const bool input = interface.direction == Interface::Direction::kInput;
  const std::string stem = interface.name + (interface.kind == Kind::kPackets ? "_t" : "_");
  const auto along = [&](const char* name) { return port(stem + name + (input ? "_i" : "_o")); };

  InterfaceBinding ports{.role = InterfaceBinding::Role::kMapped};
  ports.data = along("data");
  if (interface.kind != Kind::kLevels) ports.channels[0].valid = along("valid");
  if (interface.kind == Kind::kPackets || interface.kind == Kind::kRecords) {
    ports.channels[0].ready = port(stem + (input ? "ready_o" : "ready_i"));
  }
  if (interface.kind == Kind::kPackets) {
    ports.data_bits = width;
    ports.keep = along("keep");
    ports.last = along("last");
    ports.bad = along("user");
  }
  return ports;
}

}  // namespace

Binding reference_binding(std::string top, const Edge& edge, const Geometry& geometry) {
  Binding binding{.top = std::move(top),
                  .clocks = {{port("clk_i")}},
                  .resets = {{port("rst_ni")}},
                  .reset_cycles = 1,
                  .idle = port("idle_o"),
                  .hang_cycles = kReferenceHangCycles};
  const auto width = geometry.find("Width");
  const auto bits = static_cast<std::uint32_t>(width == geometry.end() ? 0 : width->second);
  if (bits != 0) binding.limits.beat_bytes = bits / 8;
  for (const Interface& interface : edge.interfaces) {
    binding.interfaces.push_back(reference_ports(interface, bits));
  }
  return binding;
}

std::string golden_module(std::string_view name) {
  std::string wanted = plain(name);
  std::vector<std::string> all;
  std::vector<std::string> of_block;
  for (const ModuleRules& rules : all_modules()) {
    if (rules.name == wanted) return wanted;
    all.emplace_back(rules.name);
    if (rules.block == wanted) of_block.emplace_back(rules.name);
  }
  if (of_block.size() == 1) return of_block.front();
  if (!of_block.empty()) {
    throw sim::InputError(
        fmt::format("block {} has several modules; choose from {}", wanted, listed(of_block)));
  }
  throw sim::InputError(fmt::format("unknown module '{}'; did you mean '{}'? Choose from {}", name,
                                    sim::nearest(wanted, all), listed(all)));
}

Comparison parse_comparison(std::string_view text) {
  using Mode = Comparison::Mode;
  std::string word = plain(text);
  std::ranges::replace(word, '_', '-');
  if (word == "exact") return {Mode::kExact};
  if (word == "in-order" || word == "in order") return {Mode::kInOrder};
  if (word == "per-qp" || word == "per qp") return {Mode::kPerQp};
  constexpr std::string_view kLatency = "latency";
  if (!word.starts_with(kLatency) || word == kLatency ||
      std::isdigit(static_cast<unsigned char>(word[kLatency.size()])) != 0) {
    throw sim::InputError(fmt::format(
        "unknown comparison '{}'; choose from exact, latency MOST, latency LEAST..MOST, in-order "
        "and per-qp",
        text));
  }
  const std::string window = word.substr(kLatency.size() + 1);
  const std::size_t dots = window.find("..");
  const sim::Cycle least =
      dots == std::string::npos ? 0 : parse_count(window.substr(0, dots), {0, UINT32_MAX});
  const sim::Cycle most =
      parse_count(dots == std::string::npos ? window : window.substr(dots + 2), {0, UINT32_MAX});
  if (most < least) throw sim::InputError("the latency window ends before it starts");
  return {Mode::kLatency, least, most};
}

std::string to_string(const Comparison& comparison) {
  if (comparison.mode == Comparison::Mode::kLatency) {
    return fmt::format("latency {}..{}", comparison.least, comparison.most);
  }
  if (comparison.exact()) return "exact";
  return comparison.mode == Comparison::Mode::kInOrder ? "in-order" : "per-qp";
}

std::string listed(const std::vector<std::string>& words) {
  std::string text;
  for (const std::string& word : words) text += (text.empty() ? "" : ", ") + word;
  return text;
}

}  // namespace rnicsim::rtl
