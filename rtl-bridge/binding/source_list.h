// From a user's list of sources to Verilator's arguments.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace rnicsim::rtl {

/// Each path starts from `folder` unless it is absolute, and may hold $NAME or ${NAME} of the
/// environment. Each function throws InputError for a path that does not exist.
class SourceList {
 public:
  using Path = std::filesystem::path;

  /// A file of RTL, a pattern such as "rtl/*.v", or a ".f" list.
  void add_source(const Path& folder, const std::string& text);
  void add_include(const Path& folder, const std::string& text);
  /// A folder in which Verilator looks for modules by name.
  void add_library(const Path& folder, const std::string& text);
  /// Flags as a command line or a list would have them.
  void add_flags(const Path& folder, const std::vector<std::string>& words);

  /// Flags, then files.
  [[nodiscard]] std::vector<std::string> arguments() const;
  [[nodiscard]] const std::vector<std::string>& files() const { return files_; }
  /// Every folder that was named, or that holds a source.
  [[nodiscard]] const std::vector<std::string>& folders() const { return folders_; }

  static std::string existing(const Path& folder, const std::string& text);

 private:
  struct Word {
    std::string text;
    Path folder;
    std::string place;  ///< in a list
    unsigned depth = 0;
  };

  void read(std::vector<Word> words);
  /// Returns the words that follow from it, if it names a list.
  std::vector<Word> read_word(const Word& word, std::vector<Word>& rest);
  static std::vector<Word> words_of_list(const Word& name);
  void add_files(const Path& folder, const std::string& pattern);
  void note_folder(const std::string& folder);

  std::vector<std::string> flags_;
  std::vector<std::string> files_;
  std::vector<std::string> folders_;
};

/// The flag that sets a parameter to a number, true or false, or else to a string.
std::string parameter_flag(const std::string& name, std::string value);

}  // namespace rnicsim::rtl
