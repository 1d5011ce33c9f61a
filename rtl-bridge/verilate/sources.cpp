#include "rtl-bridge/verilate/sources.h"

#include <algorithm>
#include <filesystem>

#include "model/sim/error.h"
#include "traces/text/document.h"

namespace rnicsim::rtl {
namespace {

Sources in_compile_order(Sources sources) {
  std::ranges::sort(sources.files, {}, [](const SourceFile& file) {
    return std::pair(!file.name.ends_with("_pkg.sv"), file.name);
  });
  return sources;
}

}  // namespace

Sources reference_sources() {
  return in_compile_order({"the reference RTL",
                           {
#include "rtl-bridge/reference_rtl.inc"
                           }});
}

std::vector<SourceFile> shim_files() {
  return {
#include "rtl-bridge/shim.inc"
  };
}

Sources read_sources(const std::string& folder) {
  Sources sources{"the RTL in '" + folder + "'", {}};
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const std::filesystem::path& path = entry.path();
    std::error_code dangling;
    if ((path.extension() == ".sv" || path.extension() == ".svh") &&
        entry.is_regular_file(dangling)) {
      sources.files.push_back({path.filename().string(), read_text(path.string())});
    }
  }
  if (error) throw sim::InputError("cannot read RTL folder '" + folder + "': " + error.message());
  if (sources.files.empty()) throw sim::InputError("RTL folder '" + folder + "' has no .sv files");
  return in_compile_order(std::move(sources));
}

std::string read_text(const std::string& path) {
  constexpr std::size_t kMostBytes = std::size_t{1} << 30U;
  return read_file(path, kMostBytes);
}

}  // namespace rnicsim::rtl
