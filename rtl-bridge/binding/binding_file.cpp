// The keys of a binding file, but for those of its interfaces.
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <map>

#include "rtl-bridge/binding/binding.h"
#include "rtl-bridge/binding/interface_keys.h"
#include "rtl-bridge/binding/source_list.h"
#include "traces/text/units.h"

namespace rnicsim::rtl {
namespace {

namespace fs = std::filesystem;
using Readers = std::map<std::string, std::function<void(const Entry&)>>;

double megahertz(const Entry& entry) {
  char* end = nullptr;
  const double mhz = std::strtod(entry.single().c_str(), &end);
  if (*end != '\0' || !(mhz >= 1 && mhz <= 10000)) {
    entry.refuse("must be a frequency of 1 to 10000 MHz, or \"golden\"");
  }
  return mhz;
}

class Reader {
 public:
  Reader(const Document& document, const Edge& edge, const std::string& module)
      : document_(document), edge_(edge), folder_(fs::path(document.name).parent_path() / ".") {
    binding_.path = document.name;
    binding_.buses = read_buses(document.top.entries, module);
    add_build_keys();
    add_clocking_keys();
    add_tables();
  }

  Binding read() {
    for (const Entry& entry : document_.top.entries) read(entry);
    for (const Table& step : document_.lists.at("setup")) read_step(step);
    require(!binding_.top.empty(), "top, the name of the RTL's top module");
    require(!sources_.files().empty(), "sources, a list of the RTL's files");
    require(!binding_.clocks.empty(), "clock, the name of the clock's port");
    for (const Interface& interface : edge_.interfaces) add_interface(interface);
    for (const BusBinding& bus : binding_.buses) add_bus(bus);
    check_something_is_compared();
    if (binding_.limits.min_length > binding_.limits.max_length) {
      document_.top.find("limits.min_length")->refuse("is above limits.max_length");
    }
    binding_.hang_cycles = std::max(binding_.hang_cycles, binding_.quiet_cycles + 1);
    binding_.arguments = sources_.arguments();
    binding_.tables.push_back(fs::absolute(folder_));
    binding_.tables.insert(binding_.tables.end(), sources_.folders().begin(),
                           sources_.folders().end());
    return std::move(binding_);
  }

 private:
  template <class Add>
  std::function<void(const Entry&)> for_each_value(Add add) {
    return [add](const Entry& entry) {
      for (const std::string& value : entry.values()) entry.read(add, value);
    };
  }
  void add_flag(const std::string& flag) { sources_.add_flags(folder_, {flag}); }

  void add_build_keys() {
    using Text = const std::string&;
    keys_ = {
        {"block", [](const Entry& /*entry*/) {}},
        {"top", [this](const Entry& entry) { binding_.top = entry.quoted(); }},
        {"sources", for_each_value([this](Text text) { sources_.add_source(folder_, text); })},
        {"include", for_each_value([this](Text text) { sources_.add_include(folder_, text); })},
        {"libraries", for_each_value([this](Text text) { sources_.add_library(folder_, text); })},
        {"defines", for_each_value([this](Text text) { add_flag("-D" + text); })},
        {"tables", for_each_value([this](Text text) {
           binding_.tables.push_back(SourceList::existing(folder_, text));
         })},
        {"verilator_flags",
         [this](const Entry& entry) {
           entry.read([&](Text /*text*/) { sources_.add_flags(folder_, entry.values()); }, "");
         }},
        {"lint",
         [this](const Entry& entry) {
           const std::size_t choice = choice_of(entry, {"allow", "show", "fatal"});
           binding_.show_warnings = choice == 1;
           binding_.fatal_warnings = choice == 2;
         }},
    };
  }

  void add_clocking_keys() {
    const auto port = [](PortRef& into) {
      return [&into](const Entry& entry) {
        (void)entry.quoted();
        into = entry;
      };
    };
    const auto count = [](std::uint32_t& into, std::uint32_t least,
                          std::uint32_t most = 1U << 30U) {
      return [&into, least, most](const Entry& entry) { into = count_of(entry, least, most); };
    };
    keys_.insert({
        {"clock",
         [this](const Entry& entry) {
           for (const std::string& name : entry.values()) {
             binding_.clocks.push_back({{entry.key, name, Entry::Kind::kText, entry.place}});
             if (trimmed(name).empty()) entry.refuse("must not be empty");
           }
         }},
        {"reset_cycles", count(binding_.reset_cycles, 1, 1U << 20U)},
        {"quiet_cycles", count(binding_.quiet_cycles, 1)},
        {"hang_cycles", count(binding_.hang_cycles, 2)},
        {"idle", port(binding_.idle)},
        {"now", port(binding_.now)},
        {"wake", port(binding_.wake)},
        {"ignore", [this](const Entry& entry) { binding_.ignored = as_list(entry); }},
        {"compare",
         [this](const Entry& entry) { usual_ = entry.read(parse_comparison, entry.quoted()); }},
        {"limits.length_multiple", count(binding_.limits.length_multiple, 1, 4096)},
        {"limits.min_length", count(binding_.limits.min_length, 0)},
        {"limits.max_length", count(binding_.limits.max_length, 0)},
    });
  }

  /// Their keys are the user's names.
  void add_tables() {
    const auto port_of = [](const Assignment& entry) {
      return PortRef{entry.key, entry.spelled, Entry::Kind::kText, entry.place};
    };
    tables_ = {
        {"parameters",
         [this](const Assignment& entry) { add_flag(parameter_flag(entry.spelled, entry.text)); }},
        {"clocks",
         [this, port_of](const Assignment& entry) {
           binding_.clocks.push_back(
               {port_of(entry), plain(entry.text) == "golden" ? 0 : megahertz(entry)});
         }},
        {"resets",
         [this, port_of](const Assignment& entry) {
           binding_.resets.push_back({port_of(entry), choice_of(entry, {"low", "high"}) == 1});
         }},
        {"tie", [this](const Assignment& entry) { binding_.ties.push_back(entry); }},
        {"loop", [this](const Assignment& entry) { binding_.loops.push_back(entry); }},
    };
  }

  void read(const Entry& entry) {
    const std::size_t dot = entry.key.find('.');
    const std::string head = dot == std::string::npos ? "" : entry.key.substr(0, dot);
    if (const auto key = keys_.find(entry.key); key != keys_.end()) {
      key->second(entry);
    } else if (const auto table = tables_.find(head); table != tables_.end()) {
      table->second(assignment_of(entry, 1));
    } else if (head == "limits") {
      binding_.limits.allowed[entry.key.substr(dot + 1)] = entry.values();
    } else if (head != "bus" && std::ranges::count(edge_.interfaces, head, &Interface::name) == 0) {
      refuse(entry, head);
    }
  }

  [[noreturn]] void refuse(const Entry& entry, const std::string& head) const {
    std::vector<std::string> known;
    if (head.empty()) {
      if (entry.key == "reset") entry.refuse(R"(write resets = { PORT = "high" } or "low")");
      for (const auto& [name, unused] : keys_) known.push_back(name);
      entry.refuse_key(known);
    }
    for (const Interface& interface : edge_.interfaces) known.push_back(interface.name);
    const std::string interfaces = listed(known);
    for (const auto& [name, unused] : tables_) known.push_back(name);
    known.insert(known.end(), {"limits", "bus"});
    throw sim::InputError(
        fmt::format("{}: unknown table [{}]; the nearest is [{}]. The block's interfaces are {}",
                    entry.place, head, sim::nearest(head, known), interfaces));
  }

  void read_step(const Table& table) {
    SetUpStep& step = binding_.set_up.emplace_back();
    for (const Entry& entry : table.entries) {
      if (entry.key.starts_with("set.")) {
        step.set.push_back(assignment_of(entry, 1));
      } else if (entry.key.starts_with("write.")) {
        step.writes.push_back(assignment_of(entry, 1));
      } else if (entry.key == "bus" && !entry.quoted().empty()) {
        step.bus = entry;
      } else if (entry.key == "cycles") {
        step.cycles = count_of(entry, 0, 1U << 24U);
      } else if (entry.key == "until" && !entry.quoted().empty()) {
        step.until = entry;
      } else {
        entry.refuse_key({"set.PORT", "write.ADDRESS", "bus", "cycles", "until"});
      }
    }
  }

  void add_interface(const Interface& interface) {
    const InterfaceBinding& ports =
        binding_.interfaces.emplace_back(read_interface(interface, document_.top.entries, usual_));
    check_clock(ports.section, ports.clock);
  }

  void add_bus(const BusBinding& bus) {
    check_clock(bus.section, bus.clock);
    const Binding reference = reference_binding("", edge_, {{"Width", 64}});
    for (const std::string& name : interfaces_on(bus.use)) {
      InterfaceBinding& ports = binding_.interfaces[edge_.index_of(name)];
      if (ports.role != InterfaceBinding::Role::kLeftOut && !ports.on_bus) {
        ports.section.refuse(fmt::format("[{}] already stands for it", bus.section.key));
      }
      ports = reference.interfaces[edge_.index_of(name)];
      ports.on_bus = true;
      ports.comparison = {Comparison::Mode::kInOrder};
    }
  }

  void check_clock(const Entry& section, const std::string& name) const {
    const auto named = [&name](const ClockBinding& clock) { return clock.port.text == name; };
    if (!name.empty() && std::ranges::none_of(binding_.clocks, named)) {
      section.refuse(fmt::format("its clock {} is not in clock or [clocks]", name));
    }
  }

  void check_something_is_compared() const {
    std::vector<std::string> outputs;
    for (std::size_t index = 0; index < edge_.interfaces.size(); ++index) {
      if (edge_.interfaces[index].direction == Interface::Direction::kInput) continue;
      if (binding_.interfaces[index].role == InterfaceBinding::Role::kMapped) return;
      outputs.push_back("[" + edge_.interfaces[index].name + "]");
    }
    require(false, "a table for an output to compare: " + listed(outputs));
  }

  void require(bool given, const std::string& what) const {
    if (!given)
      throw sim::InputError(fmt::format("{}: the binding needs {}", document_.name, what));
  }

  const Document& document_;
  const Edge& edge_;
  fs::path folder_;
  Binding binding_;
  SourceList sources_;
  Comparison usual_{Comparison::Mode::kInOrder};
  Readers keys_;
  Readers tables_;
};

}  // namespace

BindingFile::BindingFile(const std::string& path)
    : document_(parse_document(read_text_file(path), path, {"setup"})) {
  const Entry* block = document_.top.find("block");
  if (block == nullptr) {
    throw sim::InputError(path +
                          ": the binding needs block, the golden block that the RTL stands for");
  }
  module_ = block->read(golden_module, block->quoted());
}

Binding BindingFile::bind(const Edge& edge) const {
  return Reader(document_, edge, module_).read();
}

}  // namespace rnicsim::rtl
