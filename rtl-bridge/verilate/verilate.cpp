#include "rtl-bridge/verilate/verilate.h"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <iomanip>
#include <set>
#include <sstream>

#include "rtl-bridge/verilate/toolchain.h"

namespace rnicsim::rtl {
namespace {

namespace fs = std::filesystem;

/// "builder-<hash>", which stands for everything but the tools and a user's files.
std::string stem_of(const BuildSpec& spec) {
  Words inputs = Toolchain::flags_for(spec);
  for (const auto& files : {spec.sources.files, shim_files()}) {
    for (const SourceFile& file : files) inputs.insert(inputs.end(), {file.name, file.text});
  }
  // A module's name may hold any character.
  return fmt::format("{}-{}", fs::path(spec.top).filename().string(), hash_of(inputs));
}

/// The preprocessor's output lacks what is included by a module that is found by its name.
void add_includes(const std::vector<fs::path>& folders, std::set<fs::path>& files) {
  constexpr std::string_view kInclude = "`include";
  for (std::vector<fs::path> open(files.begin(), files.end()); !open.empty();) {
    const std::string text = read_text(open.back());
    open.pop_back();
    for (std::size_t at = 0; (at = text.find(kInclude, at)) != std::string::npos; ++at) {
      std::string name;
      std::istringstream(text.substr(at + kInclude.size(), PATH_MAX)) >> std::quoted(name);
      for (const fs::path& folder : folders) {
        std::error_code error;
        const fs::path found = fs::canonical(folder / name, error);
        if (fs::is_regular_file(found, error) && files.insert(found).second) open.push_back(found);
      }
    }
  }
}

/// The files that the arguments name, and those that Verilator may pick from their folders.
std::set<fs::path> files_of(const BuildSpec& spec) {
  std::set<fs::path> files;
  std::vector<fs::path> folders;
  for (const std::string& argument : spec.arguments) {
    const fs::path path = argument.substr(argument.starts_with("-I") ? 2 : 0);
    std::error_code error;
    if (!path.is_absolute()) continue;
    if (fs::is_regular_file(path, error)) files.insert(path);
    if (fs::is_directory(path, error)) folders.push_back(path);
    for (const auto& entry : fs::directory_iterator(path, error)) {
      const fs::path extension = entry.path().extension();
      if ((extension == ".v" || extension == ".sv") && entry.is_regular_file(error)) {
        files.insert(entry.path());
      }
    }
  }
  add_includes(folders, files);
  return files;
}

std::string hash_of_files(const BuildSpec& spec, const Toolchain& tools) {
  Words inputs = {tools.hash()};
  for (const fs::path& file : files_of(spec)) inputs.insert(inputs.end(), {file, read_text(file)});
  if (inputs.size() > 1) inputs.push_back(tools.preprocessed(spec));
  return hash_of(inputs);
}

}  // namespace

BuildSpec build_spec(const Sources& sources, const std::string& top,
                     const std::map<std::string, std::uint64_t>& parameters) {
  BuildSpec spec{top, used_by(sources, top)};
  for (const auto& [name, value] : parameters) {
    // Verilator reads a bare number as 32 bits.
    spec.arguments.push_back(
        fmt::format("-G{}={}{}", name, value > INT32_MAX ? "64'd" : "", value));
  }
  return spec;
}

std::vector<PortInfo> ports_of(const BuildSpec& spec) {
  const BuildCache cache = BuildCache::of_user();
  const Toolchain tools("verilator", cache);
  const std::string name = stem_of(spec) + "-" + hash_of_files(spec, tools) + ".ports";
  return Toolchain::ports(cache.get(name, [&](const fs::path& work) {
    (void)tools.verilate(spec, work);
    fs::create_directories(work / name / "generated");
    fs::rename(work / "generated" / "Vtop.h", work / name / "generated" / "Vtop.h");
  }));
}

std::string shared_object_for(const BuildSpec& spec) {
  const std::string stem = stem_of(spec);
  if (const fs::path ready = BuildCache::prebuilt(stem + ".so"); !ready.empty()) return ready;

  const BuildCache cache = BuildCache::of_user();
  const Toolchain tools("verilator", cache);
  const std::string name = stem + "-" + hash_of_files(spec, tools) + ".so";
  return cache.get(name, [&](const fs::path& work) {
    fmt::print(stderr, "Verilating {}; later runs will reuse it.\n", spec.top);
    tools.build(spec, work, name);
  });
}

void prebuild(const BuildSpec& spec, const std::string& verilator, const std::string& launcher) {
  const BuildCache cache(RNICSIM_PREBUILT_DIR);
  const std::string name = stem_of(spec) + ".so";
  const fs::path product = cache.get(name, [&](const fs::path& work) {
    Toolchain(verilator, cache, launcher).build(spec, work, name);
  });

  // Builds of earlier sources would otherwise pile up.
  for (const auto& entry : fs::directory_iterator(product.parent_path())) {
    const std::string other = entry.path().filename().string();
    if (other.starts_with(spec.top + "-") && other != name) fs::remove_all(entry.path());
  }
}

}  // namespace rnicsim::rtl
