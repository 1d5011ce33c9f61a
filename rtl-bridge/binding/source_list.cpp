#include "rtl-bridge/binding/source_list.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <iomanip>
#include <set>
#include <sstream>

#include "traces/text/document.h"
#include "traces/text/words.h"

namespace rnicsim::rtl {
namespace {

namespace fs = std::filesystem;
using sim::InputError;

constexpr unsigned kDeepestList = 16;
// Lists that name each other several times multiply.
constexpr std::size_t kMostWords = 100'000;

std::string expanded(std::string text) {
  const auto in_name = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
  };
  for (std::size_t at = 0; (at = text.find('$', at)) != std::string::npos;) {
    const std::size_t bracket = text[at + 1] == '{' || text[at + 1] == '(' ? 1 : 0;
    const auto begin = text.begin() + static_cast<std::ptrdiff_t>(at + 1 + bracket);
    const std::string name(begin, std::find_if_not(begin, text.end(), in_name));
    const char* value = std::getenv(name.c_str());
    if (value == nullptr) throw InputError(fmt::format("${} is not set in the environment", name));
    text.replace(at, 1 + name.size() + 2 * bracket, value);
    at += std::string_view(value).size();
  }
  return text;
}

/// Comments become spaces, so that lines keep their numbers.
std::string without_comments(std::string text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (at != 0 && std::isspace(static_cast<unsigned char>(text[at - 1])) == 0) continue;
    const std::string_view rest = std::string_view(text).substr(at);
    const bool block = rest.starts_with("/*");
    if (!block && !rest.starts_with("//") && !rest.starts_with('#')) continue;
    const std::size_t length =
        std::min(rest.find(block ? "*/" : "\n"), rest.size()) + (block ? 2 : 0);
    const auto begin = text.begin() + static_cast<std::ptrdiff_t>(at);
    std::replace_if(
        begin, begin + static_cast<std::ptrdiff_t>(std::min(length, rest.size())),
        [](char letter) { return letter != '\n'; }, ' ');
  }
  return text;
}

bool is_list(const std::string& text) {
  return sim::lower_case(fs::path(text).extension().string()) == ".f";
}

}  // namespace

std::string SourceList::existing(const Path& folder, const std::string& text) {
  const fs::path path = folder / expanded(text);
  std::error_code error;
  const fs::path found = fs::canonical(path, error);
  if (!error) return found;
  throw InputError(
      fmt::format("cannot find '{}': {}", path.lexically_normal().string(), error.message()));
}

void SourceList::add_source(const Path& folder, const std::string& text) { read({{text, folder}}); }

void SourceList::add_include(const Path& folder, const std::string& text) {
  const std::string path = existing(folder, text);
  note_folder(path);
  flags_.push_back("-I" + path);
}

void SourceList::add_library(const Path& folder, const std::string& text) {
  const std::string path = existing(folder, text);
  note_folder(path);
  flags_.insert(flags_.end(), {"-y", path});
}

void SourceList::add_flags(const Path& folder, const std::vector<std::string>& words) {
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string& word = words[at];
    if (at + 1 < words.size() && (word == "-f" || word == "-F" || word == "-y" || word == "-v")) {
      read({{word, folder}, {words[++at], folder}});
    } else if (word.starts_with("-I") || word.starts_with("+incdir+") || word.ends_with(".vlt")) {
      read({{word, folder}});
    } else {
      flags_.push_back(word);
    }
  }
}

void SourceList::read(std::vector<Word> words) {
  std::ranges::reverse(words);
  for (std::size_t taken = 1; !words.empty(); ++taken) {
    const Word word = std::move(words.back());
    words.pop_back();
    try {
      if (taken + words.size() > kMostWords) {
        throw InputError(fmt::format("the lists have more than {} words in all", kMostWords));
      }
      const std::vector<Word> more = read_word(word, words);
      words.insert(words.end(), more.rbegin(), more.rend());
    } catch (const InputError& error) {
      if (word.place.empty()) throw;
      throw InputError(word.place + ": " + error.what());
    }
  }
}

std::vector<SourceList::Word> SourceList::read_word(const Word& word, std::vector<Word>& rest) {
  const std::string& text = word.text;
  const auto operand = [&] {
    if (rest.empty()) throw InputError(text + " needs something after it");
    Word next = std::move(rest.back());
    rest.pop_back();
    return next;
  };
  if (text == "-f" || text == "-F") return words_of_list(operand());
  if (text == "-y") {
    add_library(word.folder, operand().text);
  } else if (text == "-v") {
    flags_.insert(flags_.end(), {"-v", existing(word.folder, operand().text)});
  } else if (text == "--top-module" || text == "--top" || text == "-top") {
    operand();  // the binding names it
  } else if (text == "--timescale" || text == "--default-language") {
    flags_.insert(flags_.end(), {text, operand().text});
  } else if (text.starts_with("+incdir+")) {
    for (const std::string_view folder : split_words(std::string_view(text).substr(8), "+")) {
      add_include(word.folder, std::string(folder));
    }
  } else if (text.starts_with("-I")) {
    add_include(word.folder, text.substr(2));
  } else if (text.starts_with('-') || text.starts_with('+')) {
    flags_.push_back(text);
  } else if (is_list(text)) {
    return words_of_list(word);
  } else {
    add_files(word.folder, text);
  }
  return {};
}

std::vector<SourceList::Word> SourceList::words_of_list(const Word& name) {
  if (name.depth == kDeepestList)
    throw InputError(fmt::format("the list includes itself, or lists are nested more than {} deep",
                                 kDeepestList));
  const fs::path path = existing(name.folder, name.text);
  std::vector<Word> words;
  std::istringstream lines(without_comments(read_text_file(path)));
  unsigned number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    std::istringstream parts(line);
    for (std::string text; parts >> std::quoted(text);) {
      // Lists are written both ways: from their own folder, and from where the tool runs.
      const std::size_t prefix = text.starts_with("+incdir+") ? 8 : text.starts_with("-I") ? 2 : 0;
      std::error_code error;
      const bool outer = !fs::exists(path.parent_path() / text.substr(prefix), error) &&
                         fs::exists(name.folder / text.substr(prefix), error);
      words.push_back({text, outer ? name.folder : path.parent_path(),
                       fmt::format("{}:{}", path.string(), number), name.depth + 1});
    }
  }
  return words;
}

void SourceList::add_files(const Path& folder, const std::string& pattern) {
  const std::string name = fs::path(pattern).filename();
  std::set<std::string> found;
  if (name.find_first_of("*?") == std::string::npos) {
    found.insert(existing(folder, pattern));
    if (fs::is_directory(*found.begin())) {
      throw InputError(fmt::format("'{0}' is a folder; write '{0}/*.sv' or the like", pattern));
    }
  } else {
    std::error_code error;
    const std::string parent = existing(folder, fs::path(pattern).parent_path() / ".");
    for (const auto& entry : fs::directory_iterator(parent, error)) {
      if (fnmatch(name.c_str(), entry.path().filename().c_str(), FNM_PERIOD) == 0)
        found.insert(entry.path());
    }
    if (found.empty()) throw InputError(fmt::format("no file matches '{}'", pattern));
  }
  for (const bool packages : {true, false}) {
    for (const std::string& file : found) {
      if (file.ends_with("_pkg.sv") != packages || std::ranges::count(files_, file) != 0) continue;
      files_.push_back(file);
      note_folder(fs::path(file).parent_path());
    }
  }
}

void SourceList::note_folder(const std::string& folder) {
  if (std::ranges::count(folders_, folder) == 0) folders_.push_back(folder);
}

std::vector<std::string> SourceList::arguments() const {
  std::vector<std::string> all = flags_;
  // Other tools find an include beside the file that asks for it.
  for (const std::string& folder : folders_) all.push_back("-I" + folder);
  all.insert(all.end(), files_.begin(), files_.end());
  return all;
}

std::string parameter_flag(const std::string& name, std::string value) {
  if (value == "true" || value == "false") value = value == "true" ? "1" : "0";
  if (value.find_first_of("0123456789'\"-") != 0) value = '"' + value + '"';
  // Verilator reads a bare number as 32 bits.
  const bool wide = value.find_first_not_of("0123456789") == std::string::npos &&
                    std::strtoull(value.c_str(), nullptr, 10) > INT32_MAX;
  return fmt::format("-G{}={}{}", name, wide ? "64'd" : "", value);
}

}  // namespace rnicsim::rtl
