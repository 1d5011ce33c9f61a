#include "rtl-bridge/bench/planted_fault.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/sim/error.h"
#include "model/sim/output_file.h"
#include "model/sim/random.h"
#include "rtl-bridge/verilate/build_cache.h"
#include "rtl-bridge/verilate/sources.h"

namespace rnicsim::rtl {

std::string plant_fault(const std::string& folder, const std::string& file, const std::string& find,
                        const std::string& replace) {
  Sources sources = folder.empty() ? reference_sources() : read_sources(folder);
  const auto edited = std::ranges::find(sources.files, file, &SourceFile::name);
  if (edited == sources.files.end()) {
    throw sim::InputError(fmt::format("{} has no file '{}'", sources.origin, file));
  }
  const std::size_t at = edited->text.find(find);
  if (at == std::string::npos || at != edited->text.rfind(find)) {
    throw sim::InputError(fmt::format("{} has '{}' {}", file, find,
                                      at == std::string::npos ? "nowhere" : "more than once"));
  }
  edited->text.replace(at, find.size(), replace);

  std::uint64_t hash = 0;
  for (const SourceFile& source : sources.files) {
    hash = sim::seed_for(sim::seed_for(hash, source.name), source.text);
  }
  const std::string name = fmt::format("faulty-rtl-{:016x}", hash);
  return BuildCache::of_user().get(name, [&](const std::filesystem::path& work) {
    std::filesystem::create_directory(work / name);
    for (const SourceFile& source : sources.files) {
      sim::OutputFile(work / name / source.name).write_and_commit(source.text);
    }
  });
}

}  // namespace rnicsim::rtl
