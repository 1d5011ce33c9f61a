#include "rtl-bridge/binding/draft_ports.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "model/protocol/frame.h"
#include "rtl-bridge/binding/binding.h"

namespace rnicsim::rtl {
namespace {

using Content = Interface::Content;

std::string key(const std::string& name) {
  return name.find_first_of("$.[") == std::string::npos ? name : as_toml(name);
}

class Drafter {
 public:
  Drafter(const std::vector<NamedPort>& ports, const Edge& edge)
      : ports_(ports), edge_(edge), groups_(groups_of(ports)), chosen_(edge.interfaces.size()) {
    std::ranges::sort(ports_, {}, &NamedPort::name);
  }

  PortDraft draft() {
    draft_clocks();
    for (const bool by_name : {true, false}) {
      for (std::size_t index = 0; index < chosen_.size(); ++index) choose(index, by_name);
    }
    for (std::size_t index = 0; index < chosen_.size(); ++index) {
      draft_interface(edge_.interfaces[index], chosen_[index]);
    }
    draft_the_rest();
    return draft_;
  }

 private:
  static bool is_output(const Interface& interface) {
    return interface.direction == Interface::Direction::kOutput;
  }
  [[nodiscard]] bool unused(const PortGroup& group) const {
    return !used_.contains(group.roles.at("valid").name);
  }
  void take(const PortGroup& group) {
    for (const auto& [role, port] : group.roles) used_.insert(port.name);
  }

  void draft_clocks() {
    std::vector<std::string> clocks;
    std::vector<std::string> resets;
    for (const NamedPort& port : ports_) {
      if (looks_like_clock(port)) {
        clocks.push_back(port.name);
      } else if (looks_like_reset(port)) {
        resets.push_back(key(port.name) + (looks_active_low(port) ? " = \"low\"" : " = \"high\""));
      } else if (port.output && port.name == "idle_o") {
        draft_.keys += "idle = \"idle_o\"\n";
      } else {
        continue;
      }
      used_.insert(port.name);
    }
    draft_.keys +=
        fmt::format("clock = {}\nresets = {{ {} }}\n",
                    clocks.size() == 1 ? as_toml(clocks[0]) : as_toml(clocks), listed(resets));
  }

  void choose(std::size_t index, bool by_name) {
    const Interface& interface = edge_.interfaces[index];
    const bool packets = interface.kind == Interface::Kind::kPackets;
    // Few blocks have these, so a stray valid is not taken for one.
    if (!by_name && (interface.name == "registers" || interface.kind == Interface::Kind::kLevels))
      return;
    const PortGroup* best = nullptr;
    const auto rank = [&](const PortGroup& group) {
      // A frame without a stream is one whose ICRC comes on a side channel.
      return (group.is_stream() == packets ? 2 : 0) +
             (group.prefix.find("bth") != std::string::npos ? 1 : 0);
    };
    for (const PortGroup& group : groups_) {
      const bool fits = group.is_stream() == packets ||
                        (!by_name && group.output && packets && carries_crc(interface, group));
      if (chosen_[index] != nullptr || !unused(group) || group.output != is_output(interface) ||
          !fits ||
          (by_name && ("_" + group.prefix).find("_" + interface.name + "_") == std::string::npos)) {
        continue;
      }
      if (best == nullptr || rank(group) > rank(*best)) best = &group;
    }
    if (best == nullptr) return;
    chosen_[index] = best;
    take(*best);
    draft_.fit += by_name ? 4 : 3;
  }

  /// Whether a channel of fields may be all that a block gives of a frame.
  static bool carries_crc(const Interface& interface, const PortGroup& group) {
    const bool fcs = group.prefix.find("fcs") != std::string::npos;
    return interface.content == (fcs ? Content::kFrameWithFcs : Content::kFrameWithIcrc);
  }

  /// A level has no valid to find it by.
  bool draft_level(const Interface& interface, const std::vector<Field>& fields) {
    if (interface.kind != Interface::Kind::kLevels) return false;
    const auto port = std::ranges::find_if(ports_, [&](const NamedPort& each) {
      return !used_.contains(each.name) && each.output == is_output(interface) &&
             !guess_field(each, fields).empty();
    });
    if (port == ports_.end()) return false;
    used_.insert(port->name);
    draft_.fit += 3;
    draft_.tables += fmt::format("\n[{}.fields]\n{} = {}\n", interface.name, key(port->name),
                                 as_toml(guess_field(*port, fields)));
    return true;
  }

  void draft_interface(const Interface& interface, const PortGroup* group) {
    const std::vector<Field> fields = fields_of(interface);
    std::string& text = draft_.tables;
    if (group == nullptr) {
      if (draft_level(interface, fields)) return;
      draft_.fit -= 3;
      text +=
          fmt::format("\n# No ports were found for the {} {}.\n# [{}]\n",
                      is_output(interface) ? "output" : "input", interface.name, interface.name);
      return;
    }
    text += fmt::format("\n[{}]\n", interface.name) + handshake(*group);
    const bool frames = interface.content != Content::kBytes;
    if (group->is_stream() && !frames) return;

    if (const NamedPort* packed = packed_record(interface, *group)) {
      used_.insert(packed->name);
      text += fmt::format("data = {}\n", as_toml(packed->name));
      return;
    }
    const auto side = std::ranges::find_if(groups_, [&](const PortGroup& other) {
      return frames && group->is_stream() && unused(other) && !other.is_stream() &&
             other.output == group->output;
    });
    if (side != groups_.end()) take(*side);
    const std::string lines = field_lines(side != groups_.end() ? *side : *group, fields,
                                          frames || holds_headers(interface));
    if (frames && group->is_stream()) text += frame_lines(interface, lines);
    if (side != groups_.end() && !lines.empty()) {
      text += fmt::format("\n[{0}.side.header]\n{1}\n[{0}.side.header.fields]\n{2}", interface.name,
                          handshake(*side), lines);
    } else if (!lines.empty() || !group->is_stream()) {
      text += fmt::format("\n[{}.fields]\n{}", interface.name, lines);
    }
    if (!frames && !holds_headers(interface)) text += field_list(fields);
  }

  static std::string handshake(const PortGroup& group) {
    std::string text;
    for (const char* role :
         {"valid", "ready", "data", "keep", "count", "empty", "first", "last", "bad"}) {
      const auto port = group.roles.find(role);
      if (port == group.roles.end()) continue;
      const bool wide_flag = port->first == "bad" && port->second.bits > 1;
      text += fmt::format("{} = {}\n", role, as_toml(port->second.name + (wide_flag ? "[0]" : "")));
    }
    if (!group.is_stream()) return text;
    return text +
           fmt::format("first_byte = \"{}\"  # the lane of a packet's first byte: low or high\n",
                       group.roles.contains("empty") ? "high" : "low");
  }

  [[nodiscard]] const NamedPort* packed_record(const Interface& interface,
                                               const PortGroup& group) const {
    const auto found = std::ranges::find_if(ports_, [&](const NamedPort& port) {
      return !interface.layout.fields.empty() && bare_name(port.name) == group.prefix + "data" &&
             port.bits == interface.layout.bits();
    });
    return found == ports_.end() ? nullptr : &*found;
  }

  /// Header fields often have no prefix in common with their valid.
  std::string field_lines(const PortGroup& group, const std::vector<Field>& fields,
                          bool any_prefix) {
    std::string text;
    for (const NamedPort& port : ports_) {
      if (used_.contains(port.name) || port.output != group.output ||
          (!any_prefix && !bare_name(port.name).starts_with(group.prefix))) {
        continue;
      }
      const std::string field = guess_field(port, fields);
      if (field.empty()) continue;
      used_.insert(port.name);
      ++draft_.fit;
      text += fmt::format("{} = {}\n", key(port.name), as_toml(field));
      if (port.output && field.ends_with(".present")) share_ready(port, group);
    }
    return text;
  }

  /// A header that only some packets have is accepted together with the rest.
  void share_ready(const NamedPort& valid, const PortGroup& main) {
    for (const PortGroup& group : groups_) {
      if (group.roles.at("valid").name != valid.name || !group.roles.contains("ready") ||
          !main.roles.contains("ready")) {
        continue;
      }
      take(group);
      loops_ += fmt::format("{} = {}\n", key(group.roles.at("ready").name),
                            as_toml(main.roles.at("ready").name));
    }
  }

  static std::string frame_lines(const Interface& interface, const std::string& fields) {
    const char* start = "ethernet";
    for (const auto& [header, next] :
         {std::pair{"\"eth.", "ip"}, {"\"ip.", "udp"}, {"\"udp.", "bth"}, {"\"bth.", "payload"}}) {
      if (fields.find(header) != std::string::npos) start = next;
    }
    return fmt::format(
        "starts_at = \"{}\"  # ethernet, ip, udp, bth, payload or masked\n"
        "icrc = \"{}\"  # absent, appended or zeros\n{}",
        start, interface.content == Content::kFrame ? "absent" : "appended",
        is_output(interface) && !interface.judged
            ? "# waive = [\"bth.mig_req\", \"bth.ack_request\", \"ip.id\"]\n"
            : "");
  }

  static std::string field_list(const std::vector<Field>& fields) {
    std::string text = "# The fields are:";
    for (std::size_t i = 0; i < fields.size(); ++i) {
      text +=
          fmt::format("{} {}[{}:0]", i % 4 == 0 ? "\n#  " : "", fields[i].name, fields[i].bits - 1);
    }
    return text + "\n";
  }

  void draft_the_rest() {
    std::vector<std::string> ignored;
    std::string ties;
    for (const NamedPort& port : ports_) {
      if (used_.contains(port.name)) continue;
      if (port.output) {
        ignored.push_back(port.name);
      } else {
        const std::string name = bare_name(port.name);
        const bool on = port.bits == 1 && (name.ends_with("ready") || name.ends_with("enable") ||
                                           name.ends_with("_en"));
        const bool roce_port = port.bits == 16 && name.ends_with("udp_port");
        ties +=
            fmt::format("{} = {}\n", key(port.name), roce_port ? protocol::kRoceUdpPort : int{on});
      }
    }
    if (!ignored.empty()) draft_.keys += "ignore = " + as_toml(ignored) + "\n";
    if (!loops_.empty()) draft_.tables += "\n[loop]\n" + loops_;
    if (!ties.empty())
      draft_.tables += "\n# Inputs that were not recognised: check each.\n[tie]\n" + ties;
  }

  std::vector<NamedPort> ports_;
  const Edge& edge_;
  std::vector<PortGroup> groups_;
  std::vector<const PortGroup*> chosen_;  // by interface
  std::set<std::string> used_;
  std::string loops_;
  PortDraft draft_;
};

}  // namespace

PortDraft draft_ports(const std::vector<NamedPort>& ports, const Edge& edge) {
  return Drafter(ports, edge).draft();
}

std::string as_toml(const std::string& text) {
  std::string result = "\"";
  for (const char letter : text) {
    if (static_cast<unsigned char>(letter) < ' ') {
      result += fmt::format("\\u{:04x}", int{letter});
      continue;
    }
    if (letter == '"' || letter == '\\') result += '\\';
    result += letter;
  }
  return result + '"';
}

std::string as_toml(const std::vector<std::string>& texts) {
  std::vector<std::string> items;
  items.reserve(texts.size());
  for (const std::string& text : texts) items.push_back(as_toml(text));
  if (listed(items).size() < 80) return "[" + listed(items) + "]";
  std::string lines = "[\n";
  for (const std::string& item : items) lines += "  " + item + ",\n";
  return lines + "]";
}

}  // namespace rnicsim::rtl
