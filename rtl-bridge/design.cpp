#include "rtl-bridge/design.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/nic/nic_params.h"
#include "rtl-bridge/binding/port_names.h"
#include "rtl-bridge/dut_state.h"
#include "traces/text/document.h"

namespace rnicsim::rtl {
namespace {

using Built = Design::Built;
using Role = InterfaceBinding::Role;

bool is_packet_stage(const ModuleKit& module) {
  return std::ranges::any_of(all_kits(), [&module](const BlockKit& kit) {
    return kit.splice == nullptr && std::ranges::count(kit.modules, &module) != 0;
  });
}

void check_judged(const Built& built) {
  for (std::uint32_t index = 0; index < built.edge.interfaces.size(); ++index) {
    const Interface& interface = built.edge.interfaces[index];
    const InterfaceBinding& ports = built.binding.interfaces[index];
    if (interface.judged && ports.role == Role::kMapped && !ports.can_be_judged(interface) &&
        !built.open_loop) {
      ports.section.refuse(
          "many outputs are right here, so each is judged whole: it needs all its data, and takes "
          "no starts_at, icrc, absent_if or waive");
    }
  }
}

void note_interfaces(Built& built, const Instance& instance) {
  for (std::uint32_t index = 0; index < built.edge.interfaces.size(); ++index) {
    const Interface& interface = built.edge.interfaces[index];
    const bool input = interface.direction == Interface::Direction::kInput;
    const Wiring* wiring = instance.wiring(index);
    const bool judged = interface.judged && !built.from_model(index);
    if (wiring == nullptr) {
      const bool dropped = input && built.binding.interfaces[index].role == Role::kLeftOut;
      built.notes.push_back(fmt::format("interface {} is not bound: {}", interface.name,
                                        dropped  ? "what is sent to it is dropped"
                                        : judged ? "nothing comes out of it"
                                                 : "the model does its work"));
    } else if (const auto fields = wiring->view.unmapped_fields(); !fields.empty()) {
      built.notes.push_back(fmt::format("on {}, {}: {}", interface.name,
                                        input    ? "the RTL is not given"
                                        : judged ? "these are taken as 0"
                                                 : "these are not compared",
                                        listed(fields)));
    }
  }
}

void note_ports(Built& built, const PinBank& bank) {
  for (const SignalKind direction : {SignalKind::kInput, SignalKind::kOutput}) {
    std::vector<std::string> names;
    for (const PinBank::Port& port : bank.ports()) {
      if (!port.used && port.kind == direction) names.push_back(port.name);
    }
    if (names.empty()) continue;
    built.notes.push_back((direction == SignalKind::kInput
                               ? "inputs held at 0, as nothing drives them: "
                               : "outputs that nothing reads: ") +
                          listed(names));
  }
}

/// A block that is held in reset only seems to hang.
void note_resets(Built& built) {
  for (const ResetBinding& reset : built.binding.resets) {
    const NamedPort port{reset.port.text, 1};
    if (!looks_like_reset(port) || port.name.starts_with('!') ||
        looks_active_low(port) != reset.active_high) {
      continue;
    }
    built.notes.push_back(
        fmt::format("reset {} is bound as active {}, against what its name suggests", port.name,
                    reset.active_high ? "high" : "low"));
  }
}

/// Why no stimulus can keep to `limits`; empty if one can.
std::string objection_to(const Limits& limits, const Built& built, const NicParams& params) {
  try {
    (void)built.kit.make_generator(params, limits);
    return "";
  } catch (const sim::InputError& error) {
    return error.what();
  }
}

/// Takes the file's limits one by one, since some are wrong only together with earlier ones.
std::string place_of(const std::string& objection, const Built& built, const NicParams& params) {
  constexpr std::string_view kTable = "limits.";
  const std::string& path = built.binding.path;
  const Limits& all = built.binding.limits;
  Limits so_far{.beat_bytes = all.beat_bytes};
  if (objection_to(so_far, built, params) == objection) return path;
  const Document document = parse_document(read_text_file(path), path, {"setup"});
  for (const Entry& entry : document.top.entries) {
    if (!entry.key.starts_with(kTable)) continue;
    const std::string key = entry.key.substr(kTable.size());
    if (key == "length_multiple") so_far.length_multiple = all.length_multiple;
    if (key == "min_length") so_far.min_length = all.min_length;
    if (key == "max_length") so_far.max_length = all.max_length;
    if (all.allowed.contains(key)) so_far.allowed[key] = all.allowed.at(key);
    if (objection_to(so_far, built, params) == objection) return entry.place;
  }
  return path;
}

void check_limits(const Built& built, const NicParams& params) {
  const Limits& limits = built.binding.limits;
  if (limits.allowed.empty() && limits.min_length == 0 && limits.max_length == UINT32_MAX) return;
  const std::string objection = objection_to(limits, built, params);
  if (objection.empty()) return;
  throw sim::InputError(place_of(objection, built, params) + ": " + objection);
}

void note_warnings(Built& built) {
  const std::string_view text = built.library.warnings();
  if (text.empty()) return;
  if (built.binding.fatal_warnings) {
    throw sim::InputError(
        fmt::format("{}: lint is \"fatal\", and Verilator warns:\n{}", built.binding.path, text));
  }
  built.notes.push_back(built.binding.show_warnings
                            ? "Verilator warns:\n" + std::string(text)
                            : "Verilator has warnings; lint = \"show\" prints them");
}

/// Checks the ports, and notes what the binding leaves out.
std::shared_ptr<const Built> checked(std::shared_ptr<Built> built, const NicParams& params) {
  built->packet_stage = is_packet_stage(built->kit);
  const Instance instance(built->library, built->binding, built->edge, built->binding.top);
  if (built->binding.is_reference()) return built;
  const auto has_frames = [](const Interface& interface) {
    return interface.content != Interface::Content::kBytes;
  };
  built->open_loop = std::ranges::any_of(built->edge.interfaces, has_frames) ||
                     !built->kit.make_environment(params, sim::Random(1));
  check_judged(*built);
  for (std::uint32_t index = 0; index < built->edge.interfaces.size(); ++index) {
    const Wiring* wiring = instance.wiring(index);
    if (wiring == nullptr || !wiring->beats) continue;
    built->binding.limits.beat_bytes = wiring->beats->lanes();
    if (built->edge.interfaces[index].direction == Interface::Direction::kInput) break;
  }
  check_limits(*built, params);
  note_interfaces(*built, instance);
  note_resets(*built);
  note_ports(*built, instance.bank());
  note_warnings(*built);
  return built;
}

std::shared_ptr<const Built> build_reference(const ModuleKit& kit, const NicParams& params,
                                             const DesignOptions& options) {
  const Geometry geometry = kit.geometry(params);
  const std::string top(kit.rules().name);
  const Edge edge = kit.rules().edge(geometry);
  BuildSpec spec = build_spec(
      options.source_dir.empty() ? reference_sources() : read_sources(options.source_dir), top,
      geometry);
  spec.coverage = options.coverage;
  spec.quick = options.quick;
  return checked(
      std::make_shared<Built>(
          Built{kit, geometry, edge, reference_binding(top, edge, geometry), ModuleLibrary(spec)}),
      params);
}

std::shared_ptr<const Built> build_bound(const std::string& path, const NicParams& params,
                                         const DesignOptions& options) {
  const BindingFile file(path);
  const ModuleKit& kit = module_kit(file.module());
  // The widths of the reference RTL do not bind a user's.
  const Geometry geometry =
      is_packet_stage(kit) ? Geometry{{"Width", params.width_bits}} : kit.geometry(params);
  const Edge edge = kit.rules().edge(geometry);
  const Binding binding = file.bind(edge);
  const BuildSpec spec{
      binding.top, {"'" + path + "'"}, binding.arguments, options.coverage, options.quick};
  return checked(std::make_shared<Built>(
                     Built{kit, geometry, edge, binding, ModuleLibrary(spec, binding.tables)}),
                 params);
}

}  // namespace

bool names_binding(std::string_view word) {
  return word.find_first_of("./") != std::string_view::npos;
}

std::vector<Design> Design::load(const std::string& name, const NicParams& params,
                                 const DesignOptions& options) {
  if (names_binding(name)) return {Design(build_bound(name, params, options))};
  const std::string wanted = sim::lower_case(name);
  std::vector<Design> designs;
  std::vector<std::string> known;
  for (const BlockKit& block : all_kits()) {
    if (!block.modules.empty()) known.emplace_back(block.name);
    for (const ModuleKit* module : block.modules) {
      const std::string_view top = module->rules().name;
      if (top != block.name) known.emplace_back(top);
      if (block.name == wanted || top == wanted) designs.emplace_back(*module, params, options);
    }
  }
  if (!designs.empty()) return designs;
  throw sim::InputError(
      fmt::format("unknown RTL block '{}'; did you mean '{}'? Choose a binding file, or from {}",
                  name, sim::nearest(wanted, known), listed(known)));
}

Design::Design(const ModuleKit& kit, const NicParams& params, const DesignOptions& options)
    : Design(build_reference(kit, params, options)) {}

Design::Design(std::shared_ptr<const Built> built) : built_(std::move(built)) {
  for (const InterfaceBinding& interface : built_->binding.interfaces) {
    comparisons_.push_back(interface.comparison);
  }
}

const std::string& Design::top() const { return built_->binding.top; }
const ModuleKit& Design::kit() const { return built_->kit; }
const Geometry& Design::geometry() const { return built_->geometry; }
const Edge& Design::edge() const { return built_->edge; }
const Limits& Design::limits() const { return built_->binding.limits; }
const std::vector<std::string>& Design::notes() const { return built_->notes; }

bool Design::maps(std::uint32_t interface) const {
  return built_->binding.interfaces[interface].role != Role::kLeftOut;
}

void Design::compare(const Comparison& how, std::string_view interface) {
  std::vector<std::string> names;
  for (const Interface& each : edge().interfaces) {
    if (interface.empty() || each.name == interface) comparisons_[names.size()] = how;
    names.push_back(each.name);
  }
  if (interface.empty() || std::ranges::count(names, interface) != 0) return;
  throw sim::InputError(fmt::format("{} has no interface '{}'; it has {}", kit().rules().name,
                                    interface, listed(names)));
}

}  // namespace rnicsim::rtl
