#include "rtl-bridge/binding/interface_keys.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>

#include "traces/text/units.h"

namespace rnicsim::rtl {
namespace {

using Content = Interface::Content;
using Role = InterfaceBinding::Role;
using Start = InterfaceBinding::Start;
using Trailer = InterfaceBinding::Trailer;
using Readers = std::map<std::string, std::function<void(const Entry&)>>;

std::function<void(const Entry&)> into(PortRef& port) {
  return [&port](const Entry& entry) {
    if (trimmed(entry.quoted()).empty()) entry.refuse("must not be empty");
    port = entry;
  };
}

class Reader {
 public:
  Reader(const Interface& interface, const Comparison& usual)
      : interface_(interface),
        output_(interface.direction == Interface::Direction::kOutput),
        packets_(interface.kind == Interface::Kind::kPackets) {
    ports_.comparison = usual;
    add_common_keys();
    if (packets_) add_stream_keys();
    if (interface.content != Content::kBytes) add_frame_keys();
  }

  void read(const Entry& entry) {
    if (ports_.role == Role::kLeftOut) ports_.role = Role::kMapped;
    if (ports_.section.place.empty())
      ports_.section = {interface_.name, "", entry.kind, entry.place};
    const std::string key = entry.key.substr(interface_.name.size() + 1);
    if (const auto reader = readers_.find(key); reader != readers_.end()) {
      reader->second(entry);
    } else if (key.starts_with("fields.")) {
      ports_.channels[0].fields.push_back(assignment_of(entry, 2));
    } else if (key.starts_with("assume.") && !output_) {
      ports_.assume.push_back(assignment_of(entry, 2));
    } else if (!key.starts_with("side.") || !read_side(entry, key.substr(5))) {
      std::vector<std::string> known;
      for (const char* table : {"fields.PORT", "side.NAME.valid", "side.NAME.fields.PORT"}) {
        known.push_back(interface_.name + "." + table);
      }
      for (const auto& [name, unused] : readers_) known.push_back(interface_.name + "." + name);
      entry.refuse_key(known);
    }
  }

  InterfaceBinding finish() {
    if (ports_.role == Role::kMapped) check_ports();

    return std::move(ports_);
  }

 private:
  void add_common_keys() {
    readers_ = {
        {"valid", [this](const Entry& entry) { into(ports_.channels[0].valid)(entry); }},
        {"ready", [this](const Entry& entry) { into(ports_.channels[0].ready)(entry); }},
        {"data", into(ports_.data)},
        {"clock", [this](const Entry& entry) { ports_.clock = entry.quoted(); }},
        {"compare",
         [this](const Entry& entry) {
           ports_.comparison = entry.read(parse_comparison, entry.quoted());
         }},
    };
    if (output_) {
      readers_["absent_if"] = into(ports_.absent_if);
      readers_["waive"] = [this](const Entry& entry) { ports_.waive = as_list(entry); };
    } else {
      readers_["when"] = [this](const Entry& entry) { into(ports_.channels[0].when)(entry); };
      readers_["gap"] = [this](const Entry& entry) { ports_.gap = count_of(entry, 0, 1000); };
      readers_["model"] = [this](const Entry& entry) {
        if (choice_of(entry, {"false", "true"}) == 1) ports_.role = Role::kModel;
      };
    }
  }

  void add_stream_keys() {
    readers_.insert({
        {"keep", into(ports_.keep)},
        {"count", into(ports_.count)},
        {"empty", into(ports_.empty)},
        {"first", into(ports_.first)},
        {"last", into(ports_.last)},
        {"bad", into(ports_.bad)},
        {"width", [this](const Entry& entry) { ports_.data_bits = count_of(entry, 8, 1024); }},
        {"first_byte",
         [this](const Entry& entry) {
           ports_.high_lane_first = choice_of(entry, {"low", "high"}) == 1;
         }},
        {"fields_at",
         [this](const Entry& entry) {
           ports_.fields_at_last = choice_of(entry, {"first", "last"}) == 1;
         }},
    });
  }

  void add_frame_keys() {
    const auto trailer = [](Trailer& chosen, bool golden_has,
                            const std::vector<std::string>& words) {
      return [&chosen, golden_has, words](const Entry& entry) {
        chosen = static_cast<Trailer>(1 + choice_of(entry, words));
        if (chosen == (golden_has ? Trailer::kAppended : Trailer::kAbsent))
          chosen = Trailer::kAsGolden;
      };
    };
    readers_["icrc"] = trailer(ports_.icrc, interface_.content != Content::kFrame,
                               {"absent", "appended", "zeros"});
    readers_["fcs"] =
        trailer(ports_.fcs, interface_.content == Content::kFrameWithFcs, {"absent", "appended"});
    readers_["starts_at"] = [this](const Entry& entry) {
      ports_.starts_at = static_cast<Start>(
          choice_of(entry, {"ethernet", "ip", "udp", "bth", "payload", "masked"}));
    };
  }

  bool read_side(const Entry& entry, const std::string& rest) {
    const std::size_t dot = rest.find('.');
    const std::string key = dot == std::string::npos ? "" : rest.substr(dot + 1);
    const bool when = key == "when" && !output_;
    if (key != "valid" && key != "ready" && !when && !key.starts_with("fields.")) return false;
    const auto [side, fresh] = sides_.emplace(rest.substr(0, dot), ports_.channels.size());
    if (fresh) ports_.channels.emplace_back();
    ChannelBinding& channel = ports_.channels[side->second];
    if (key.starts_with("fields.")) {
      channel.fields.push_back(assignment_of(entry, 4));
    } else if (when) {
      into(channel.when)(entry);
    } else {
      into(key == "valid" ? channel.valid : channel.ready)(entry);
    }
    return true;
  }

  void check_ports() const {
    const auto given = [](const PortRef& port) { return !port.text.empty(); };
    const auto require = [this](bool holds, const char* cause) {
      if (!holds) ports_.section.refuse(cause);
    };
    const ChannelBinding& main = ports_.channels[0];
    const int sizes = given(ports_.keep) + given(ports_.count) + given(ports_.empty);
    const bool stream = packets_ && given(ports_.data);
    require(given(ports_.data) || !main.fields.empty(), "needs data, or ports under fields");
    require(!output_ || ports_.icrc != Trailer::kZeros || ports_.fcs != Trailer::kAppended,
            "an output cannot have both icrc = zeros and an FCS");
    require(given(main.valid) || !(packets_ || given(main.ready) || !sides_.empty()),
            "needs valid");
    require(!stream || given(ports_.last), "a stream needs last");
    require(sizes <= 1, "takes only one of keep, count and empty");
    require(
        stream || (sizes == 0 && !given(ports_.last) && !given(ports_.first) && !given(ports_.bad)),
        "keep, count, empty, first, last and bad need data");
    for (const auto& [name, index] : sides_) {
      require(given(ports_.channels[index].valid), "each side channel needs valid");
    }
  }

  const Interface& interface_;
  bool output_;
  bool packets_;
  InterfaceBinding ports_;
  Readers readers_;
  std::map<std::string, std::size_t> sides_;
};

}  // namespace

InterfaceBinding read_interface(const Interface& interface, const std::vector<Entry>& entries,
                                const Comparison& usual) {
  Reader reader(interface, usual);
  for (const Entry& entry : entries) {
    if (entry.key.starts_with(interface.name + ".")) reader.read(entry);
  }
  return reader.finish();
}

Assignment assignment_of(const Entry& entry, std::size_t skipped) {
  Assignment assignment = entry;
  for (; skipped > 0; --skipped) assignment.spelled.erase(0, assignment.spelled.find('.') + 1);
  if (trimmed(entry.single()).empty()) entry.refuse("must not be empty");
  if (assignment.spelled.empty()) entry.refuse("names no port");
  return assignment;
}

std::size_t choice_of(const Entry& entry, const std::vector<std::string>& words) {
  const auto found = std::ranges::find(words, plain(entry.single()));
  if (found == words.end())
    entry.refuse(fmt::format("'{}' is none of {}", entry.text, listed(words)));
  return static_cast<std::size_t>(found - words.begin());
}

std::uint32_t count_of(const Entry& entry, std::uint32_t least, std::uint32_t most) {
  const auto parse = [&](const std::string& text) { return parse_count(text, {least, most}); };
  return static_cast<std::uint32_t>(entry.read(parse, entry.single()));
}

Entry as_list(Entry entry) {
  entry.items = entry.values();
  return entry;
}

}  // namespace rnicsim::rtl
