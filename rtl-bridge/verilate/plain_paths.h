// Verilator cuts a file's name short at a space, and takes `$NAME` in it from the environment. So
// it is given links with plain names, and what it writes gets the real names back.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

namespace rnicsim::rtl {

class PlainPaths {
 public:
  /// The links are made in `work`, where Verilator must run.
  explicit PlainPaths(std::filesystem::path work) : work_(std::move(work)) {}

  /// Whether `argument` is an absolute path, or -I and one, that Verilator would misread.
  static bool is_needed_for(std::string_view argument);
  /// `argument`, through a link if it needs one.
  std::string plain(const std::string& argument);

  /// A message with the real names.
  [[nodiscard]] std::string restored(std::string message) const;
  /// Puts the real names into the string literals of the C++ in `folder`.
  void restore_in_code(const std::filesystem::path& folder) const;

 private:
  std::string link_to(const std::filesystem::path& target, const std::string& extension);

  std::filesystem::path work_;
  std::map<std::string, std::string> targets_;  // by the name of the link
};

}  // namespace rnicsim::rtl
