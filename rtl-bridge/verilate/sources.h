#pragma once

#include <string>
#include <vector>

namespace rnicsim::rtl {

struct SourceFile {
  std::string name;  ///< without a folder
  std::string text;
};

/// RTL as text, read once, so that what is hashed is what is built.
struct Sources {
  std::string origin;             ///< for messages: "the reference RTL", "the RTL in 'my dir'"
  std::vector<SourceFile> files;  ///< packages (*_pkg.sv) first, then by name
};

/// rtl-bridge/rtl, as it was when the program was built.
Sources reference_sources();

/// The .sv and .svh files of a folder. Throws InputError if it has none or cannot be read.
Sources read_sources(const std::string& folder);

/// The files that module `top` needs, each after those that it needs itself.
Sources used_by(const Sources& sources, const std::string& top);

/// The modules that `files` declare and none of them instantiates.
std::vector<std::string> top_modules(const std::vector<SourceFile>& files);

/// What is compiled with every Verilated module: rtl-bridge/verilate/shim.
std::vector<SourceFile> shim_files();

/// Throws InputError on failure.
std::string read_text(const std::string& path);

}  // namespace rnicsim::rtl
