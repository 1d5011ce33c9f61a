#include "traces/text/document.h"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>
#include <set>

#include "traces/text/nesting.h"
#include "traces/text/units.h"

namespace rnicsim {
namespace {

using sim::InputError;

constexpr std::size_t kMostFileBytes = 4U << 20U;
constexpr std::size_t kMostLineBytes = 4096;
// A table's name is copied into each of its keys.
constexpr std::size_t kMostKeyBytes = 256;

class Flattener {
 public:
  Flattener(Document& document, const std::vector<std::string>& lists)
      : document_(document), list_names_(lists) {
    for (const std::string& name : lists) lists_[name];
  }

  void flatten(const toml::table& top) {
    check_format(top);
    read(top, document_.top);
    for (auto& [name, sources] : lists_) read_all(sources, document_.lists[name]);
  }

 private:
  using Sources = std::vector<const toml::table*>;
  struct Leaf {
    std::string spelled;
    const toml::node* node;
  };

  void read_all(Sources& sources, std::vector<Table>& into) {
    std::ranges::stable_sort(sources, {},
                             [](const toml::table* table) { return table->source().begin.line; });
    for (const toml::table* source : sources) {
      into.push_back({place_of(*source), {}});
      read(*source, into.back());
    }
  }

  void read(const toml::table& source, Table& into) {
    std::vector<Leaf> leaves = leaves_of(source);
    std::ranges::stable_sort(leaves, {}, [](const Leaf& leaf) {
      return std::pair(leaf.node->source().begin.line, leaf.node->source().begin.column);
    });
    const bool top = &into == &document_.top;
    std::set<std::string> seen;
    for (const auto& [spelled, node] : leaves) {
      const std::string key = sim::lower_case(spelled);
      if (top && lists_.contains(key)) {
        note_tables(key, *node);
        continue;
      }
      Entry entry = to_entry(key, *node);
      entry.spelled = spelled;
      if (const std::string head = key.substr(0, key.find('.')); top && lists_.contains(head)) {
        entry.refuse(fmt::format("a {0} starts with [[{0}]], not [{0}]", head));
      }
      if (!seen.insert(key).second) entry.refuse("given twice");
      if (!top || key != "format") into.entries.push_back(std::move(entry));
    }
  }

  /// Comes before anything else, which a newer format may have changed.
  void check_format(const toml::table& top) const {
    for (const auto& [key, node] : top) {
      if (plain(key.str()) != "format") continue;
      const Entry entry = to_entry("format", node);
      std::int64_t format = 0;
      const char* end = entry.text.data() + entry.text.size();
      if (std::from_chars(entry.text.data(), end, format).ptr != end) format = 0;
      if (format < 1) entry.refuse(fmt::format("must be the number {}", kFileFormat));
      if (format > kFileFormat) {
        entry.refuse(
            fmt::format("{} needs a newer rnicsim; this one reads format {}", format, kFileFormat));
      }
    }
  }

  [[nodiscard]] std::vector<Leaf> leaves_of(const toml::table& table) const {
    std::vector<Leaf> leaves;
    std::vector<std::pair<std::string, const toml::table*>> pending{{"", &table}};
    while (!pending.empty()) {
      const auto [path, inner] = pending.back();
      pending.pop_back();
      for (const auto& [key, node] : *inner) {
        const std::string name = path + std::string(trimmed(key.str()));
        if (name.size() > kMostKeyBytes) {
          throw InputError(
              fmt::format("{}: the key, with its table's name, is longer than {} bytes",
                          place_of(node), kMostKeyBytes));
        }
        if (node.is_table()) {
          pending.emplace_back(name + ".", node.as_table());
        } else {
          leaves.push_back({name, &node});
        }
      }
    }
    return leaves;
  }

  void note_tables(const std::string& key, const toml::node& node) {
    const toml::array* tables = node.as_array();
    if (tables == nullptr || !(tables->empty() || tables->is_array_of_tables())) {
      throw InputError(fmt::format("{0}: {1}: must be a [[{1}]] table", place_of(node), key));
    }
    for (const toml::node& table : *tables) lists_[key].push_back(table.as_table());
  }

  [[nodiscard]] std::string place_of(const toml::node& node) const {
    return fmt::format("{}:{}", document_.name, node.source().begin.line);
  }

  [[nodiscard]] Entry to_entry(const std::string& key, const toml::node& node) const {
    Entry entry{key, "", Entry::Kind::kNumber, place_of(node)};
    if (node.is_array_of_tables()) {
      const std::string nearest = "; the nearest is [[" + sim::nearest(key, list_names_) + "]]";
      throw InputError(fmt::format("{}: unknown table [[{}]]{}", entry.place, key,
                                   list_names_.empty() ? "" : nearest));
    }
    if (const toml::array* list = node.as_array()) {
      entry.kind = Entry::Kind::kList;
      for (const toml::node& item : *list) entry.items.push_back(text_of(item, entry));
      return entry;
    }
    if (node.is_string()) entry.kind = Entry::Kind::kText;
    if (node.is_boolean()) entry.kind = Entry::Kind::kBoolean;
    entry.text = text_of(node, entry);
    return entry;
  }

  static std::string text_of(const toml::node& node, const Entry& entry) {
    if (const auto* text = node.as_string()) return text->get();
    if (const auto* flag = node.as_boolean()) return flag->get() ? "true" : "false";
    if (const auto* integer = node.as_integer()) return std::to_string(integer->get());
    if (const auto* real = node.as_floating_point()) return fmt::format("{}", real->get());
    entry.refuse("must be a number, a string, true or false");
  }

  Document& document_;
  const std::vector<std::string>& list_names_;
  std::map<std::string, Sources> lists_;
};

std::string_view line_of(std::string_view text, std::size_t number) {
  for (; number > 1 && !text.empty(); --number) {
    text.remove_prefix(std::min(text.find('\n'), text.size() - 1) + 1);
  }
  return text.substr(0, text.find_first_of("\r\n"));
}

void check_line_lengths(std::string_view text, const std::string& name) {
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::size_t length = std::min(text.find('\n'), text.size() - 1) + 1;
    if (length > kMostLineBytes) {
      throw InputError(
          fmt::format("{}:{}: the line is longer than {} bytes", name, number, kMostLineBytes));
    }
    text.remove_prefix(length);
  }
}

/// For the usual causes that the parser's own words do not reveal.
std::string_view hint(std::string_view line, std::string_view description) {
  const auto has = [](std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
  };
  if (has(description, "\\r")) return "\n  Lines must end in LF or CRLF, not in CR alone.";
  if (has(line, "\u00a0")) return "\n  The line has a no-break space; type a plain one.";
  if (has(line, "\u201c") || has(line, "\u2018")) return "\n  Use straight quotes, not curly ones.";
  if (!has(description, "redefine") && has(line, "=") && !has(line, "\"") && !has(line, "'")) {
    return "\n  Words, and numbers with units, go in quotes: \"write_bw\", \"4KiB\".";
  }
  return "";
}

toml::table parse_toml(std::string_view text, const std::string& name) {
  check_line_lengths(text, name);
  check_nesting(text, name);
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    const toml::source_position at = error.source().begin;
    const std::string_view line = line_of(text, at.line);
    throw InputError(fmt::format("{}:{}:{}: not valid TOML: {}\n  {}{}", name, at.line, at.column,
                                 error.description(), line, hint(line, error.description())));
  }
}

InputError unreadable(const std::string& path, std::string_view cause) {
  return InputError{fmt::format("cannot read '{}': {}", path, cause)};
}

}  // namespace

void Entry::refuse(std::string_view cause) const {
  if (kind == Kind::kFlag) throw InputError(fmt::format("{}: {}", place, cause));
  throw InputError(fmt::format("{}: {}: {}", place, key, cause));
}

void Entry::refuse_key(const std::vector<std::string>& known) const {
  throw InputError(fmt::format("{}: unknown key '{}'; the nearest is '{}'", place, key,
                               sim::nearest(key, known)));
}

const std::string& Entry::quoted() const {
  if (kind != Kind::kText && kind != Kind::kFlag) refuse("must be a string in quotes");
  return text;
}

const std::string& Entry::single() const {
  if (kind == Kind::kList) refuse("must be one value, not a list");
  return text;
}

std::vector<std::string> Entry::values() const {
  return kind == Kind::kList ? items : std::vector<std::string>{text};
}

const Entry* Table::find(std::string_view key) const {
  const auto found = std::ranges::find(entries, key, &Entry::key);
  return found == entries.end() ? nullptr : &*found;
}

Document parse_document(std::string_view text, const std::string& name,
                        const std::vector<std::string>& lists) {
  const toml::table top = parse_toml(text, name);
  if (top.empty()) throw InputError(name + ": the file is empty: it has no keys");
  Document document{name, {name, {}}, {}};
  Flattener(document, lists).flatten(top);
  return document;
}

std::string read_file(const std::string& path, std::size_t most_bytes) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rb"), close);
  if (!file) throw unreadable(path, std::strerror(errno));
  std::string text;
  std::array<char, 4096> block{};
  while (const std::size_t bytes = std::fread(block.data(), 1, block.size(), file.get())) {
    text.append(block.data(), bytes);
    if (text.size() > most_bytes) {
      throw unreadable(
          path, fmt::format("larger than {} MiB, the limit for such a file", most_bytes >> 20U));
    }
  }
  if (std::ferror(file.get()) != 0) throw unreadable(path, std::strerror(errno));
  return text;
}

std::string read_text_file(const std::string& path) {
  std::string text = read_file(path, kMostFileBytes);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    throw unreadable(path, "it is UTF-16; TOML must be saved as UTF-8");
  }
  if (text.find('\0') != std::string::npos) throw unreadable(path, "it is a binary file, not TOML");
  return text;
}

}  // namespace rnicsim
