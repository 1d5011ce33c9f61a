#include "testbench/congestion/algorithm_file.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <filesystem>

#include "model/protocol/rnic_cc.h"
#include "model/sim/error.h"
#include "model/sim/output_file.h"
#include "model/sim/random.h"
#include "rtl-bridge/verilate/build_cache.h"
#include "rtl-bridge/verilate/sources.h"
#include "rtl-bridge/verilate/subprocess.h"

namespace rnicsim::testbench {
namespace {

namespace fs = std::filesystem;

constexpr const char* kHeader =
#include "testbench/congestion/header.inc"
    ;

/// The file's text, under its own name in the compiler's messages.
std::string source_of(const fs::path& file) {
  std::string text = rtl::read_text(file.string());
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  std::string name;
  for (const char letter : fs::absolute(file).lexically_normal().string()) {
    name += fmt::format("\\{:03o}", static_cast<unsigned char>(letter));
  }
  return "#line 1 \"" + name + "\"\n" + text;
}

/// It is built away from its folder, so that what is hashed is all that goes in.
fs::path compile(const fs::path& file, const std::string& compiler, const std::string& extension) {
  const std::string source = source_of(file);
  const std::string copy = "algorithm" + extension;
  const std::uint64_t hash = sim::seed_for(sim::seed_for(0, kHeader), copy + source);
  const std::string product = fmt::format("cc-{:016x}.so", hash);
  return rtl::BuildCache::of_user().get(product, [&](const fs::path& work) {
    sim::OutputFile((work / "rnic_cc.h").string()).write_and_commit(kHeader);
    sim::OutputFile((work / copy).string()).write_and_commit(source);
    const rtl::ProgramOutcome outcome = rtl::run_program(
        {compiler, "-O2", "-fPIC", "-shared", "-Wl,-z,defs", "-I.", copy, "-o", product, "-lm"},
        work.string());
    if (outcome.ok) return;
    throw sim::InputError(fmt::format("{} '{}' with '{}':\n{}",
                                      outcome.started ? "errors in compiling" : "cannot compile",
                                      file.string(), compiler, outcome.output));
  });
}

fs::path shared_object_for(const fs::path& file) {
  if (std::error_code error; !fs::is_regular_file(file, error)) {
    throw sim::InputError("there is no file '" + file.string() + "'");
  }
  const std::string extension = sim::lower_case(file.extension().string());
  if (extension == ".so") return fs::absolute(file);
  if (extension == ".c") return compile(file, "cc", ".c");
  if (extension == ".cpp" || extension == ".cc") return compile(file, "c++", ".cpp");
  throw sim::InputError("'" + file.string() + "' is no .c, .cc, .cpp or .so file");
}

}  // namespace

const rnic_cc_algorithm* load_algorithm(const std::string& file) {
  void* library = dlopen(shared_object_for(file).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw sim::InputError("cannot load '" + file + "': " + dlerror());
  const auto* algorithm = static_cast<const rnic_cc_algorithm*>(dlsym(library, "rnic_cc"));
  if (algorithm != nullptr && algorithm->version != RNIC_CC_VERSION) {
    throw sim::InputError(fmt::format("'{}' was built for version {} of rnic_cc.h, not {}", file,
                                      algorithm->version, int{RNIC_CC_VERSION}));
  }
  if (algorithm == nullptr || algorithm->on_event == nullptr) {
    throw sim::InputError("'" + file + "' has no RNIC_CC_ALGORITHM(wants, on_event)");
  }
  return algorithm;
}

}  // namespace rnicsim::testbench
