// Which file needs which, going by the names in them.
#include <algorithm>
#include <cctype>
#include <map>
#include <set>
#include <string_view>

#include "rtl-bridge/verilate/sources.h"

namespace rnicsim::rtl {
namespace {

struct Names {
  std::vector<std::string> modules;
  std::vector<std::string> packages;  // and interfaces
  std::set<std::string> used;         // with the names of included files
};

bool in_word(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '$';
}

/// Identifiers and the contents of strings, without comments. A word after a dot is a port or a
/// member, and is left out.
std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  const auto skip_past = [&text](std::size_t from, std::string_view end) {
    const std::size_t at = std::min(text.find(end, from), text.size());
    const std::string_view skipped = text.substr(from, at - from);
    text.remove_prefix(std::min(at + end.size(), text.size()));
    return skipped;
  };
  while (!text.empty()) {
    if (text.starts_with("//")) {
      skip_past(2, "\n");
    } else if (text.starts_with("/*")) {
      skip_past(2, "*/");
    } else if (text.front() == '"') {
      words.push_back(skip_past(1, "\""));
    } else {
      const auto length = static_cast<std::size_t>(
          std::find_if_not(text.begin() + 1, text.end(), in_word) - text.begin());
      if (in_word(text.front())) words.push_back(text.substr(0, length));
      text.remove_prefix(in_word(text.front()) || text.front() == '.' ? length : 1);
    }
  }
  return words;
}

/// Only a name that is followed by an instance's name or "::" would really be a use, but a signal
/// that is named like a module costs no more than a file too many.
Names names_in(const std::string& text) {
  Names names;
  std::string_view previous;
  for (const std::string_view word : words_of(text)) {
    if (previous == "module") {
      names.modules.emplace_back(word);
    } else if (previous == "package" || previous == "interface") {
      names.packages.emplace_back(word);
    } else {
      names.used.emplace(word);
    }
    previous = word;
  }
  return names;
}

}  // namespace

Sources used_by(const Sources& sources, const std::string& top) {
  std::vector<Names> names;
  std::map<std::string, std::size_t> homes;
  for (const SourceFile& file : sources.files) {
    homes.emplace(file.name, names.size());
    const Names& found = names.emplace_back(names_in(file.text));
    for (const std::string& name : found.modules) homes.emplace(name, names.size() - 1);
    for (const std::string& name : found.packages) homes.emplace(name, names.size() - 1);
  }
  if (!homes.contains(top)) return sources;  // Verilator will say so

  Sources used{sources.origin, {}};
  std::set<std::size_t> seen = {homes[top]};
  for (std::vector<std::size_t> path = {homes[top]}; !path.empty();) {
    const std::set<std::string>& words = names[path.back()].used;
    const auto next = std::ranges::find_if(words, [&](const std::string& word) {
      const auto home = homes.find(word);
      return home != homes.end() && !seen.contains(home->second);
    });
    if (next != words.end()) {
      seen.insert(path.emplace_back(homes[*next]));
    } else {
      used.files.push_back(sources.files[path.back()]);
      path.pop_back();
    }
  }
  std::stable_partition(used.files.begin(), used.files.end(),
                        [](const SourceFile& file) { return file.name.ends_with("_pkg.sv"); });
  return used;
}

std::vector<std::string> top_modules(const std::vector<SourceFile>& files) {
  std::vector<Names> names;
  names.reserve(files.size());
  for (const SourceFile& file : files) names.push_back(names_in(file.text));
  std::vector<std::string> tops;
  for (const Names& home : names) {
    for (const std::string& module : home.modules) {
      // In its own file a module's name may also follow "endmodule :".
      const auto uses = [&](const Names& other) {
        return other.used.contains(module) && (&other != &home || home.modules.size() > 1);
      };
      if (std::ranges::none_of(names, uses)) tops.push_back(module);
    }
  }
  return tops;
}

}  // namespace rnicsim::rtl
