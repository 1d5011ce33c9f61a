#include "rtl-bridge/binding/port_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "model/sim/error.h"
#include "rtl-bridge/binding/expression.h"
#include "traces/text/words.h"

namespace rnicsim::rtl {
namespace {

struct Alias {
  std::string_view meaning;
  std::string_view words;
};

constexpr std::array kRoles = {
    Alias{"valid", "tvalid valid vld val"},
    Alias{"ready", "tready ready rdy"},
    Alias{"data", "tdata data dat"},
    Alias{"keep", "tkeep keep strb byteen be"},
    Alias{"last", "tlast last eop endofpacket eof"},
    Alias{"first", "tfirst first sop startofpacket sof"},
    Alias{"empty", "empty mty"},
    Alias{"count", "count bytes nbytes cnt"},
    Alias{"bad", "tuser user error err bad drop"},
};

constexpr std::array kFieldNames = {
    Alias{"eth.destination", "dest_mac dst_mac eth_dst dmac"},
    Alias{"eth.source", "src_mac source_mac eth_src smac"},
    Alias{"eth.type", "ethertype ether_type"},
    Alias{"ip.header_length", "ihl"},
    Alias{"ip.traffic_class[7:2]", "dscp"},
    Alias{"ip.traffic_class[1:0]", "ecn"},
    Alias{"ip.traffic_class", "tos"},
    Alias{"ip.id", "identification"},
    Alias{"ip.flags[15:13]", "ip_flags"},
    Alias{"ip.flags[12:0]", "fragment_offset"},
    Alias{"ip.hop_limit", "ttl"},
    Alias{"ip.checksum", "header_checksum"},
    Alias{"ip.source", "source_ip src_ip ip_src"},
    Alias{"ip.destination", "dest_ip dst_ip ip_dst"},
    Alias{"udp.source_port", "src_port"},
    Alias{"udp.destination_port", "dest_port dst_port"},
    Alias{"bth.opcode", "op_code"},
    Alias{"bth.pkey", "p_key"},
    Alias{"bth.solicited", "sol_event"},
    Alias{"bth.destination_qp", "dest_qp dst_qp dqpn qpn"},
    Alias{"bth.ack_request", "ack_req ackreq"},
    Alias{"reth.virtual_address", "v_addr vaddr va"},
    Alias{"reth.rkey", "r_key"},
    Alias{"reth.dma_length", "reth_length dma_len"},
    Alias{"immediate", "immdh_data imm_data immdt imm"},
    Alias{"reth.present", "reth_valid"},
    Alias{"aeth.present", "aeth_valid"},
    Alias{"immediate.present", "immdh_valid imm_valid"},
    Alias{"payload_length", "payload_len"},
    Alias{"icrc", "crc crc_data crc_stream_data"},
    Alias{"priorities", "pfc_req pause_req pause_request paused"},
    Alias{"address", "addr"},
    Alias{"length", "len"},
};

bool ends_in(const std::string& name, std::string_view word) {
  return name.ends_with(word) &&
         (name.size() == word.size() || name[name.size() - word.size() - 1] == '_');
}

bool mentions(const NamedPort& port, std::initializer_list<const char*> words) {
  const std::string name = bare_name(port.name);
  return port.bits == 1 && !port.output && std::ranges::any_of(words, [&name](const char* word) {
           return name.find(word) != std::string::npos;
         });
}

/// The role of a port, and its name before that. The role is empty if it has none.
std::pair<std::string_view, std::string> role_of(const NamedPort& port) {
  const std::string name = bare_name(port.name);
  for (const Alias& role : kRoles) {
    for (const std::string_view word : split_words(role.words, " ")) {
      if (ends_in(name, word)) return {role.meaning, name.substr(0, name.size() - word.size())};
    }
  }
  return {};
}

std::string fitted(const std::string& text, std::uint32_t bits, const std::vector<Field>& fields) {
  const Selection part = Selection::parse(text);
  const auto field = std::ranges::find(fields, part.name, &Field::name);
  if (field == fields.end()) return {};
  const std::uint32_t whole = part.bits != 0 ? part.bits : field->bits;
  if (whole == bits) return text;
  if (part.bits != 0 || whole == 1 || bits == 1) return {};
  return whole > bits ? fmt::format("{}[{}:0]", text, bits - 1) : fmt::format("{{0, {}}}", text);
}

}  // namespace

std::string bare_name(const std::string& port) {
  std::string name = sim::lower_case(port);
  if (name.ends_with("_i") || name.ends_with("_o")) return name.substr(0, name.size() - 2);
  return name.starts_with("i_") || name.starts_with("o_") ? name.substr(2) : name;
}

bool looks_like_clock(const NamedPort& port) {
  return mentions(port, {"clk", "clock"}) && !mentions(port, {"_en", "clken", "rst", "reset"});
}

bool looks_like_reset(const NamedPort& port) {
  return mentions(port, {"rst", "reset"}) && !mentions(port, {"first", "burst", "preset_"});
}

bool looks_active_low(const NamedPort& port) {
  return mentions(port, {"rstn", "rst_n", "resetn", "reset_n", "nrst", "nreset", "rst_b", "rst_l",
                         "rstb", "reset_b", "reset_l"});
}

std::vector<PortGroup> groups_of(const std::vector<NamedPort>& ports) {
  std::vector<PortGroup> groups;
  for (const NamedPort& valid : ports) {
    const auto [role, prefix] = role_of(valid);
    if (role != "valid" || valid.bits != 1) continue;
    PortGroup& group = groups.emplace_back(PortGroup{prefix, valid.output});
    for (const NamedPort& port : ports) {
      const auto [its_role, its_prefix] = role_of(port);
      if (!its_role.empty() && its_prefix == prefix &&
          (port.output == valid.output) == (its_role != "ready")) {
        group.roles.emplace(its_role, port);
      }
    }
    if (group.is_stream()) continue;
    std::erase_if(group.roles, [](const auto& entry) {
      return entry.first != "valid" && entry.first != "ready";
    });
  }
  std::ranges::sort(groups, {}, &PortGroup::prefix);
  return groups;
}

std::string guess_field(const NamedPort& port, const std::vector<Field>& fields) {
  const std::string name = bare_name(port.name);
  std::string best;
  std::size_t longest = 0;
  const auto consider = [&](std::string_view word, const std::string& text) {
    if (word.size() <= longest || !ends_in(name, word) || text.empty()) return;
    longest = word.size();
    best = text;
  };
  for (const Alias& alias : kFieldNames) {
    const std::string text = fitted(std::string(alias.meaning), port.bits, fields);
    for (const std::string_view word : split_words(alias.words, " ")) consider(word, text);
  }
  for (const Field& field : fields) {
    std::string flat = field.name;
    std::ranges::replace(flat, '.', '_');
    consider(flat, fitted(field.name, port.bits, fields));
    if (field.bits == port.bits) consider(field.name.substr(field.name.find('.') + 1), field.name);
    // One wide port may hold the words data0, data1 and so on.
    if (flat.ends_with('0') && port.bits > field.bits) {
      flat.pop_back();
      consider(flat, flat);
    }
  }
  return best;
}

}  // namespace rnicsim::rtl
