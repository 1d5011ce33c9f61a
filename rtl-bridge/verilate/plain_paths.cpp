#include "rtl-bridge/verilate/plain_paths.h"

#include <vector>

#include "model/sim/output_file.h"
#include "rtl-bridge/verilate/sources.h"
#include "rtl-bridge/verilate/toolchain.h"
#include "traces/text/words.h"

namespace rnicsim::rtl {
namespace {

namespace fs = std::filesystem;

bool is_misread(std::string_view path) {
  return path.find_first_of(" \t$\"\\") != std::string_view::npos;
}

}  // namespace

bool PlainPaths::is_needed_for(std::string_view argument) {
  return (argument.starts_with('/') || argument.starts_with("-I/")) && is_misread(argument);
}

std::string PlainPaths::plain(const std::string& argument) {
  if (!is_needed_for(argument)) return argument;
  if (argument.starts_with("-I")) return "-I" + link_to(argument.substr(2), "");
  const fs::path path = argument;
  if (std::error_code error; fs::is_directory(path, error)) return link_to(path, "");
  // A file keeps its own name if it can, since lint holds that against its module's.
  const std::string name = path.filename();
  if (!is_misread(name)) return link_to(path.parent_path(), "") + "/" + name;
  return link_to(path, is_misread(path.extension().string()) ? "" : path.extension().string());
}

std::string PlainPaths::link_to(const fs::path& target, const std::string& extension) {
  std::string name = "link_" + hash_of({target.string()}) + extension;
  if (targets_.emplace(name, target.string()).second) fs::create_symlink(target, work_ / name);
  return name;
}

std::string PlainPaths::restored(std::string message) const {
  for (const auto& [name, target] : targets_) replace_all(message, name, target);
  return message;
}

void PlainPaths::restore_in_code(const fs::path& folder) const {
  if (targets_.empty()) return;
  const std::vector<fs::path> files(fs::directory_iterator(folder), fs::directory_iterator{});
  for (const fs::path& file : files) {
    if (file.extension() != ".cpp") continue;
    std::string code = read_text(file);
    bool changed = false;
    for (const auto& [name, target] : targets_) {
      changed = replace_all(code, name, escaped_for_cpp(target)) || changed;
    }
    if (changed) sim::OutputFile(file.string()).write_and_commit(code);
  }
}

}  // namespace rnicsim::rtl
